// weft.h's contexts and graphs.
#include <algorithm>
#include <set>
#include <utility>

#include "api/state.h"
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

// Errors from `body` name the tensor.
template <class Body>
auto about(const char* noun, const WeftTensor& tensor, const Body& body) {
  text(tensor.name, "a tensor's name");
  return with_context([&] { return format("{} {}", noun, quote(tensor.name)); }, body);
}

std::vector<NamedTensor> wrap(const Context& context, const char* noun, std::span<const WeftTensor> tensors) {
  std::vector<NamedTensor> wrapped;
  wrapped.reserve(tensors.size());
  for (const WeftTensor& tensor : tensors) {
    wrapped.push_back(about(noun, tensor, [&] {
      const std::span bytes = array(static_cast<std::byte*>(tensor.data), tensor.byte_length, "the data");
      return NamedTensor{tensor.name, context.wrap_tensor(to_descriptor(tensor), bytes)};
    }));
  }
  return wrapped;
}

std::vector<OperandDescriptor> outputs_for(const WeftGraph& graph, std::span<const WeftTensor> inputs) {
  const auto descriptor_of = [](const WeftTensor& input) {
    return about("input", input, [&] { return to_descriptor(input); });
  };
  const auto has_data = [&](const WeftTensor& input) {
    return input.data != nullptr || descriptor_of(input).element_count() == 0;
  };
  if (std::ranges::all_of(inputs, has_data))
    return graph.graph.output_descriptors(wrap(graph.context, "input", inputs));
  const auto session = Access::state(graph.graph)->executable->borrow();
  for (const WeftTensor& input : inputs) {
    const OperandDescriptor descriptor = descriptor_of(input);
    session->set_input(input.name, descriptor, nullptr);
  }
  try {
    return session->prepare(false);
  } catch (const runtime::NeedsData&) {
    fail(ErrorKind::invalid_argument, "the outputs' sizes depend on data, so every input must have its own");
  }
}

}  // namespace

WeftStatus weft_context_create(const WeftArgument* options, size_t option_count, WeftContext** context) {
  return guarded([&] {
    auto& made = cleared(context, "context");
    made = new WeftContext{Context(to_context_options(array(options, option_count, "options")))};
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

WeftStatus weft_graph_describe_outputs(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                                       WeftTensor* outputs, size_t output_count) {
  return guarded([&] {
    const Graph& compiled = required(graph, "graph").graph;
    const std::vector<Port>& ports = compiled.outputs();
    if (array(outputs, output_count, "outputs").size() != ports.size()) {
      fail(ErrorKind::invalid_argument, "output_count is {}, but must be {}", output_count, ports.size());
    }
    const std::vector<OperandDescriptor> descriptors = outputs_for(*graph, array(inputs, input_count, "inputs"));
    for (size_t index = 0; index < output_count; ++index) {
      outputs[index].name = ports[index].name.c_str();
      describe(descriptors[index], outputs[index]);
    }
  });
}

WeftStatus weft_graph_run(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                          const WeftTensor* outputs, size_t output_count, const WeftStop* stop) {
  return guarded([&] {
    const auto& [context, compiled] = required(graph, "graph");
    const std::vector<NamedTensor> read = wrap(context, "input", array(inputs, input_count, "inputs"));
    context.dispatch(compiled, read, wrap(context, "output", array(outputs, output_count, "outputs")),
                     stop != nullptr ? stop->source.get_token() : std::stop_token());
  });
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
