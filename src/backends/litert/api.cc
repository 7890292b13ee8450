#include "backends/litert/api.h"

#include <map>

#include "base/error.h"
#include "base/shared_library.h"

namespace weft::litert {
namespace {

constexpr Status out_of_memory = 2;

// The library keeps its own names for these hidden.
std::string describe(Status status) {
  static const std::map<Status, std::string_view> meanings{{1, "invalid argument"},
                                                           {out_of_memory, "out of memory"},
                                                           {3, "failure at run time"},
                                                           {5, "unsupported"},
                                                           {6, "not found"},
                                                           {501, "invalid model"},
                                                           {502, "a library cannot be loaded"},
                                                           {504, "compilation failed"}};
  return meanings.contains(status) ? format("{} (status {})", meanings.at(status), status)
                                   : format("status {}", status);
}

}  // namespace

Api open_api(const std::string& path) {
  const SharedLibrary library({"LiteRT",
                               {"WEFT_LITERT_LIBRARY"},
                               {"libLiteRt.dylib", "libLiteRt.so"},
                               {"ai_edge_litert/libLiteRt.*"},
                               "install the Python package ai-edge-litert",
                               path});
  Api api;
#define WEFT_FIND(Result, name, parameters) library.find("LiteRt" #name, api.name);
  WEFT_LITERT_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  api.folder = library.folder_of("LiteRtCreateEnvironment");
  return api;
}

void check(Status status, const char* action, const std::string& detail) {
  if (status == 0) return;
  fail(status == out_of_memory ? ErrorKind::out_of_memory : ErrorKind::unsupported, "LiteRT cannot {}: {}{}{}", action,
       describe(status), detail.empty() ? "" : ": ", detail);
}

}  // namespace weft::litert
