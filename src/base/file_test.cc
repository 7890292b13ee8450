#include "base/file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "base/error.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using testing::ThrowsMessage;

std::string text_of(const FileSnapshot& file) { return std::string(file.text()); }

void save(const fs::path& path, const std::string& text) {
  replace_file(path, [&](const fs::path& draft) { std::ofstream(draft) << text; });
}

class Files : public testing::Test {
 protected:
  Files() { fs::create_directory(folder); }
  ~Files() override { fs::remove_all(folder); }

  ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder), {}); }

  const fs::path folder = testing::TempDir() + format("weft-files-{}", getpid());
  const fs::path path = folder / "modèle.ONNX";
};

TEST_F(Files, ASnapshotOutlivesEvictionAndTruncation) {
  for (const int count : {40'000, 600'000}) {  // In memory, and in a temporary file.
    std::string text;
    for (int number = 0; number < count; ++number) text += std::to_string(number);
    save(path, text);
    const FileSnapshot file(path);
    fs::resize_file(path, 0);
    for (const auto part : {file.bytes().first(1), file.bytes().subspan(100'001, 70'000), file.bytes().last(0)}) {
      file.evict(part);
      EXPECT_TRUE(file.text() == text);
    }
    EXPECT_EQ(text_of(FileSnapshot(path)), "");
  }
}

TEST_F(Files, TheHolesOfASparseFileAreZeros) {
  std::string text(3 << 20, '\0');
  text[1 << 20] = 'x';
  std::ofstream(path).seekp(1 << 20) << 'x';
  fs::resize_file(path, text.size());
  EXPECT_TRUE(FileSnapshot(path).text() == text);
}

TEST_F(Files, ReadingSaysWhatIsThereInstead) {
  const auto map = [&] { FileSnapshot{path}; };
  EXPECT_THAT(map, ThrowsMessage<Error>(format("{}: cannot open: No such file or directory", path)));
  fs::create_directory(path);
  EXPECT_THAT(map, ThrowsMessage<Error>(format("{}: is a folder, not a file", path)));
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT(map, ThrowsMessage<Error>(format("{}: is a pipe or device, not a file", path)));
}

TEST_F(Files, AFailedWriteLeavesTheOldFileAndNoOther) {
  save(path, "old");
  const auto give_up = [](const fs::path& draft) {
    std::ofstream(draft) << "half";
    fail(ErrorKind::io, "the disk is full");
  };
  EXPECT_THAT([&] { replace_file(path, give_up); }, ThrowsMessage<Error>("the disk is full"));
  EXPECT_EQ(text_of(FileSnapshot(path)), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, TheDraftsOfKilledWritersAreNoObstacle) {
  int last = 0;
  replace_file(path, [&](const fs::path& draft) {
    const std::string name = draft.filename();
    last = std::stoi(name.substr(name.rfind('-') + 1));
  });
  for (const int number : {last + 1, last + 2})
    std::ofstream(folder / format(".weft-{}-{}.part", getpid(), number)) << "half";
  save(path, "new");
  EXPECT_EQ(text_of(FileSnapshot(path)), "new");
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
  EXPECT_EQ(text_of(FileSnapshot(path)), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Files, WritingSaysWhyItCannot) {
  const fs::path stray = folder / "absent" / "out";
  EXPECT_THAT([&] { save(stray, ""); },
              ThrowsMessage<Error>(format("{}: cannot write: No such file or directory", stray)));
  EXPECT_THAT([&] { save(folder, ""); }, ThrowsMessage<Error>(format("{}: cannot write: not a file", folder)));
  fs::create_symlink(path.filename(), path);
  EXPECT_THAT([&] { save(path, ""); },
              ThrowsMessage<Error>(format("{}: cannot write: Too many levels of symbolic links", path)));
}

}  // namespace
}  // namespace weft
