#include "harness/files.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/os/windows/win32.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using harness::Files;
using testing::ThrowsMessage;

// As another program would hold it.
os::File held(const fs::path& path, DWORD sharing) {
  HANDLE file = CreateFileW(path.c_str(), GENERIC_READ, sharing, nullptr, OPEN_EXISTING, 0, nullptr);
  return os::File(reinterpret_cast<intptr_t>(file));
}

TEST_F(Files, OneThatIsHeldOpenIsNamedSoAndLeftWhole) {
  save(path, "old");
  for (const DWORD sharing : {0, FILE_SHARE_READ, FILE_SHARE_READ | FILE_SHARE_WRITE}) {
    const os::File file = held(path, sharing);
    EXPECT_THAT([&] { save(path, "new"); },
                ThrowsMessage<Error>(format("{}: cannot write: another program has it open", path)));
  }
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(), 1);
  const os::File file = held(path, 0);
  EXPECT_THAT([&] { contents(path); },
              ThrowsMessage<Error>(format("{}: cannot open: another program has it open", path)));
}

TEST_F(Files, ADeviceIsRefused) {
  EXPECT_THAT([&] { contents("NUL"); }, ThrowsMessage<Error>("NUL: is a pipe or device, not a file"));
}

TEST_F(Files, APrivateFileStaysPrivate) {
  Replacement(path, os::Readers::owner).commit();
  save(path, "new");
  EXPECT_FALSE(os::status_of(path).value().others_have_access);
}

}  // namespace
}  // namespace weft
