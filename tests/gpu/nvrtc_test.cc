// Compiles for NVIDIA's GPUs every kernel that a run on any device left in the cache folder WEFT_TEST_KERNELS.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda/compiler.h"
#include "base/disk_cache.h"
#include "base/error.h"
#include "base/os/processors.h"
#include "base/workers.h"

namespace weft::gpu {
namespace {

TEST(Nvrtc, CompilesEveryStoredKernelAndTilesSpillNothing) {
  const char* folder = std::getenv("WEFT_TEST_KERNELS");
  if (folder == nullptr) GTEST_SKIP() << "skipped: `make test-gpu` runs this";
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) files.push_back(entry);
  ASSERT_FALSE(files.empty());

  std::atomic<int> tiled = 0;
  Workers(os::allowed_processors()).for_each(std::ssize(files), [&](int64_t index, int) {
    const CacheEntry entry(files[index]);
    const std::string source(entry.key()[1]);
    const bool is_tiled = source.find("SHARED_BLOCK") != std::string::npos;
    tiled += is_tiled ? 1 : 0;
    // What was written for sm_80 or later has instructions that sm_75 lacks.
    const bool is_for_turing = entry.key()[0].find("sm_75") != std::string_view::npos;
    for (const int architecture : is_for_turing ? std::vector{75} : std::vector{90, 120}) {
      try {
        EXPECT_FALSE(cuda::compile(source, {architecture}).spills && is_tiled)
            << files[index] << ", sm_" << architecture;
      } catch (const Error& error) {
        ADD_FAILURE() << files[index] << ": " << error.what();
      }
    }
  });
  std::cout << files.size() << " kernels, of which " << tiled << " are tiled\n";
  EXPECT_GT(tiled, 0);
}

}  // namespace
}  // namespace weft::gpu
