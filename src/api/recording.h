// The calls that a GraphBuilder accepted, kept so that they can be traced at any sizes.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/packing.h"
#include "ir/source.h"
#include "ops/operator.h"
#include "weft/named_option.h"
#include "weft/operand.h"

namespace weft {

// Makes an operation whose options may name dynamic sizes.
using Recipe = std::function<ir::Operation(ops::DynamicSizes)>;

inline Recipe recipe_for(const ops::Definition& definition, const std::vector<NamedOption>& options) {
  return [&definition, options](ops::DynamicSizes sizes) {
    return definition.with_options(definition.kind, options, sizes);
  };
}

// One result of a call; by default, an operand that is absent.
struct Slot {
  int call = -1;
  int result = 0;

  explicit operator bool() const { return call >= 0; }
  auto operator<=>(const Slot&) const = default;
};

struct RecordedConstant {
  Constant data;
  ir::PackedConstant packed{data};
};

struct RecordedCall {
  std::variant<Port, RecordedConstant, Recipe> what;
  std::string label{};
  std::vector<Slot> operands{};
  std::vector<std::string> sizes_read{};  // The dynamic sizes that the recipe asks for.
  std::vector<Dimensions> shapes{};       // Of the results, with every dynamic size named.
  std::vector<std::string> names{};       // Of the results, if they come from a file.
};

struct RecordedOutput {
  Port port;
  Slot slot;
};

struct Record {
  std::map<int, RecordedCall> calls;
  std::vector<RecordedOutput> outputs;
};

// What is kept beside the calls that the outputs depend on.
enum class Keep { nothing_more, all_inputs, all_calls };

Record make_record(const std::vector<RecordedCall>& calls, std::vector<RecordedOutput> outputs, Keep keep);

std::unique_ptr<const ir::Source> make_recording(Record record);
// Null unless make_recording made the source.
const Record* record_of(const ir::Source& source);

}  // namespace weft
