// Whole graphs, with their weights.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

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

// text_form.cc

// Whether the first token is `webnn_graph`.
bool is_text_form(std::string_view text);

// Errors begin with `origin`, a line and a column.
Document read_text(std::string_view text, std::string_view origin);

// Throws if the form cannot spell the name of an input or an output. All other names must be its own.
std::string write_text(Document document);

// json_form.cc

// Errors begin with `origin`.
Document read_json(std::string_view text, std::string_view origin);

// An entry to a line.
std::string write_json(const Document& document);

}  // namespace weft::webnn
