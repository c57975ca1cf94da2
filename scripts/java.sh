# shellcheck shell=sh
# What the launcher and the training runs must agree on. Source it with $root set.
. "$root/scripts/jdk.sh"

if [ -f "$root/pom.xml" ]; then
  "$root/scripts/build.sh"
  target=$root/cli/target
  examples=$root/examples/recordings
  caches=$target/aot
  release=
else
  # An unpacked tarball, which may be read-only.
  target=$root/cli
  examples=$root/../examples/recordings
  caches=${REELHOUSE_START_CACHE:-${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/reelhouse}
  caches=$caches/aot-$(echo "$root" | cksum | tr ' ' -)
  release=$target/reelhouse-cli.jar
fi

# The JVM reads file names in the locale's encoding.
[ "$(locale charmap 2>/dev/null)" = UTF-8 ] || export LC_ALL=C.UTF-8

# An AOT cache fits one JDK, one set of flags and one list of libraries.
aot=$caches/$(cat "$JAVA_HOME/release" "$root"/cli/*.options "$target/libraries" ${release:+"$release"} | cksum | tr ' ' -)

classpath=$target/reelhouse-cli.jar

# Sets up for `serve`, `service` or any other command (`client`). Each has its own flags and cache.
use_part() {
  part=$1
  cache=$aot/$part
  options=$root/cli/jvm.options
  flags=
  case $part in
    serve) flags=-XX:MaxHeapSize=1g ;;
    # The rest leaves room for Lance and the converters, which are child processes.
    service) flags=-XX:MaxRAMPercentage=34 ;;
    client) options=$root/cli/client.options ;;
  esac
  # With an incubator module, the JDK's cache cannot keep classes linked.
  if [ "$part" != client ] && [ "${REELHOUSE_VECTOR_API:-off}" = on ]; then
    cache=$cache-vector
    flags="$flags --add-modules=jdk.incubator.vector"
  fi
}

# A cache holds Reelhouse's own classes too, so a build outdates it.
has_cache() {
  [ -f "$cache" ] && [ "$cache" -nt "$classpath" ] && [ "$cache" -nt "$target/libraries" ]
}
