// Whole graphs, with their weights.
#pragma once

#include <filesystem>
#include <span>

#include "formats/webnn/document.h"

namespace weft::webnn {

enum class Form { text, json };

// Whether the bytes begin as either form does.
bool is_graph(std::span<const std::byte> bytes);

// The content tells the form. In the result no constant is a key.
Document read(const std::filesystem::path& path);
Document read(std::span<const std::byte> bytes, std::string_view origin);

// Every constant must hold its data.
void write(Document document, Form form, const std::filesystem::path& path);

}  // namespace weft::webnn
