// Runs, with their arguments in lists or in a binding.
#include <algorithm>
#include <optional>

#include "api/dispatch.h"
#include "base/budget.h"
#include "capi/onnxruntime/boundary.h"
#include "capi/onnxruntime/session.h"
#include "capi/onnxruntime/values.h"

namespace weft::ort {
namespace {

struct Input {
  std::string_view name;
  const Value* value;
};

struct Output {
  std::string_view name;
  const Value* given = nullptr;  // Unless the run is to allocate it.
  std::unique_ptr<Value> made{};
};

const Port* find_port(const std::vector<Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found != ports.end() ? &*found : nullptr;
}

// All the outputs, in any order, need no graph of their own.
Graph graph_for(const Session& session, std::span<const Input> inputs, std::span<const Output> outputs) {
  if (outputs.empty()) fail(ErrorKind::invalid_argument, "a run must ask for an output");
  Selection selection;
  for (const Port& port : session.model.optional_inputs()) {
    if (std::ranges::count(inputs, port.name, &Input::name) > 0) selection.optional_inputs.push_back(port.name);
  }
  if (outputs.size() != session.outputs.size()) {
    for (const Output& output : outputs) selection.outputs.emplace_back(output.name);
    std::ranges::sort(selection.outputs);
  }
  return session.graph.select(selection);
}

bool overlap(const Value& a, const Value& b) {
  return std::less()(a.bytes.data(), b.bytes.data() + b.bytes.size()) &&
         std::less()(b.bytes.data(), a.bytes.data() + a.bytes.size());
}

bool is_shared(const Input& input, std::span<const Output> outputs) {
  return std::ranges::any_of(
      outputs, [&](const Output& output) { return output.given && overlap(*input.value, *output.given); });
}

void add_input(Dispatch& dispatch, const Graph& graph, std::string_view name, const Value& value) {
  with_context([&] { return "input " + quote(name); }, [&] { check_memory(value.descriptor, value.bytes); });
  // ONNX Runtime takes any one element for a scalar.
  const auto& [type, shape] = value.descriptor;
  const Port* port =
      !shape.empty() && value.descriptor.element_count() == 1 ? find_port(graph.inputs(), name) : nullptr;
  if (port != nullptr && port->shape && port->shape->empty()) return dispatch.add_input(name, {type}, value.bytes);
  dispatch.add_input(name, value.descriptor, value.bytes);
}

void add_outputs(Dispatch& dispatch, const Graph& graph, std::span<Output> outputs) {
  const std::vector<OperandDescriptor>& descriptors = dispatch.output_descriptors();
  for (size_t index = 0; index < outputs.size(); ++index) {
    auto& [name, given, made] = outputs[index];
    const std::vector<Port>& ports = graph.outputs();
    const Port* port = index < ports.size() && ports[index].name == name ? &ports[index] : find_port(ports, name);
    if (port == nullptr) dispatch.add_output(name, {}, {});  // Which lists those that there are.
    if (given == nullptr) made = std::make_unique<Value>(default_allocator(), descriptors[port - ports.data()]);
    const Value& value = given != nullptr ? *given : *made;
    with_context([&] { return "output " + quote(outputs[index].name); },
                 [&] { check_memory(value.descriptor, value.bytes); });
    dispatch.add_output(name, value.descriptor, value.bytes);
  }
}

void compute(Session& session, const Graph& graph, std::span<const Input> inputs, std::span<Output> outputs) {
  const bool copies = session.copies_shared_inputs;
  std::vector<Value> copied;
  std::optional<Dispatch> dispatch(std::in_place, *Access::state(session.context), graph);
  for (const Input& input : inputs) {
    const Value* value = input.value;
    if (copies && is_shared(input, outputs)) {
      value = &copied.emplace_back(default_allocator(), value->descriptor);
      std::copy_n(input.value->bytes.data(), value->bytes.size(), value->bytes.data());
    }
    add_input(*dispatch, graph, input.name, *value);
  }
  add_outputs(*dispatch, graph, outputs);
  // weft updates a past in place, and refuses any other overlap. ONNX Runtime takes a state of any name so.
  if (copies || dispatch->are_apart()) return dispatch->ready()->run();
  dispatch.reset();
  session.copies_shared_inputs = true;
  compute(session, graph, inputs, outputs);
}

void run(Session& session, const RunOptions* options, std::span<const Input> inputs, std::span<Output> outputs) {
  const Graph graph = graph_for(session, inputs, outputs);
  if (options == nullptr) return compute(session, graph, inputs, outputs);
  struct Terminated {};
  const auto check = [&] {
    if (options->is_terminated.load(std::memory_order_relaxed)) throw Terminated();
  };
  try {
    const Interruptible scope(check);
    check();
    compute(session, graph, inputs, outputs);
  } catch (const Terminated&) {
    fail(ErrorKind::cancelled, "the run was cancelled by its terminate flag");
  }
  const auto shrinks = options->entries.find("memory.enable_memory_arena_shrinkage");
  if (shrinks != options->entries.end() && !shrinks->second.empty()) graph.trim();
}

using Names = const char* const*;

void run_lists(Session& session, const RunOptions* options, Names input_names, const Value* const* input_values,
               size_t input_count, Names output_names, size_t output_count, Value** output_values) {
  std::vector<Input> inputs;
  inputs.reserve(input_count);
  for (const char* name : capi::array(input_names, input_count, "the inputs' names")) {
    const Value* value = capi::array(input_values, input_count, "the inputs")[inputs.size()];
    inputs.push_back({capi::text(name, "an input's name"), &capi::required(value, "an input")});
  }
  const std::span results = capi::array(output_values, output_count, "the outputs");
  std::vector<Output> outputs;
  outputs.reserve(output_count);
  for (const char* name : capi::array(output_names, output_count, "the outputs' names"))
    outputs.push_back({capi::text(name, "an output's name"), results[outputs.size()]});
  run(session, options, inputs, outputs);
  for (size_t index = 0; index < output_count; ++index) {
    if (outputs[index].made) results[index] = outputs[index].made.release();
  }
}

struct Binding {
  struct Bound {
    std::string name;
    std::optional<Value> value{};
    bool is_allocated = false;  // By each run, so that its shape may change.
  };

  static void set(std::vector<Bound>& list, Bound bound) {
    const auto found = std::ranges::find(list, bound.name, &Bound::name);
    found != list.end() ? void(*found = std::move(bound)) : list.push_back(std::move(bound));
  }

  std::vector<Bound> inputs;
  std::vector<Bound> outputs;
};

void run_binding(Session& session, const RunOptions* options, Binding& binding) {
  std::vector<Input> inputs;
  for (const auto& [name, value, is_allocated] : binding.inputs) inputs.push_back({name, &value.value()});
  std::vector<Output> outputs;
  for (const auto& [name, value, is_allocated] : binding.outputs)
    outputs.push_back({name, is_allocated ? nullptr : &value.value()});
  run(session, options, inputs, outputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].made) binding.outputs[index].value = std::move(*outputs[index].made);
  }
}

// One after another, with no zeros between.
void give_output_names(const Binding& binding, Allocator& allocator, char*& text, size_t*& lengths, size_t& count) {
  text = nullptr;
  lengths = nullptr;
  count = binding.outputs.size();
  if (count == 0) return;
  Block<size_t> each = allocate<size_t>(allocator, count);
  std::string all;
  for (size_t index = 0; index < count; ++index) {
    each.get()[index] = binding.outputs[index].name.size();
    all += binding.outputs[index].name;
  }
  text = copy_text(allocator, all).release();
  lengths = each.release();
}

void give_output_values(const Binding& binding, Allocator& allocator, Value**& values, size_t& count) {
  std::vector<std::unique_ptr<Value>> copies;
  for (const auto& [name, value, is_allocated] : binding.outputs) {
    if (!value) fail(ErrorKind::invalid_argument, "output {} has no value until the binding has been run", quote(name));
    copies.push_back(std::make_unique<Value>(*value));
  }
  values = copies.empty() ? nullptr : allocate<Value*>(allocator, copies.size()).release();
  std::ranges::transform(copies, values, &std::unique_ptr<Value>::release);
  count = copies.size();
}

using Callback = void (*)(void* user, Value** outputs, size_t count, Status* status);

// The caller keeps every argument until the callback.
void run_apart(Session& session, const RunOptions* options, Names input_names, const Value* const* inputs,
               size_t input_count, Names output_names, size_t output_count, Value** outputs, Callback callback,
               void* user) {
  if (callback == nullptr) capi::refuse_null("the callback");
  const auto work = [=, &session] {
    Status* status = nullptr;
    try {
      run_lists(session, options, input_names, inputs, input_count, output_names, output_count, outputs);
    } catch (...) {
      status = status_of_exception();
    }
    callback(user, outputs, status == nullptr ? output_count : 0, status);
  };
  const std::scoped_lock lock(session.mutex);
  session.asynchronous_runs.remove_if([](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  session.asynchronous_runs.push_back(std::async(std::launch::async, work));
}

}  // namespace

Functions run_functions() {
  using Name = std::string_view;
  return {
      with_status<run_lists>("Run"),
      with_status<run_apart>("RunAsync"),
      with_status<run_binding>("RunWithBinding"),
      with_status("CreateIoBinding", [](Session&, Binding*& made) { made = new Binding; }),
      releasing<Binding>("ReleaseIoBinding"),
      with_status("BindInput", [](Binding& binding, Name name,
                                  const Value& value) { Binding::set(binding.inputs, {std::string(name), value}); }),
      with_status("BindOutput", [](Binding& binding, Name name,
                                   const Value& value) { Binding::set(binding.outputs, {std::string(name), value}); }),
      with_status("BindOutputToDevice",
                  [](Binding& binding, Name name, const MemoryInfo&) {
                    Binding::set(binding.outputs, {std::string(name), {}, true});
                  }),
      with_status<give_output_names>("GetBoundOutputNames"),
      with_status<give_output_values>("GetBoundOutputValues"),
      plain("ClearBoundInputs", [](Binding& binding) { binding.inputs.clear(); }),
      plain("ClearBoundOutputs", [](Binding& binding) { binding.outputs.clear(); }),
      // A run has finished when it returns.
      without_effect<Binding&>("SynchronizeBoundInputs"),
      without_effect<Binding&>("SynchronizeBoundOutputs"),
  };
}

}  // namespace weft::ort
