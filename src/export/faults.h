// Collecting every node that a format cannot express, so that one message lists them all.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/function_ref.h"
#include "ir/graph.h"

namespace weft::exporter {

// Throws "<file> cannot express 2 nodes:" and a line for each, unless there is no fault.
void refuse_nodes(std::string_view file, const std::vector<std::string>& faults);

class Faults {
 public:
  // Runs `write`, and says whether it succeeded. An Error of the kind `unsupported` is noted against `what`.
  bool attempt(const std::string& what, FunctionRef<void()> write);
  // The same for a node. One node of a model may be many here, all with its label, and is listed once.
  bool attempt(const ir::Node& node, FunctionRef<void()> write);

  void refuse_if_any(std::string_view file) const { refuse_nodes(file, faults_); }

 private:
  std::vector<std::string> faults_;
  std::unordered_set<std::string> blamed_;
};

}  // namespace weft::exporter
