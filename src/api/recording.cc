#include "api/recording.h"

#include <map>
#include <set>

#include "ir/source.h"
#include "ops/check.h"

namespace weft {
namespace {

template <class Visit>
void for_each_dynamic_size(const RecordedCall& call, const Visit& visit) {
  for (size_t result = 0; result < call.shapes.size(); ++result) {
    for (int axis = 0; axis < std::ssize(call.shapes[result]); ++axis) {
      if (const Dimension& dimension = call.shapes[result][axis]; !dimension.size) visit(dimension.name, result, axis);
    }
  }
}

// The calls that the outputs depend on, through operands or through dynamic sizes. In expand(x, ["n"]), "n" comes from
// an earlier call that has it and is needed anyway, or else from the first call that has it, which is then needed too.
std::vector<bool> find_needed(const std::vector<RecordedCall>& calls, const std::vector<RecordedOutput>& outputs) {
  std::map<std::string, size_t> first_with;
  for (size_t index = 0; index < calls.size(); ++index) {
    for_each_dynamic_size(calls[index], [&](const std::string& name, size_t, int) { first_with.emplace(name, index); });
  }
  std::vector<bool> needed(calls.size());
  for (const RecordedOutput& output : outputs) needed[output.slot.call] = true;
  std::set<std::string> wanted;
  for (size_t index = calls.size(); index-- > 0;) {
    const RecordedCall& call = calls[index];
    for_each_dynamic_size(call, [&](const std::string& name, size_t, int) {
      if (wanted.contains(name) && first_with[name] == index) needed[index] = true;
    });
    if (!needed[index]) continue;
    for_each_dynamic_size(call, [&](const std::string& name, size_t, int) { wanted.erase(name); });
    wanted.insert(call.sizes_read.begin(), call.sizes_read.end());
    for (const Slot operand : call.operands) {
      if (operand) needed[operand.call] = true;
    }
  }
  return needed;
}

// The builder could not check rules that depend on a dynamic size. A trace can, since it has the real one.
void check_webnn(const ir::Node& node) {
  const auto& definition = static_cast<const ops::Definition&>(node.operation.definition());
  with_context([&] { return ir::describe_call(node.name(), node.label); },
               [&] { definition.check_webnn(node.operation.options(), node.operands); });
}

class Recording final : public ir::FileSource {
 public:
  explicit Recording(Record record) : record_(std::move(record)) {
    for (const auto& [index, call] : record_.calls) {
      if (const auto* port = std::get_if<Port>(&call.what)) inputs_.push_back(*port);
    }
    for (const auto& [port, slot] : record_.outputs) {
      outputs_.push_back(port);
      output_slots_.push_back(slot);
    }
  }

  const Record& record() const { return record_; }
  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }

  std::vector<ir::Value> trace(ir::Graph& graph, ir::Operands given, std::vector<ir::FileNode>* nodes) const override {
    std::map<int, std::vector<ir::Value>> results;
    const auto look_up = [&](const std::vector<Slot>& slots) {
      std::vector<ir::Value> values;
      values.reserve(slots.size());
      for (const Slot slot : slots) values.push_back(slot ? results.at(slot.call)[slot.result] : ir::Value());
      return values;
    };
    std::map<std::string, ir::Dim> sizes;
    const auto dynamic_size = [&](const std::string& name) { return sizes.at(name); };
    size_t next_input = 0;
    for (const auto& [index, call] : record_.calls) {
      graph.set_label(call.label);
      std::vector<ir::Value>& values = results[index];
      const auto* port = std::get_if<Port>(&call.what);
      if (port != nullptr) {
        values = {given[next_input++]};
      } else if (const auto* constant = std::get_if<RecordedConstant>(&call.what)) {
        values = {constant->packed.add_to(graph)};
      } else {
        values = graph.add(std::get<Recipe>(call.what)(dynamic_size), look_up(call.operands)).values();
        check_webnn(values[0].node());
        if (nodes != nullptr) nodes->push_back(file_node(call, values[0].node()));
      }
      for_each_dynamic_size(call, [&](const std::string& name, size_t result, int axis) {
        const ir::Dim size = values[result].size(axis);
        const ir::Dim known = sizes.emplace(name, size).first->second;
        if (port == nullptr) return;
        ops::check(size == known, "axis {} of input {} has size {}, but the dimension {} is {} elsewhere", axis,
                   quote(port->name), size, quote(name), known);
      });
    }
    return look_up(output_slots_);
  }

 private:
  ir::FileNode file_node(const RecordedCall& call, const ir::Node& node) const {
    const auto named = [](const RecordedCall& maker, int result, ir::Value value) -> ir::NamedValue {
      return {maker.names.empty() ? maker.label : maker.names[result], value};
    };
    ir::FileNode listed{node.name(), call.label, {}, {}};
    for (size_t position = 0; position < call.operands.size(); ++position) {
      const Slot slot = call.operands[position];
      if (slot) listed.inputs.push_back(named(record_.calls.at(slot.call), slot.result, node.operands[position]));
    }
    for (const ir::Value value : node.values()) listed.results.push_back(named(call, value.result(), value));
    return listed;
  }

  Record record_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<Slot> output_slots_;
};

}  // namespace

Record make_record(const std::vector<RecordedCall>& calls, std::vector<RecordedOutput> outputs, Keep keep) {
  const std::vector<bool> needed = find_needed(calls, outputs);
  Record record{{}, std::move(outputs)};
  for (int index = 0; index < std::ssize(calls); ++index) {
    const bool is_input = std::holds_alternative<Port>(calls[index].what);
    if (needed[index] || keep == Keep::all_calls || (keep == Keep::all_inputs && is_input)) {
      record.calls.emplace(index, calls[index]);
    }
  }
  return record;
}

std::unique_ptr<const ir::Source> make_recording(Record record) {
  return std::make_unique<Recording>(std::move(record));
}

const Record* record_of(const ir::Source& source) {
  const auto* recording = dynamic_cast<const Recording*>(&source);
  return recording != nullptr ? &recording->record() : nullptr;
}

}  // namespace weft
