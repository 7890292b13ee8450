// What a reader or the builder keeps of a network: its interface, its constants, and how to trace it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/constant.h"
#include "ir/graph.h"
#include "weft/descriptor.h"
#include "weft/quantization.h"

namespace weft::ir {

// Immutable, and so shared among threads.
class Source {
 public:
  virtual ~Source() = default;

  virtual const std::vector<Port>& inputs() const = 0;
  virtual const std::vector<Port>& outputs() const = 0;

  // The first values of state that lasts from one run to the next.
  virtual std::span<const Constant> variables() const { return {}; }
  virtual std::string variable_name(size_t /*number*/) const { return "variable"; }
  // Of the inputs and outputs whose integers stand for real numbers, by their names.
  virtual std::map<std::string, Quantization> quantization() const { return {}; }
  // If so, each run is given entropy, which is two uint64s: the run's number, and the same from a random start.
  virtual bool draws_random_numbers() const { return false; }

  // Adds the network to `graph`. `given` has a value for each of inputs(), then each of variables(), and then any
  // entropy. Gives a value for each of outputs(), and then each variable's next.
  // Every trace must use the same Constant objects, so that what is computed from them is shared.
  virtual std::vector<Value> trace(Graph& graph, Operands given) const = 0;
};

// The name lives as long as the source.
struct NamedValue {
  std::string_view name;
  Value value;
};

// One node of a file, which may have become any number of the graph's. It is for tools that show a model or look inside
// its runs.
struct FileNode {
  std::string_view type;
  std::string_view label;
  std::vector<NamedValue> inputs;
  std::vector<NamedValue> results;
};

// A source that can list its file's nodes as it traces them.
class FileSource : public Source {
 public:
  std::vector<Value> trace(Graph& graph, Operands given) const final { return trace(graph, given, nullptr); }
  // Adds to `nodes`, unless that is null. A node comes after those that it reads, and after those inside it.
  virtual std::vector<Value> trace(Graph& graph, Operands given, std::vector<FileNode>* nodes) const = 0;
};

}  // namespace weft::ir
