#include "tools/overwriting.h"

#include "api/model_files.h"
#include "base/error.h"
#include "base/paths.h"

namespace weft::tools {

void protect_file(const std::filesystem::path& source, std::string_view role, const std::filesystem::path& target,
                  std::string_view what) {
  if (std::error_code absent; equivalent(target, source, absent))
    fail(ErrorKind::invalid_argument, "{}: {} would overwrite {}", target, what, role);
}

void protect_model(const std::filesystem::path& model, const std::filesystem::path& target, std::string_view what,
                   std::string_view extension) {
  protect_file(model, "the model", target, what);
  std::error_code absent;
  const std::filesystem::path inside =
      std::filesystem::relative(target, std::filesystem::absolute(model, absent).parent_path(), absent);
  const bool is_usual = extension_of(target) == extension && !utf8_of(target).ends_with("manifest.json");
  if (!is_usual && is_regular_file(target, absent) && !inside.empty() && *inside.begin() != "..") {
    fail(ErrorKind::invalid_argument,
         "{}: {} would overwrite what may be the model's weights; choose another name that ends in {}", target, what,
         extension);
  }
}

}  // namespace weft::tools
