// The files of weights that a model refers to. A stranger's model must not find its user's secrets among them.
#pragma once

#include <filesystem>

namespace weft {

// The file `name` in `folder`, which is that of `model` or of a path that its links lead through. If links lead on from
// there, gives where they end.
//
// Throws unless that is inside one of those folders or, for a model in Hugging Face's cache, among that cache's blobs.
// Throws too if the way from the folder has a hidden part, as ".env" and ".git/config" have.
std::filesystem::path find_side_file(const std::filesystem::path& model, const std::filesystem::path& folder,
                                     const std::filesystem::path& name);

// The same in the first of those folders that has it.
std::filesystem::path find_side_file(const std::filesystem::path& model, const std::filesystem::path& name);

}  // namespace weft
