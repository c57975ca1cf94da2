#!/bin/sh
# Usage: train.sh [serve | service | client]...
# Makes the JDK's AOT caches, with which the command starts sooner. It leaves a current one alone.
# The launcher runs this in the background.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd -P)
. "$root/scripts/java.sh"
. "$root/scripts/lock.sh"

mkdir -p "$aot"
try_lock "$caches.lock" || exit 0
for old in "$caches"/*; do
  [ "$old" = "$aot" ] || rm -rf "$old"
done
cd "$aot"

train() {
  # The environment is cleared, so that the run does not take the settings of a real server.
  # shellcheck disable=SC2086 # The flags are a list of words.
  if env -i PATH="$PATH" HOME="${HOME:-$aot}" XDG_CACHE_HOME="${XDG_CACHE_HOME:-}" LC_ALL=C.UTF-8 \
    REELHOUSE_START_CACHE="${REELHOUSE_START_CACHE:-}" \
    "$JAVA_HOME/bin/java" "@$options" $flags -XX:AOTCacheOutput=partial "$@" "$examples" >log 2>&1; then
    mv partial "$cache"
    rm -rf data "$cache.failed"
  else
    rm -rf data partial partial.config
    touch "$cache.failed"
    echo "reelhouse: the training run failed; see $aot/log" >&2
    exit 1
  fi
}

for wanted in ${*:-client serve}; do
  use_part "$wanted"
  if has_cache; then
    :
  elif [ "$part" = client ]; then
    train -cp "$classpath" dev.reelhouse.cli.training.ClientTrainingRun
  else
    rm -rf data
    train -cp "$classpath" dev.reelhouse.cli.training.TrainingRun "$part" data
  fi
done
