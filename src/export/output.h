// Putting what a writer has made into a file, and giving names to its parts.
#pragma once

#include <cstddef>
#include <filesystem>
#include <iosfwd>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/function_ref.h"

namespace weft::exporter {

// Replaces `path` with what `write` puts out, unless that throws or cannot all be stored.
void write_file(const std::filesystem::path& path, FunctionRef<void(std::ostream&)> write);

void put(std::ostream& out, std::span<const std::byte> bytes);

// Names that are all different.
class Names {
 public:
  // Whether it was still unused.
  bool reserve(const std::string& name) { return last_numbers_.try_emplace(name).second; }
  // `wanted` if it is unused, and otherwise that with a number.
  std::string take(std::string_view wanted);

 private:
  std::unordered_map<std::string, int> last_numbers_;
};

}  // namespace weft::exporter
