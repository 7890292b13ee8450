// A new folder that goes with its contents when a test ends.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "base/os/files.h"
#include "base/os/process.h"
#include "base/paths.h"

namespace weft::harness {

class Folder {
 public:
  Folder() {
    static int count = 0;
    // No code page of Windows has all of these letters.
    path_ /= path_of("weft é模-" + std::to_string(os::process_id()) + "-" + std::to_string(count++));
    create_directories(path_);
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / path_of(name); }

 private:
  std::filesystem::path path_ = testing::TempDir();
};

}  // namespace weft::harness
