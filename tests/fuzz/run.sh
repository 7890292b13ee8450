#!/bin/bash
# Fuzzes targets in turn, by default all that have seeds, and stops at the first fault: run.sh BUILD SECONDS [TARGET...]
set -euo pipefail
build=$1 seconds=$2
shift 2
[ $# -gt 0 ] || set -- $(ls "$build/seeds")
TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1
# These checks would take half of the time. A fault's file can be run again with them.
export ASAN_OPTIONS=detect_stack_use_after_return=0:malloc_context_size=2

for target; do
  echo "Fuzzing $target for $seconds s"
  mkdir -p "$build/corpus/$target" "$build/faults"
  fuzz=(env WEFT_FUZZ_TARGET="$target" "$build/tests/fuzz/weft_fuzz" -artifact_prefix="$build/faults/$target-")
  # Forking lets the search go on past an input that is only slow, but would drop a seed that crashes without a word.
  "${fuzz[@]}" -runs=0 -verbosity=0 "$build/seeds/$target"
  "${fuzz[@]}" -fork=1 -ignore_timeouts=1 -ignore_ooms=1 -timeout=2 -entropic=0 -mutate_depth=2 -max_total_time="$seconds" \
    "$build/corpus/$target" "$build/seeds/$target" || [[ $? = 7[01] ]] # The last child was too slow, or too large.
done
