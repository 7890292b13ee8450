// The page of `weft inspect --html`: the files of page/, around the inspection's JSON.
#include "page_text.h"
#include "tools/inspection.h"

namespace weft::tools {

std::string to_page(const Inspection& inspection) {
  std::string page(page_before_data);
  // A '<' is the only way out of a script element, and in JSON can only be inside a string.
  for (const char character : to_json(inspection, -1)) page += character == '<' ? "\\u003c" : std::string(1, character);
  return page += page_after_data;
}

}  // namespace weft::tools
