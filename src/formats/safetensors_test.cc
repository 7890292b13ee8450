#include "formats/safetensors.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "harness/folder.h"

namespace weft::safetensors {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string with_length(const std::string& header) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header;
}

std::map<std::string, Constant> read_bytes(const std::string& bytes) {
  const harness::Folder folder;
  const std::filesystem::path path = folder / "weights.safetensors";
  std::ofstream(path, std::ios::binary) << bytes;
  return read(path);
}

TEST(Safetensors, ReadsTensorsWhereverTheyLie) {
  const auto tensors = read_bytes(with_length(R"({"__metadata__": {"format": "pt"},
      "scale": {"dtype": "F32", "shape": [], "data_offsets": [3, 7]},
      "none": {"dtype": "I64", "shape": [0, 2], "data_offsets": [7, 7]},
      "steps": {"dtype": "I8", "shape": [1, 3], "data_offsets": [0, 3]}}  )") +
                                  std::string("\1\2\xff\0\0\xc0\x3f", 7));
  ASSERT_EQ(tensors.size(), 3);
  EXPECT_EQ(tensors.at("scale").element(0).real(), 1.5);
  EXPECT_EQ(to_string(tensors.at("none").descriptor()), "int64[0,2]");
  EXPECT_EQ(to_string(tensors.at("steps").descriptor()), "int8[1,3]");
  EXPECT_EQ(tensors.at("steps").element(2).integer(), -1);
}

TEST(Safetensors, SaysWhatIsWrongWithAFile) {
  const auto entry = [](const std::string& fields) { return with_length(R"({"w": {)" + fields + "}}") + "1234"; };
  const std::pair<std::string, std::string> cases[] = {
      {"", "expected safetensors weights, but found an empty file"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"},
      {"\n<!DOCTYPE html>", "an HTML or XML page"},
      {"Entry not found", R"(text that begins "Entry not found")"},
      {with_length(R"({"w": {}})").substr(0, 12), "cut short: it has 12 bytes"},
      {with_length("{oops"), "the header:1:2: invalid literal"},
      {with_length(R"({"w": {}, "w": {}})"), R"(the key "w" is given twice)"},
      {with_length(R"({"w": )" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
       "nested more than 64 deep"},
      {entry(R"("dtype": 32)"), R"("dtype" must be a string)"},
      {entry(R"("dtype": "F8_E8M0")"), R"(tensor "w": the type "F8_E8M0" is not supported)"},
      {entry(R"("dtype": "F32", "shape": [-1])"), R"(each entry of "shape" must be an integer from 0)"},
      {entry(R"("dtype": "F32", "shape": [2], "data_offsets": [0, 4])"), "must span the 8 bytes of float32[2]"},
      {entry(R"("dtype": "F32", "shape": [2], "data_offsets": [0, 8])"), "needs 8 bytes of data, and there are 4"},
  };
  for (const auto& bad : cases)
    EXPECT_THAT([&] { read_bytes(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
}

}  // namespace
}  // namespace weft::safetensors
