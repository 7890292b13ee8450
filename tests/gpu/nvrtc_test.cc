// Compiles for NVIDIA's GPUs every kernel that a run on any device left in the cache folder WEFT_TEST_KERNELS.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "backends/gpu/cuda/api.h"
#include "backends/gpu/cuda/device.h"
#include "base/cpu_info.h"
#include "base/disk_cache.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace weft::gpu {
namespace {

// Only a toolkit tells the system's loader where they are.
TEST(Nvrtc, ItsBuiltinsAreLoadedWithIt) {
  int major = 0;
  int minor = 0;
  try {
    cuda::nvrtc().nvrtcVersion(&major, &minor);
  } catch (const Error& error) {
    GTEST_SKIP() << "skipped: " << error.what();
  }
  EXPECT_NE(dlopen(format("libnvrtc-builtins.so.{}.{}", major, minor).c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
}

TEST(Nvrtc, CompilesEveryStoredKernelAndTilesSpillNothing) {
  const char* folder = std::getenv("WEFT_TEST_KERNELS");
  if (folder == nullptr) GTEST_SKIP() << "skipped: `make test-gpu` runs this";
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) files.push_back(entry);
  ASSERT_FALSE(files.empty());
  std::cout << "Compiling " << files.size() << " kernels with " << cuda::compiler_identity(90).substr(0, 10) << '\n';

  std::atomic<int> tiled = 0;
  ThreadPool(available_processors()).for_each(std::ssize(files), [&](int64_t index, int) {
    const std::string source(CacheEntry(files[index]).key()[1]);
    const bool is_tiled = source.find("sums[") != std::string::npos;
    tiled += is_tiled ? 1 : 0;
    for (const int architecture : {75, 90}) {
      try {
        const std::string log = cuda::compile(source, architecture).log;
        if (!is_tiled) continue;
        EXPECT_THAT(log, testing::HasSubstr(" 0 bytes spill stores")) << files[index];
        EXPECT_THAT(log, testing::Not(testing::ContainsRegex("[1-9][0-9]* bytes spill"))) << files[index];
      } catch (const Error& error) {
        ADD_FAILURE() << files[index] << ": " << error.what();
      }
    }
  });
  std::cout << tiled << " are tiled\n";
  EXPECT_GT(tiled, 0);
}

}  // namespace
}  // namespace weft::gpu
