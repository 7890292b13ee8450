#include "formats/side_file.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

// Empty if there is no such folder.
fs::path real_folder(const fs::path& folder) {
  std::error_code error;
  return fs::canonical(folder.empty() ? "." : folder, error);
}

// In Hugging Face's cache, hub/models--a--b/snapshots/<commit>/net.onnx is a link into hub/models--a--b/blobs/, and
// what it finds there may be a link into hub/blobs/<xx>/. Each file of a model may end in either.
// Those folders may be links to a larger disk. They are followed only to a file that is named as a blob is, by its
// hash, since a stranger's archive could have such links too.
void add_blob_folders(fs::path folder, const fs::path& target, std::vector<fs::path>& folders) {
  const std::string name = utf8_of(target.filename());
  const bool is_blob = name.size() >= 40 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const fs::path repository = folder.parent_path();
    if (folder.filename() != "snapshots" || utf8_of(repository.filename()).find("--") == std::string::npos) continue;
    for (const fs::path& blobs : {repository / "blobs", repository.parent_path() / "blobs"}) {
      const fs::path real = is_blob ? real_folder(blobs) : fs::path();
      folders.push_back(real.empty() ? blobs : real);
    }
  }
}

std::vector<fs::path> allowed_folders(const std::vector<fs::path>& chain, const fs::path& target) {
  std::vector<fs::path> folders;
  for (const fs::path& model : chain) {
    const fs::path folder = real_folder(model.parent_path());
    if (folder.empty()) continue;
    folders.push_back(folder);
    add_blob_folders(folder, target, folders);
  }
  return folders;
}

// A model that is hidden itself, such as ".net.onnx", has weights that are named after it.
bool is_named_after(const fs::path& model, const fs::path& name) {
  constexpr std::array extensions{".safetensors", ".weights", ".manifest.json"};
  return name == (model.filename() += ".data") ||
         std::ranges::any_of(extensions, [&](const char* extension) { return name == (model.stem() += extension); });
}

bool is_hidden(const fs::path& name, const std::vector<fs::path>& chain) {
  return std::ranges::any_of(name,
                             [](const fs::path& part) { return part != "." && utf8_of(part).starts_with('.'); }) &&
         std::ranges::none_of(chain, [&](const fs::path& model) { return is_named_after(model, name); });
}

[[noreturn]] void refuse_outside() { fail(ErrorKind::invalid_file, "expected a file inside the model's folder"); }

[[noreturn]] void refuse_hidden(const fs::path& name) {
  fail(ErrorKind::invalid_file, "{} is hidden, and may hold secrets; a model's weights must have a visible name",
       quote(utf8_of(name)));
}

}  // namespace

fs::path find_side_file(const fs::path& model, const fs::path& folder, const fs::path& name) {
  const fs::path normal = name.lexically_normal();
  if (normal.empty() || normal.is_absolute() || *normal.begin() == ".." ||
      name.native().find('\0') != std::string::npos) {
    refuse_outside();
  }
  const std::vector<fs::path> chain = link_chain(model);
  if (is_hidden(normal, chain)) refuse_hidden(normal);

  const fs::path start = real_folder(folder);
  if (start.empty()) refuse_outside();
  std::error_code error;
  fs::path target = fs::weakly_canonical(start / normal, error);
  if (error) fail(ErrorKind::io, "cannot open: {}", error.message());
  if (target == start / normal) return folder / normal;

  fs::path hidden;
  for (const fs::path& allowed : allowed_folders(chain, target)) {
    if (std::ranges::mismatch(allowed, target).in1 != allowed.end()) continue;
    hidden = target.lexically_relative(allowed);
    if (!is_hidden(hidden, chain)) return target;
  }
  if (hidden.empty()) refuse_outside();
  refuse_hidden(hidden);
}

fs::path find_side_file(const fs::path& model, const fs::path& name) {
  const std::vector<fs::path> chain = link_chain(model);
  const auto found = std::ranges::find_if(chain, [&](const fs::path& each) {
    std::error_code error;
    return exists(each.parent_path() / name.lexically_normal(), error);
  });
  return find_side_file(model, (found != chain.end() ? *found : model).parent_path(), name);
}

}  // namespace weft
