#include "formats/tosa/document.h"

#include "formats/diagnostics.h"
#include "formats/tosa/reader.h"
#include "formats/tosa/sizes.h"
#include "formats/tosa/tracer.h"

namespace weft::tosa {

bool is_mlir(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes, "the model");
  return text.starts_with("ML\xefR") || text::is_mlir(text);
}

Document::Document(std::span<const std::byte> bytes, std::string_view origin, const Limits& limits) {
  if (!is_graph(bytes) && text::is_mlir(as_text(bytes, origin))) {
    text_ = text::read(as_text(bytes, origin), origin.empty() ? "the text" : origin);
  } else {
    flat_ = with_context_once([&] { return origin; }, [&] { return parse(bytes, limits); });
  }
  has_free_batch_ = has_free_batch(file());
}

Verdict Document::judge(const Target& target, int64_t batch) const {
  Verdict verdict = tosa::judge(file(), target, {batch, text_ != nullptr});
  if (!text_) return verdict;
  std::unordered_map<std::string_view, const Block*> blocks;
  for (const Region& region : file().regions) blocks[region.name] = &region.blocks.front();
  for (Problem& problem : verdict.problems) {
    if (problem.position)
      problem.message += format(" ({})", blocks.at(problem.region)->operators[*problem.position].location);
  }
  return verdict;
}

Port Document::port(const Symbol& symbol, bool is_input) const {
  Port port = port_of(symbol);
  if (text_ && text_->port_types.contains(port.name)) port.data_type = text_->port_types.at(port.name);
  for (int axis = 0; has_free_batch_ && axis < symbol.rank(); ++axis) {
    if ((symbol.free_axes >> axis & 1U) != 0) port.shape.value()[axis] = Dimension::free(is_input ? "batch" : "");
  }
  return port;
}

}  // namespace weft::tosa
