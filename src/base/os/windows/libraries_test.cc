#include "base/os/libraries.h"

#include <gmock/gmock.h>

#include "harness/folder.h"

namespace weft::os {
namespace {

namespace fs = std::filesystem;

TEST(Libraries, AreFoundByNameOnThePathButNotInTheCurrentFolder) {
  std::string reason;
  void* known = open_library("version.dll", reason);
  ASSERT_NE(known, nullptr) << reason;
  const harness::Folder folder;
  fs::copy_file(file_holding(find_symbol(known, "VerQueryValueW")), folder / "vendor.dll");

  const fs::path before = fs::current_path();
  fs::current_path(folder / "");
  EXPECT_EQ(open_library("vendor.dll", reason), nullptr);
  EXPECT_THAT(reason, testing::StartsWith("vendor.dll: "));
  fs::current_path(before);

  const std::string path = variable("PATH").value_or("");
  set_variable("PATH", (path + ";" + utf8_of(folder / "")).c_str());
  void* vendor = open_library("vendor.dll", reason);
  set_variable("PATH", path.c_str());
  ASSERT_NE(vendor, nullptr) << reason;
  close_library(vendor);
}

}  // namespace
}  // namespace weft::os
