// weft backends
#include "runtime/backends.h"

#include <algorithm>
#include <iostream>

#include "base/error.h"
#include "commands.h"
#include "text.h"

namespace weft::cli {
namespace {

// "available: cpu", or why not.
std::string describe(const std::string& name) {
  std::vector<std::string> devices;
  const auto add = [&](DeviceType type) {
    const Context context({.backend = name, .threads = 1, .device = type});
    if (std::ranges::count(devices, context.device()) == 0) devices.push_back(context.device());
  };
  try {
    add(DeviceType::any);
  } catch (const Error& error) {
    const std::string reason = error.what();
    return "unavailable: " + reason.substr(reason.find(": ") + 2);  // Without the backend's name.
  }
  for (const DeviceType type : {DeviceType::cpu, DeviceType::gpu, DeviceType::npu}) {
    try {
      add(type);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): few backends have every type of device.
    }
  }
  return "available: " + join(devices, ", ");
}

}  // namespace

void list_backends() {
  for (const std::string_view name : runtime::backend_names()) {
    std::cout << format("{:<12} {}\n", name, describe(std::string(name))) << std::flush;
  }
}

Context make_context(const ContextOptions& options) {
  try {
    return Context(options);
  } catch (const Error& error) {
    const std::vector<std::string_view> known = runtime::backend_names();
    if (std::ranges::count(known, options.backend) > 0) throw;
    const std::vector<std::string> names(known.begin(), known.end());
    throw Error(error.kind(), error.what() + suggestion(options.backend, names));
  }
}

void warn_of_nodes_on_cpu(const Graph& graph) {
  for (const std::string& node : graph.nodes_on_cpu()) std::cerr << format("weft: handed back to the CPU: {}\n", node);
}

}  // namespace weft::cli
