// weft.h's contexts and graphs.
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
    const auto session = Access::state(compiled)->executable->borrow();
    for (const WeftTensor& input : array(inputs, input_count, "inputs")) {
      const OperandDescriptor descriptor = about("input", input, [&] { return to_descriptor(input); });
      session->set_input(input.name, descriptor, nullptr);
    }
    const std::vector<OperandDescriptor>& descriptors = session->prepare();
    for (size_t index = 0; index < output_count; ++index) {
      outputs[index].name = ports[index].name.c_str();
      describe(descriptors[index], outputs[index]);
    }
  });
}

WeftStatus weft_graph_run(const WeftGraph* graph, const WeftTensor* inputs, size_t input_count,
                          const WeftTensor* outputs, size_t output_count) {
  return guarded([&] {
    const auto& [context, compiled] = required(graph, "graph");
    const std::vector<NamedTensor> read = wrap(context, "input", array(inputs, input_count, "inputs"));
    context.dispatch(compiled, read, wrap(context, "output", array(outputs, output_count, "outputs")));
  });
}
