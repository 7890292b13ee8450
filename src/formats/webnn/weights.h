// The weights beside a graph's file: safetensors, or raw bytes with a manifest.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "formats/webnn/document.h"

namespace weft::webnn {

// Replaces each key by its data, which stays in its mapped file. Looks for no file if there is no key.
void attach_weights(Document& document, const std::filesystem::path& graph);

using Weights = std::map<std::string, Constant>;

// Replaces the data of all but the smallest constants by a key, and gives the data.
Weights detach_weights(Document& document);

// Writes the file that attach_weights looks for first. Refuses to change one that may not be this graph's alone.
void save_weights(const Weights& weights, const std::filesystem::path& graph);

}  // namespace weft::webnn
