#include "export/emit.h"

#include "base/error.h"

namespace weft::exporter {

void refuse_nodes(std::string_view file, const std::vector<std::string>& faults) {
  if (faults.empty()) return;
  fail(ErrorKind::unsupported, "{} cannot express {} node{}:\n  {}", file, faults.size(), faults.size() == 1 ? "" : "s",
       join(faults, "\n  "));
}

bool Faults::attempt(const std::string& what, FunctionRef<void()> write) {
  try {
    write();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported) throw;
    if (blamed_.insert(what).second) faults_.push_back(format("{}: {}", what, error.what()));
    return false;
  }
}

bool Faults::attempt(const ir::Node& node, FunctionRef<void()> write) {
  return attempt(node.label.empty() ? format("{} {}", node.name(), node.id) : quote(node.label), write);
}

}  // namespace weft::exporter
