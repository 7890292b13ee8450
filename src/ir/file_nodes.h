// A trace in the terms of the file that it came from, for tools that show a model or look inside its runs.
#pragma once

#include <string_view>
#include <vector>

#include "ir/source.h"

namespace weft::ir {

// The name lives as long as the source.
struct NamedValue {
  std::string_view name;
  Value value;
};

// One node of a file, which may have become any number of the graph's.
struct FileNode {
  std::string_view type;
  std::string_view label;
  std::vector<NamedValue> inputs;
  std::vector<NamedValue> results;
};

// A source that can list its file's nodes as it traces them.
class FileSource : public Source {
 public:
  std::vector<Value> trace(Graph& graph) const final { return trace(graph, nullptr); }
  // Adds to `nodes`, unless that is null. A node comes after those that it reads, and after those inside it.
  virtual std::vector<Value> trace(Graph& graph, std::vector<FileNode>* nodes) const = 0;
};

}  // namespace weft::ir
