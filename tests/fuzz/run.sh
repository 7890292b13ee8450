#!/bin/bash
# Fuzzes targets, by default all that have seeds, one on each processor: run.sh BUILD SECONDS [TARGET...]
set -euo pipefail
export build=$1 seconds=$2
shift 2
[ $# -gt 0 ] || set -- $(ls "$build/seeds")
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1
# These checks would take half of the time. A fault's file can be run again with them.
export ASAN_OPTIONS=detect_stack_use_after_return=0:malloc_context_size=2

search() {
  local fuzz=(env WEFT_FUZZ_TARGET="$1" "$build/tests/fuzz/weft_fuzz" -artifact_prefix="$build/faults/$1-")
  # Forking lets the search go on past an input that is only slow, but would drop a seed that crashes without a word.
  "${fuzz[@]}" -runs=0 -verbosity=0 "$build/seeds/$1" || return
  "${fuzz[@]}" -fork=1 -ignore_timeouts=1 -ignore_ooms=1 -timeout=2 -entropic=0 -mutate_depth=2 -max_total_time="$seconds" \
    "$build/corpus/$1" "$build/seeds/$1" || [[ $? = 7[01] ]] # The last child was too slow, or too large.
}

fuzz_target() {
  local log=$build/faults/$1.log
  mkdir -p "$build/corpus/$1" "$build/faults"
  if ! search "$1" &>"$log"; then
    tail -n 60 "$log"
    echo "$1: FAILED. The whole report is in $log"
    return 1
  fi
  echo "$1: no fault in $seconds s. $(grep '^#' "$log" | tail -n 1)"
}

export -f search fuzz_target
printf '%s\n' "$@" | xargs -P "$(nproc)" -I '{}' bash -c 'fuzz_target "$1"' - '{}'
