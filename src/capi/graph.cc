// weft.h's contexts and graphs.
#include <algorithm>
#include <set>
#include <utility>

#include "api/dispatch.h"
#include "base/error.h"
#include "capi/arguments.h"
#include "capi/boundary.h"
#include "capi/handles.h"

using namespace weft;
using namespace weft::capi;

namespace {

ContextOptions to_context_options(std::span<const WeftArgument> arguments) {
  ContextOptions options;
  std::set<std::string> seen;
  for (const WeftArgument& argument : arguments) {
    const std::string name = name_of(argument);
    if (!seen.insert(name).second) fail(ErrorKind::invalid_argument, "{} is given twice", quote(name));
    if (name == "backend") {
      options.backend = to_text(argument);
    } else if (name == "precision") {
      options.precision = parse_precision(to_text(argument));
    } else if (name == "device") {
      options.device = parse_device_type(to_text(argument));
    } else if (name == "power_preference") {
      options.power_preference = parse_power_preference(to_text(argument));
    } else if (name == "accelerated") {
      options.accelerated = to_bool(argument);
    } else if (constexpr std::string_view prefix = "backend."; name.starts_with(prefix)) {
      options.backend_options[name.substr(prefix.size())] = to_text(argument);
    } else if (name == "threads" || name == "device_index") {
      const int64_t number = to_int(argument);
      if (!std::in_range<int>(number)) fail(ErrorKind::invalid_argument, "{} is {}, far out of range", name, number);
      (name == "threads" ? options.threads : options.device_index) = static_cast<int>(number);
    } else {
      fail(ErrorKind::invalid_argument,
           "a context has no option {}; it has accelerated, backend, backend.NAME, device, device_index, "
           "power_preference, precision, threads",
           quote(name));
    }
  }
  return options;
}

// What a WeftTensor gives a run. The descriptor is valid until the next tensor is read.
struct Given {
  const OperandDescriptor& descriptor;
  std::span<std::byte> bytes;
};

Given read_tensor(Dispatch& dispatch, const char* noun, const WeftTensor& tensor, bool has_data = true) {
  text(tensor.name, "a tensor's name");
  return with_context([&] { return format("{} {}", noun, quote(tensor.name)); },
                      [&]() -> Given {
                        auto& descriptor = dispatch.workspace().as<OperandDescriptor>();
                        read_descriptor(tensor, descriptor);
                        if (!has_data) return {descriptor, {}};
                        const std::span bytes =
                            array(static_cast<std::byte*>(tensor.data), tensor.byte_length, "the data");
                        check_memory(descriptor, bytes);
                        return {descriptor, bytes};
                      });
}

Dispatch start_dispatch(const WeftGraph& graph, std::span<const WeftTensor> inputs, bool has_data = true) {
  Dispatch dispatch(*Access::state(graph.context), graph.graph);
  for (const WeftTensor& input : inputs) {
    const auto [descriptor, bytes] = read_tensor(dispatch, "input", input, has_data);
    dispatch.add_input(input.name, descriptor, bytes);
  }
  return dispatch;
}

// An empty tensor needs none.
bool has_its_data(const WeftTensor& tensor) {
  return tensor.data != nullptr ||
         std::count(tensor.shape, tensor.shape + std::clamp<int>(tensor.rank, 0, WEFT_SHAPE_CAPACITY), 0) > 0;
}

void describe_outputs(const WeftGraph& graph, std::span<const WeftTensor> inputs, std::span<WeftTensor> outputs) try {
  const bool has_data = std::ranges::all_of(inputs, has_its_data);
  const runtime::Executable::Loan session = start_dispatch(graph, inputs, has_data).unchecked();
  const std::vector<OperandDescriptor>& descriptors = session->prepare(has_data);
  for (size_t index = 0; index < outputs.size(); ++index) {
    outputs[index].name = graph.graph.outputs()[index].name.c_str();
    describe(descriptors[index], outputs[index]);
  }
} catch (const runtime::NeedsData&) {
  fail(ErrorKind::invalid_argument, "the outputs' sizes depend on data, so every input must have its own");
}

}  // namespace

WeftStatus weft_context_create(const WeftArgument* options, size_t option_count, WeftContext** context) {
  return guarded([&] {
    auto& made = cleared(context, "context");
    made = new WeftContext{Context(to_context_options(array(options, option_count, "options")))};
  });
}

WeftStatus weft_context_create_on(const WeftThreadPool* pool, const WeftArgument* options, size_t option_count,
                                  WeftContext** context) {
  return guarded([&] {
    auto& made = cleared(context, "context");
    made = new WeftContext{
        Context(to_context_options(array(options, option_count, "options")), required(pool, "pool").pool)};
  });
}

void weft_context_destroy(WeftContext* context) { delete context; }

const char* weft_context_backend(const WeftContext* context) {
  return context != nullptr ? context->context.backend().c_str() : nullptr;
}

const char* weft_context_device(const WeftContext* context) {
  return context != nullptr ? context->context.device().c_str() : nullptr;
}

int32_t weft_context_threads(const WeftContext* context) { return context != nullptr ? context->context.threads() : 0; }

WeftStatus weft_graph_compile(const WeftContext* context, const WeftModel* model, WeftGraph** graph) {
  return guarded([&] {
    auto& made = cleared(graph, "graph");
    const Context& owner = required(context, "context").context;
    made = new WeftGraph{owner, owner.compile(required(model, "model").model)};
  });
}

void weft_graph_destroy(WeftGraph* graph) { delete graph; }

WeftStatus weft_graph_prepare(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count) {
  return guarded([&] {
    const WeftGraph& compiled = required(graph, "graph");
    Graph::Shapes shapes;
    std::vector<NamedTensor> examples;
    for (const WeftTensor& input : array(inputs, input_count, "inputs")) {
      if (input.name == nullptr) fail(ErrorKind::invalid_argument, "an input's name is null");
      with_context([&] { return "input " + quote(input.name); },
                   [&] {
                     const OperandDescriptor descriptor = to_descriptor(input);
                     if (input.data == nullptr) return void(shapes[input.name] = descriptor.shape);
                     const std::span bytes(static_cast<std::byte*>(input.data), input.byte_length);
                     examples.push_back({input.name, compiled.context.wrap_tensor(descriptor, bytes)});
                   });
    }
    compiled.graph.prepare(shapes, examples);
  });
}

WeftStatus weft_graph_describe_outputs(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                                       WeftTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Graph& compiled = required(graph, "graph").graph;
    const std::vector<Port>& ports = compiled.outputs();
    if (array(outputs, output_count, "outputs").size() != ports.size()) {
      fail(ErrorKind::invalid_argument, "output_count is {}, but must be {}", output_count, ports.size());
    }
    describe_outputs(*graph, array(inputs, input_count, "inputs"), {outputs, output_count});
  });
}

WeftStatus weft_graph_run(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                          const WeftTensor* outputs, size_t output_count, const WeftStop* stop) {
  return guarded([&] {
    const WeftGraph& compiled = required(graph, "graph");
    const std::span read = array(inputs, input_count, "inputs");
    const std::span written = array(outputs, output_count, "outputs");
    until_stopped(stop != nullptr ? stop->source.get_token() : std::stop_token(), [&] {
      Dispatch dispatch = start_dispatch(compiled, read);
      for (const WeftTensor& output : written) {
        const auto [descriptor, bytes] = read_tensor(dispatch, "output", output);
        dispatch.add_output(output.name, descriptor, bytes);
      }
      dispatch.ready()->run();
    });
  });
}

WeftStatus weft_graph_select(const WeftGraph* graph, const WeftArgument* options, size_t option_count,
                             WeftGraph** selected) {
  return guarded([&] {
    auto& made = cleared(selected, "selected");
    const WeftGraph& whole = required(graph, "graph");
    Selection selection;
    for (const WeftArgument& argument : array(options, option_count, "options")) {
      const std::string name = name_of(argument);
      if (name != "outputs" && name != "optional_inputs")
        fail(ErrorKind::invalid_argument, "{} is not the list of text outputs or optional_inputs", quote(name));
      std::ranges::copy(to_texts(argument),
                        std::back_inserter(name == "outputs" ? selection.outputs : selection.optional_inputs));
    }
    made = new WeftGraph{whole.context, whole.graph.select(selection)};
  });
}

WeftStatus weft_graph_start_profiling(const WeftGraph* graph) {
  return guarded([&] { required(graph, "graph").graph.start_profiling(); });
}

WeftStatus weft_graph_stop_profiling(const WeftGraph* graph, void (*visit)(const WeftStepTime* step, void* user),
                                     void* user) {
  return guarded([&] {
    const Graph& compiled = required(graph, "graph").graph;
    if (visit == nullptr) refuse_null("visit");
    for (const auto& [kernel, node, within, seconds, operations] : compiled.stop_profiling()) {
      const WeftStepTime step{kernel.c_str(), node.c_str(), within.c_str(), seconds, operations};
      visit(&step, user);
    }
  });
}

WeftStatus weft_graph_trim(const WeftGraph* graph) {
  return guarded([&] { required(graph, "graph").graph.trim(); });
}

WeftStatus weft_graph_nodes_on_cpu(const WeftGraph* graph, void (*visit)(const char* name, void* user), void* user) {
  return guarded([&] {
    const Graph& compiled = required(graph, "graph").graph;
    if (visit == nullptr) fail(ErrorKind::invalid_argument, "visit is null");
    for (const std::string& name : compiled.nodes_on_cpu()) visit(name.c_str(), user);
  });
}

WeftStatus weft_stop_create(WeftStop** stop) {
  return guarded([&] {
    auto& made = cleared(stop, "stop");
    made = new WeftStop;
  });
}

void weft_stop_request(WeftStop* stop) {
  if (stop != nullptr) stop->source.request_stop();
}

void weft_stop_destroy(WeftStop* stop) { delete stop; }
