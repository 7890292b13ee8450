#!/bin/bash
# Runs a GoogleTest program once for each processor, each time on its share of the tests: run_shards.sh COMMAND...
set -euo pipefail
shards=$(nproc)
seq 0 $((shards - 1)) | xargs -P 0 -I '{shard}' env GTEST_TOTAL_SHARDS="$shards" 'GTEST_SHARD_INDEX={shard}' "$@" --gtest_brief=1
