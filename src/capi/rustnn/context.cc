// rustnn's contexts, descriptors, tensors and dispatch.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "api/dispatch.h"
#include "base/error.h"
#include "capi/rustnn/boundary.h"
#include "capi/rustnn/handles.h"

using namespace weft;
using namespace weft::rustnn;

namespace {

// In the order of RustnnBackend.
constexpr std::array backend_names{"Automatic", "Onnx", "Trtx", "Coreml", "Litert", "Cann"};
constexpr std::array weft_names{"", "onnxruntime", "tensorrt", "coreml", "litert", "cann"};
// In the order of RustnnDeviceType.
constexpr std::array device_types{DeviceType::cpu, DeviceType::gpu, DeviceType::npu};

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

ContextOptions choose_backend(const RustnnContextOptions& given) {
  check_enumerator(given.power_preference, RustnnPowerPreference_LowPower, "power_preference");
  check_enumerator(given.backend_hint, RustnnBackend_Cann, "backend_hint");
  const RustnnBackend backend = given.has_device_hint ? backend_of(given.device_hint) : given.backend_hint;
  ContextOptions options{.backend = weft_names[backend], .accelerated = given.accelerated};
  if (given.has_device_hint) {
    options.device = device_types[given.device_hint.device_type];
    options.device_index = std::min<uintptr_t>(given.device_hint.device_index, std::numeric_limits<int>::max());
  }
  // By default rustnn gives a vendor's runtime its fastest device.
  if (given.power_preference == RustnnPowerPreference_LowPower) {
    options.power_preference = PowerPreference::low_power;
  } else if (given.power_preference == RustnnPowerPreference_HighPerformance || backend != RustnnBackend_Automatic) {
    options.power_preference = PowerPreference::high_performance;
  }
  if (given.has_rustnn_options && (backend == RustnnBackend_Trtx || backend == RustnnBackend_Automatic)) {
    const RustnnTrtxOptions& trtx = given.rustnn_options.trtx;
    options.backend_options = {{"engine_caching", format("{}", trtx.engine_caching)},
                               {"runtime_cache", format("{}", trtx.runtime_cache)},
                               {"fail_on_cache_miss", format("{}", trtx.fail_on_cache_miss)},
                               {"cuda_graphs", format("{}", trtx.cuda_graphs)}};
  }
  return options;
}

std::span<const RustnnNamedTensor> named_tensors(Dispatch& dispatch, const RustnnNamedTensor* first, uintptr_t length,
                                                 std::string_view parameter) {
  const std::span tensors = array(first, length, parameter);
  auto& names = dispatch.workspace().as<std::vector<std::string_view>>();
  names.clear();
  for (const auto& [name, tensor] : tensors) {
    names.push_back(utf8_text(name, "name"));
    required(tensor, "tensor");
  }
  check_distinct(names, parameter);
  return tensors;
}

bool is_unused(const RustnnGraph& graph, std::string_view name, const Tensor& input) {
  const auto declared = graph.unused_inputs.find(name);
  if (declared == graph.unused_inputs.end()) return false;
  if (input.descriptor() != declared->second) {
    fail(ErrorKind::invalid_argument, "input {} is {}, but the model expects {}", quote(name), input.descriptor(),
         declared->second);
  }
  return true;
}

RustnnOperandDescriptor describe(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len) {
  const DataType type = to_data_type(data_type);
  const std::span sizes = array(shape, shape_len, "shape");
  return {type, {sizes.begin(), sizes.end()}};
}

}  // namespace

OperandDescriptor RustnnOperandDescriptor::checked() const {
  for (const uint64_t size : shape) {
    if (!std::in_range<int64_t>(size)) fail(ErrorKind::invalid_argument, "{}{} is too large", data_type, shape);
  }
  return {data_type, {shape.begin(), shape.end()}};
}

RustnnStatus rustnn_operand_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                              RustnnOperandDescriptor** output) {
  return guarded([&] {
    auto& result = cleared(output);
    result = new RustnnOperandDescriptor(describe(data_type, shape, shape_len));
  });
}

RustnnStatus rustnn_tensor_descriptor_create(RustnnDataType data_type, const uint64_t* shape, uintptr_t shape_len,
                                             bool readable, bool writable, RustnnTensorDescriptor** output) {
  return guarded([&] {
    auto& result = cleared(output);
    result = new RustnnTensorDescriptor{describe(data_type, shape, shape_len), {readable, writable}};
  });
}

void rustnn_operand_descriptor_destroy(RustnnOperandDescriptor* descriptor) { delete descriptor; }
void rustnn_tensor_descriptor_destroy(RustnnTensorDescriptor* descriptor) { delete descriptor; }

RustnnContextOptions rustnn_context_options_default() {
  RustnnContextOptions options{};
  options.accelerated = true;
  options.rustnn_options.trtx = {
      .engine_caching = false, .runtime_cache = true, .fail_on_cache_miss = false, .cuda_graphs = true};
  return options;
}

RustnnStatus rustnn_context_create(const RustnnContextOptions* options, RustnnContext** output) {
  return guarded([&] {
    auto& result = cleared(output);
    const Context context(choose_backend(options != nullptr ? *options : rustnn_context_options_default()));
    log(Level::info, "using weft's {} backend on {}, with {} threads", context.backend(), context.device(),
        context.threads());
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
    Dispatch dispatch(*Access::state(owner), built.graph);
    const std::span read = named_tensors(dispatch, inputs, inputs_len, "inputs");
    const std::span written = named_tensors(dispatch, outputs, outputs_len, "outputs");
    log(Level::debug, "dispatch {} inputs to {} outputs", inputs_len, outputs_len);
    for (const auto& [name, input] : read) {
      if (!is_unused(built, name, input->tensor)) dispatch.add_input(name, input->tensor);
    }
    for (const auto& [name, output] : written) dispatch.add_output(name, output->tensor);
    dispatch.ready()->run();
  });
}

void rustnn_context_destroy(RustnnContext* context) { delete context; }
void rustnn_tensor_destroy(RustnnTensor* tensor) { delete tensor; }
