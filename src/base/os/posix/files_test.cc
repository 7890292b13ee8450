#include "harness/files.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/error.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using harness::Files;
using testing::ThrowsMessage;

TEST_F(Files, APipeIsRefusedAtOnce) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT([&] { contents(path); }, ThrowsMessage<Error>(format("{}: is a pipe or device, not a file", path)));
}

TEST_F(Files, TheDraftOfAPrivateFileIsPrivate) {
  save(path, "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  replace_file(path, [](const fs::path& draft) {
    EXPECT_EQ(fs::status(draft).permissions() & ~fs::perms::owner_all, fs::perms::none);
  });
}

TEST_F(Files, ReplacingKeepsLinksAndPermissions) {
  const fs::path link = folder / "link";
  fs::create_symlink(path.filename(), link);
  save(link, "old");  // While it points to nothing.
  fs::permissions(path, fs::perms::owner_all);
  save(link, "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(contents(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Files, ARingOfLinksCannotBeWritten) {
  fs::create_symlink(path.filename(), path);
  EXPECT_THAT([&] { save(path, ""); },
              ThrowsMessage<Error>(format("{}: cannot write: Too many levels of symbolic links", path)));
}

}  // namespace
}  // namespace weft
