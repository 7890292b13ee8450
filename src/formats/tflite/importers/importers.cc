#include "formats/tflite/importers/importers.h"

#include <unordered_map>

namespace weft::tflite {

// A custom operator's name has a small letter, and a built-in one's has none.
const Importer* find_importer(const Operator& op) {
  static const auto table = [] {
    std::unordered_map<std::string_view, Importer> all;
    for (const Family& family : {arithmetic_importers(), control_importers(), detection_importers(),
                                 indexing_importers(), layer_importers(), recurrent_importers(), shaping_importers()})
      all.insert(family.begin(), family.end());
    return all;
  }();
  const auto found = table.find(op.type);
  const bool looks_custom = std::ranges::any_of(op.type, [](char letter) { return letter >= 'a' && letter <= 'z'; });
  return found != table.end() && looks_custom == (op.code == Builtin::CUSTOM) ? &found->second : nullptr;
}

}  // namespace weft::tflite
