// Keeping a mistyped name for a result from destroying what it was made from.
#pragma once

#include <filesystem>
#include <string_view>

namespace weft::tools {

// Throws if writing `what` to `target` would replace `source`, which messages call `role`.
void protect_file(const std::filesystem::path& source, std::string_view role, const std::filesystem::path& target,
                  std::string_view what);

// The same for a model, and for what may be its weights: a manifest, or a file in its folder whose name lacks the usual
// `extension` of `what`.
void protect_model(const std::filesystem::path& model, const std::filesystem::path& target, std::string_view what,
                   std::string_view extension);

}  // namespace weft::tools
