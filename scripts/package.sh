#!/bin/sh
# Usage: package.sh [FOLDER]
# Writes the tarball for this platform, by default into target/, and prints its path.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd -P)
. "$root/scripts/java.sh"

out=${1:-$root/target}
mkdir -p "$out"
out=$(cd "$out" && pwd)
work=$(mktemp -d "$out/package.XXXXXX")
trap 'rm -rf "$work"' EXIT

version=$(REELHOUSE_AOT=off "$root/reelhouse" --version | tr ' ' -)
name=$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
home=$work/$name
mkdir -p "$home/bin" "$home/libexec/scripts" "$home/libexec/cli" "$home/examples"

cd "$root"
cp -R LICENSE docs ./*.md "$home"
cp -R examples/recordings examples/bags examples/lerobot_arm "$home/examples"
cp reelhouse "$home/libexec"
cp scripts/java.sh scripts/jdk.sh scripts/lock.sh scripts/train.sh "$home/libexec/scripts"
cp cli/*.options "$target/libraries" "$target/reelhouse-cli.jar" "$home/libexec/cli"
ln -s ../libexec/reelhouse "$home/bin/reelhouse"
"$JAVA_HOME/bin/java" scripts/CopyLibraries.java "$target/reelhouse-cli.jar" "$home/libexec/cli"

chmod -R u=rwX,go=rX "$home"
# The tar of macOS has other names for these options.
if [ "$(uname)" = Darwin ]; then set -- --uid 0 --gid 0; else set -- --owner=0 --group=0; fi
tar -C "$work" "$@" --numeric-owner -czf "$work/partial" "$name"
mv "$work/partial" "$out/$name.tar.gz"
echo "$out/$name.tar.gz"
