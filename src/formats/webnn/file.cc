#include "formats/webnn/file.h"

#include "base/error.h"
#include "base/paths.h"
#include "formats/diagnostics.h"
#include "formats/webnn/weights.h"

namespace weft::webnn {
namespace {

bool is_json_form(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && text[first] == '{';
}

Document parse(std::span<const std::byte> bytes, std::string_view origin) {
  const std::string_view text = as_text(bytes, origin);
  if (is_text_form(text)) return read_text(text, origin);
  if (is_json_form(text)) return read_json(text, origin);
  with_context([&] { return origin; },
               [&] { refuse_foreign_file(bytes, "a WebNN graph, beginning webnn_graph or {"); });
  return {};
}

std::set<std::string> keys_read_by(const std::filesystem::path& graph) try {
  std::set<std::string> keys;
  for (const ConstantEntry& entry : parse(FileSnapshot(graph).bytes(), utf8_of(graph)).constants) {
    if (const auto* stored = std::get_if<WeightsKey>(&entry.contents)) keys.insert(stored->key);
  }
  return keys;
} catch (const Error& error) {
  if (!is_verdict(error)) throw;
  return {};
}

}  // namespace

bool is_graph(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes, "the model");
  return is_text_form(text) || is_json_form(text);
}

Document read(const std::filesystem::path& path) {
  Document document = parse(FileSnapshot(path).bytes(), utf8_of(path));
  attach_weights(document, path);
  return document;
}

Document read(std::span<const std::byte> bytes, std::string_view origin) {
  Document document = parse(bytes, origin);
  for (const ConstantEntry& entry : document.constants) {
    if (const auto* stored = std::get_if<WeightsKey>(&entry.contents)) {
      fail(ErrorKind::unsupported, "{}: weights {} lie in another file; load the graph by its path", entry.place,
           quote(stored->key));
    }
  }
  return document;
}

void write(Document document, Form form, const std::filesystem::path& path) {
  const Weights weights = detach_weights(document);
  const std::string text =
      with_context([&] { return utf8_of(path); },
                   [&] { return form == Form::text ? write_text(std::move(document)) : write_json(document); });
  save_with_weights(text, weights, path, [](const std::filesystem::path& graph) { return keys_read_by(graph); });
}

}  // namespace weft::webnn
