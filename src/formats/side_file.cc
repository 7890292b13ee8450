#include "formats/side_file.h"

#include <algorithm>

#include "base/error.h"

namespace weft {

namespace fs = std::filesystem;

fs::path find_side_file(const fs::path& model, const fs::path& relative) {
  const auto refuse = [] { fail(ErrorKind::invalid_file, "expected a file inside the model's folder"); };
  const fs::path normal = relative.lexically_normal();
  if (normal.empty() || normal.is_absolute() || *normal.begin() == ".." ||
      relative.native().find('\0') != std::string::npos) {
    refuse();
  }
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model, error).parent_path(), error);
  const fs::path store = fs::canonical(model, error).parent_path();
  fs::path target = fs::weakly_canonical(folder / normal, error);
  if (error) fail(ErrorKind::io, "cannot open: {}", error.message());
  const auto is_in = [&](const fs::path& root) {
    return !root.empty() && std::ranges::mismatch(root, target).in1 == root.end();
  };
  if (folder.empty() || !(is_in(folder) || is_in(store))) refuse();
  return target;
}

}  // namespace weft
