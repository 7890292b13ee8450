// JSON as reports are written in it.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace weft::tools {

using Json = nlohmann::ordered_json;

// In ASCII, so that no name can hold a terminal's control character. Names need not be valid UTF-8.
inline std::string dump(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace weft::tools
