#include "base/file.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "base/os/process.h"
#include "base/paths.h"
#include "harness/files.h"

namespace weft {
namespace {

namespace fs = std::filesystem;
using harness::Files;
using testing::ThrowsMessage;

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
    EXPECT_EQ(contents(path), "");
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
}

TEST_F(Files, AFailedWriteLeavesTheOldFileAndNoOther) {
  save(path, "old");
  const auto give_up = [](const fs::path& draft) {
    std::ofstream(draft) << "half";
    fail(ErrorKind::io, "the disk is full");
  };
  EXPECT_THAT([&] { replace_file(path, give_up); }, ThrowsMessage<Error>("the disk is full"));
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, TheDraftsOfKilledWritersAreNoObstacle) {
  int last = 0;
  replace_file(path, [&](const fs::path& draft) {
    const std::string name = utf8_of(draft.filename());
    last = std::stoi(name.substr(name.rfind('-') + 1));
  });
  for (const int number : {last + 1, last + 2})
    std::ofstream(folder / format(".weft-{}-{}.part", os::process_id(), number)) << "half";
  save(path, "new");
  EXPECT_EQ(contents(path), "new");
}

TEST_F(Files, APathMayBeLongAndInAnyScript) {
  fs::path deep = folder;
  for (int level = 0; level < 8; ++level) {
    deep /= path_of("mes modèles, 私のモデル and others of the same kind");
    ASSERT_TRUE(os::make_private_folder(deep));
  }
  save(deep / "net", "old");
  save(deep / "net", "new");
  EXPECT_EQ(contents(deep / "net"), "new");
  EXPECT_THAT(os::matching_paths(deep.parent_path(), "mes*/n*"), testing::ElementsAre(deep / "net"));
  EXPECT_THAT([&] { contents(deep / "absent"); }, ThrowsMessage<Error>(testing::HasSubstr("modèles, 私のモデル")));
}

TEST_F(Files, APrivateFolderIsClosedToOthers) {
  ASSERT_TRUE(os::make_private_folder(path));
  const os::FileStatus status = os::status_of(path).value();
  EXPECT_EQ(status.kind, os::FileStatus::Kind::folder);
  EXPECT_EQ(status.owner, os::FileStatus::Owner::this_user);
  EXPECT_FALSE(status.others_have_access || status.others_can_write || status.anyone_can_replace_entries);
}

TEST_F(Files, WritingSaysWhyItCannot) {
  const fs::path stray = folder / "absent" / "out";
  EXPECT_THAT([&] { save(stray, ""); },
              ThrowsMessage<Error>(format("{}: cannot write: No such file or directory", stray)));
  EXPECT_THAT([&] { save(folder, ""); }, ThrowsMessage<Error>(format("{}: cannot write: not a file", folder)));
}

}  // namespace
}  // namespace weft
