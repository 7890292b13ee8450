#include <dlfcn.h>
#include <gtest/gtest.h>

#include "backends/gpu/cuda/api.h"
#include "base/error.h"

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

}  // namespace
}  // namespace weft::gpu
