#include "backends/litert/compiled_model.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/format.h"

namespace weft::litert {
namespace {

constexpr size_t only_signature = 0;
constexpr int to_read = 0;
constexpr int to_write = 1;

// Each part of LiteRT takes its settings as TOML.
void add_settings(const Api& api, Handle options, const char* part, const std::string& settings) {
  Handle added = nullptr;
  check(api.CreateOpaqueOptions(part, strdup(settings.c_str()), std::free, &added), "make options");
  check(api.AddOpaqueOptions(options, added), "make options");
}

Owned make_options(const Api& api, const Target& target) {
  Owned options = create("make options", api.DestroyOptions, api.CreateOptions);
  check(api.SetOptionsHardwareAccelerators(options.get(), target.hardware), "choose the device");
  add_settings(api, options.get(), "xnnpack", format("num_threads = {}\n", target.threads));
  // Messages are kept for the caller, and a GPU computes in float32.
  add_settings(api, options.get(), "runtime_options_string", "error_reporter_mode = 2\n");
  if ((target.hardware & Hardware::gpu) != 0) add_settings(api, options.get(), "gpu_options", "precision = 2\n");
  return options;
}

}  // namespace

CompiledModel::CompiledModel(const Api& api, const Target& target, std::span<const std::byte> file, size_t inputs,
                             size_t outputs)
    : api_(api),
      model_(create("read the graph", api.DestroyModel, api.CreateModelFromBuffer, target.environment, file.data(),
                    file.size())),
      options_(make_options(api, target)),
      compiled_(create("compile the graph", api.DestroyCompiledModel, api.CreateCompiledModel, target.environment,
                       model_.get(), options_.get())) {
  for (size_t index = 0; index < inputs; ++index) {
    inputs_.push_back(buffers_.emplace_back(make_buffer(target.environment, index, true)).get());
  }
  for (size_t index = 0; index < outputs; ++index) {
    outputs_.push_back(buffers_.emplace_back(make_buffer(target.environment, index, false)).get());
  }
}

// The caller's own memory would not do: kernels want 64-byte alignment, and read past a tensor's end.
Owned CompiledModel::make_buffer(Handle environment, size_t index, bool is_input) const {
  const char* action = "make a buffer";
  const auto get_tensor = is_input ? api_.GetSignatureInputTensorByIndex : api_.GetSignatureOutputTensorByIndex;
  const auto get_needs =
      is_input ? api_.GetCompiledModelInputBufferRequirements : api_.GetCompiledModelOutputBufferRequirements;
  Handle signature = nullptr;
  Handle tensor = nullptr;
  Handle needs = nullptr;
  TensorType type{};
  check(api_.GetModelSignature(model_.get(), only_signature, &signature), action);
  check(get_tensor(signature, index, &tensor), action);
  check(api_.GetRankedTensorType(tensor, &type), action);
  check(get_needs(compiled_.get(), only_signature, index, &needs), action);
  return create(action, api_.DestroyTensorBuffer, api_.CreateManagedTensorBufferFromRequirements, environment, &type,
                needs);
}

bool CompiledModel::avoids_cpu() const {
  bool avoids = false;
  check(api_.CompiledModelIsNonCpuFullyAccelerated(compiled_.get(), &avoids), "say where its nodes run");
  return avoids;
}

void CompiledModel::write(size_t input, std::span<const std::byte> bytes) {
  void* data = nullptr;
  check(api_.LockTensorBuffer(inputs_[input], &data, to_write), "take an input");
  std::memcpy(data, bytes.data(), bytes.size());
  check(api_.UnlockTensorBuffer(inputs_[input]), "take an input");
}

void CompiledModel::run() {
  const Status status = api_.RunCompiledModel(compiled_.get(), only_signature, inputs_.size(), inputs_.data(),
                                              outputs_.size(), outputs_.data());
  if (status != 0) check(status, "run the graph", take_messages());
}

void CompiledModel::read(size_t output, std::span<std::byte> bytes) {
  void* data = nullptr;
  check(api_.LockTensorBuffer(outputs_[output], &data, to_read), "give an output");
  std::memcpy(bytes.data(), data, bytes.size());
  check(api_.UnlockTensorBuffer(outputs_[output]), "give an output");
}

std::string CompiledModel::take_messages() {
  char* given = nullptr;
  api_.CompiledModelGetErrorMessages(compiled_.get(), &given);
  const Owned owned(given, std::free);
  api_.CompiledModelClearErrors(compiled_.get());
  std::string messages = given != nullptr ? given : "";
  std::ranges::replace(messages, '\n', ' ');
  return messages.substr(0, messages.find_last_not_of(' ') + 1);
}

}  // namespace weft::litert
