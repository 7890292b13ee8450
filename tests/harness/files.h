// The fixture of the tests of files.
#pragma once

#include <gtest/gtest.h>

#include <fstream>

#include "base/file.h"
#include "base/paths.h"
#include "harness/folder.h"

namespace weft::harness {

class Files : public testing::Test {
 protected:
  static std::string contents(const std::filesystem::path& file) { return std::string(FileSnapshot(file).text()); }

  static void save(const std::filesystem::path& file, const std::string& text) {
    replace_file(file, [&](const std::filesystem::path& draft) { std::ofstream(draft) << text; });
  }

  ptrdiff_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder), {}); }

  const Folder root;
  const std::filesystem::path path = root / "modèle.ONNX";
  const std::filesystem::path folder = path.parent_path();
};

}  // namespace weft::harness
