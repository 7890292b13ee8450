// The weights beside a graph's file: safetensors, or raw bytes with a manifest.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "formats/webnn/document.h"

namespace weft::webnn {

// Replaces each key by its data, which stays in its file's snapshot. Looks for no file if there is no key.
void attach_weights(Document& document, const std::filesystem::path& graph);

using Weights = std::map<std::string, Constant>;

// Replaces the data of all but the smallest constants by a key, and gives the data. Each key ends in the same stamp, a
// digest of all the data, so that no reader can pair a graph with weights that were saved with another.
Weights detach_weights(Document& document);

// The keys that a graph's file reads. None if there is no such file, or it is no graph.
using KeysOf = FunctionRef<std::set<std::string>(const std::filesystem::path& graph)>;

// Replaces `graph` by `text`, and the file that attach_weights looks for first by `weights`. Refuses to lose or hide
// weights that may not be the old graph's alone.
void save_with_weights(std::string_view text, const Weights& weights, const std::filesystem::path& graph,
                       KeysOf keys_of);

}  // namespace weft::webnn
