// weft backends
#include "runtime/backends.h"

#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "base/os/process.h"
#include "commands.h"
#include "tools/text.h"

namespace weft::cli {
namespace {

// "available: cpu", or why not.
std::string describe(std::string_view name) try {
  return "available: " + join(runtime::working_devices(name), ", ");
} catch (const Error& error) {
  return format("unavailable: {}", error.what());
}

}  // namespace

void list_backends() {
  for (const std::string_view name : runtime::backend_names()) {
    // A process for each, so that a driver can neither print, nor end the list, nor affect the next.
    const std::optional<std::string> answer = os::answer_of_child([&] { return describe(name); });
    std::cout << format("{:<12} {}\n", name, answer.value_or("unavailable: it crashes as it starts")) << std::flush;
  }
}

Context make_context(const ContextOptions& options) {
  try {
    return Context(options);
  } catch (const Error& error) {
    const std::vector<std::string_view> known = runtime::backend_names();
    if (std::ranges::count(known, options.backend) > 0) throw;
    const std::vector<std::string> names(known.begin(), known.end());
    throw Error(error.kind(), error.what() + tools::suggestion(options.backend, names));
  }
}

void note(std::string_view message) { std::cerr << format("weft: note: {}\n", message); }

void warn_of_nodes_on_cpu(const std::vector<std::string>& nodes) {
  for (const std::string& node : nodes) std::cerr << format("weft: handed back to the CPU: {}\n", node);
}

}  // namespace weft::cli
