// The files of weights that a model refers to, which a stranger's model must not find outside its own folder.
#pragma once

#include <filesystem>

namespace weft {

// Where `relative` leads from the folder of `model`, once links are followed. Throws if that is outside the folder,
// unless it is where the model's own link leads: download caches keep both that way.
std::filesystem::path find_side_file(const std::filesystem::path& model, const std::filesystem::path& relative);

}  // namespace weft
