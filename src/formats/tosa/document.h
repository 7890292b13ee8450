// A graph in either of its forms: a FlatBuffer, or the text of MLIR's TOSA dialect.
#pragma once

#include <span>
#include <string_view>

#include "formats/tosa/text/reader.h"
#include "formats/tosa/validation.h"
#include "weft/descriptor.h"

namespace weft::tosa {

class Document {
 public:
  // The bytes must outlive it. Errors begin with `origin`, which may be empty.
  Document(std::span<const std::byte> bytes, std::string_view origin, const Limits& limits);

  const File& file() const { return text_ ? text_->file : flat_; }
  // Null for a FlatBuffer.
  const text::Module* text() const { return text_.get(); }

  // As tosa::judge, and a problem in a text gives its line.
  Verdict judge(const Target& target, int64_t batch = 1) const;
  // An input or output as the model's user sees it: with the type that a text gives it, and any dynamic dimensions.
  Port port(const Symbol& symbol, bool is_input) const;

 private:
  std::unique_ptr<const text::Module> text_;
  File flat_;
  bool has_free_batch_ = false;
};

}  // namespace weft::tosa
