#include "base/os/process.h"

#include <gtest/gtest.h>

#include "base/os/windows/win32.h"
#include "harness/workers.h"

namespace weft {

// std::clock gives the wall's time here.
std::chrono::microseconds harness::processor_time() {
  FILETIME unused{};
  FILETIME user{};
  GetProcessTimes(GetCurrentProcess(), &unused, &unused, &unused, &user);
  return std::chrono::microseconds((uint64_t{user.dwHighDateTime} << 32 | user.dwLowDateTime) / 10);
}

namespace {

TEST(Variables, AreUtf8AndOfAnyLength) {
  const std::string value = "私のモデル" + std::string(1000, 'x');
  os::set_variable("WEFT_TEST_VARIABLE", value.c_str());
  EXPECT_EQ(os::variable("WEFT_TEST_VARIABLE"), value);
  EXPECT_EQ(std::wstring(_wgetenv(L"WEFT_TEST_VARIABLE"), 5), L"私のモデル");
  os::set_variable("WEFT_TEST_VARIABLE", "");
  EXPECT_EQ(os::variable("WEFT_TEST_VARIABLE"), std::nullopt);
}

}  // namespace
}  // namespace weft
