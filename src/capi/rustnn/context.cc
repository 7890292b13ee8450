// rustnn's contexts, tensors and dispatch.
#include <array>
#include <utility>

#include "base/error.h"
#include "capi/rustnn/boundary.h"
#include "capi/rustnn/handles.h"
#include "capi/rustnn/log.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

// In the order of RustnnBackend.
constexpr std::array backend_names{"Automatic", "Onnx", "Trtx", "Coreml", "Litert", "Cann"};

RustnnBackend backend_of(const RustnnBackendDevice& device) {
  check_enumerator(device.backend, RustnnBackend_Cann, "device_hint.backend");
  check_enumerator(device.device_type, RustnnDeviceType_Npu, "device_hint.device_type");
  const auto refuse = [&](const char* fault) {
    throw Refusal(RustnnStatus_InvalidArgument, format("device_hint: {} {}", backend_names[device.backend], fault));
  };
  if (device.backend == RustnnBackend_Automatic) refuse("names no backend; clear has_device_hint instead");
  if (device.backend == RustnnBackend_Trtx) {
    if (device.device_type != RustnnDeviceType_Gpu) refuse("runs only on a Gpu");
    if (!std::in_range<uint32_t>(device.device_index)) refuse("takes a device_index below 2^32");
  } else if (device.backend != RustnnBackend_Onnx && device.device_index != 0) {
    refuse("takes only the device_index 0");
  }
  return device.backend;
}

ContextOptions choose_backend(const RustnnContextOptions& options) {
  check_enumerator(options.power_preference, RustnnPowerPreference_LowPower, "power_preference");
  check_enumerator(options.backend_hint, RustnnBackend_Cann, "backend_hint");
  const RustnnBackend backend = options.has_device_hint ? backend_of(options.device_hint) : options.backend_hint;
  if (backend != RustnnBackend_Automatic) {
    fail(
        ErrorKind::unsupported,
        "{} asks for {}, but this librustnn is weft, which has no such backend; without a hint, weft's own engine runs",
        options.has_device_hint ? "device_hint" : "backend_hint", backend_names[backend]);
  }
  return {};
}

std::vector<NamedTensor> named_tensors(const RustnnNamedTensor* first, uintptr_t length, std::string_view parameter) {
  std::vector<NamedTensor> tensors;
  std::vector<std::string_view> names;
  for (const auto& [name, tensor] : array(first, length, parameter)) {
    tensors.push_back({names.emplace_back(utf8_text(name, "name")), required(tensor, "tensor").tensor});
  }
  check_distinct(names, parameter);
  return tensors;
}

bool is_unused(const RustnnGraph& graph, const NamedTensor& input) {
  const auto declared = graph.unused_inputs.find(input.name);
  if (declared == graph.unused_inputs.end()) return false;
  if (input.tensor.descriptor() != declared->second) {
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}", quote(input.name),
         input.tensor.descriptor(), declared->second);
  }
  return true;
}

}  // namespace

RustnnContextOptions rustnn_context_options_default() {
  RustnnContextOptions options{};
  options.accelerated = true;
  options.rustnn_options.trtx = {
      .engine_caching = true, .runtime_cache = true, .fail_on_cache_miss = false, .cuda_graphs = true};
  return options;
}

RustnnStatus rustnn_context_create(const RustnnContextOptions* options, RustnnContext** output) {
  return guarded([&] {
    auto& result = cleared(output);
    const Context context(choose_backend(options != nullptr ? *options : rustnn_context_options_default()));
    log(Level::info, "using weft's {} backend on {} threads", context.backend(), context.threads());
    result = new RustnnContext{context};
  });
}

RustnnStatus rustnn_context_create_tensor(RustnnContext* context, const RustnnTensorDescriptor* descriptor,
                                          RustnnTensor** output) {
  return guarded([&] {
    const Context& owner = required(context, "context").context;
    const auto& [operand, usage] = required(descriptor, "descriptor");
    auto& result = cleared(output);
    result = new RustnnTensor{owner.create_tensor(operand.checked(), usage)};
  });
}

RustnnStatus rustnn_context_write_tensor(RustnnContext* context, const RustnnTensor* tensor, const void* data,
                                         uintptr_t data_len) {
  return guarded([&] {
    const Context& owner = required(context, "context").context;
    const Tensor& target = required(tensor, "tensor").tensor;
    const std::span bytes = array(static_cast<const std::byte*>(data), data_len, "data");
    if (!target.writable()) fail(ErrorKind::invalid_argument, "the tensor's descriptor is not writable");
    log(Level::debug, "write {}", target.descriptor());
    owner.write_tensor(target, bytes);
  });
}

RustnnStatus rustnn_context_read_tensor(RustnnContext* context, const RustnnTensor* tensor, void* data,
                                        uintptr_t data_len) {
  return guarded([&] {
    const Context& owner = required(context, "context").context;
    const Tensor& source = required(tensor, "tensor").tensor;
    const std::span bytes = array(static_cast<std::byte*>(data), data_len, "data");
    if (!source.readable()) fail(ErrorKind::invalid_argument, "the tensor's descriptor is not readable");
    log(Level::debug, "read {}", source.descriptor());
    owner.read_tensor(source, bytes);
  });
}

RustnnStatus rustnn_context_dispatch(RustnnContext* context, RustnnGraph* graph, const RustnnNamedTensor* inputs,
                                     uintptr_t inputs_len, const RustnnNamedTensor* outputs, uintptr_t outputs_len) {
  return guarded([&] {
    const Context& owner = required(context, "context").context;
    const RustnnGraph& built = required(graph, "graph");
    std::vector<NamedTensor> read = named_tensors(inputs, inputs_len, "inputs");
    const std::vector<NamedTensor> written = named_tensors(outputs, outputs_len, "outputs");
    std::erase_if(read, [&](const NamedTensor& input) { return is_unused(built, input); });
    log(Level::debug, "dispatch {} inputs to {} outputs", inputs_len, outputs_len);
    owner.dispatch(built.graph, read, written);
  });
}

void rustnn_context_destroy(RustnnContext* context) { delete context; }
void rustnn_tensor_destroy(RustnnTensor* tensor) { delete tensor; }
