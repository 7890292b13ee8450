#!/bin/sh
# Usage: test_on_device.sh TESTS BACKEND [FILTER]
# Runs the suites that any backend must pass, in a process for each processor: most of the time goes into compiling.
# The filter is GoogleTest's. One that starts with - leaves tests out of those suites.
set -eu

export WEFT_TEST_BACKEND="$2"
export POCL_WORK_GROUP_SPECIALIZATION=0 # Or PoCL compiles each kernel twice.
suites='NumericConformance*:Random*:Gpu*:*Attention*:Objects.*:DynamicDimensions.*'
case ${3:--} in
  -*) export GTEST_FILTER="$suites${3:-}" ;;
  *) export GTEST_FILTER="$3" ;;
esac
GTEST_TOTAL_SHARDS=$(nproc)
export GTEST_TOTAL_SHARDS
seq 0 $((GTEST_TOTAL_SHARDS - 1)) | xargs -P 0 -I {} env GTEST_SHARD_INDEX={} "$1" --gtest_brief=1
echo "All passed on $2"
