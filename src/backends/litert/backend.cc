#include "backends/litert/backend.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backends/litert/api.h"
#include "backends/vendor/backend.h"
#include "base/error.h"
#include "base/format.h"
#include "base/memory.h"
#include "base/paths.h"
#include "formats/tflite/writer.h"

namespace weft::litert {
namespace {

struct Target {
  Handle environment = nullptr;
  int hardware = Hardware::cpu;
  int threads = 1;
};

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

// A .tflite model that LiteRT has compiled, with a buffer for each input and output. For one thread at a time.
class CompiledModel {
 public:
  // The API, the environment and `file` must outlive it.
  CompiledModel(const Api& api, const Target& target, std::span<const std::byte> file, size_t inputs, size_t outputs);

  bool avoids_cpu() const;

  void write(size_t input, std::span<const std::byte> bytes);
  void run();
  void read(size_t output, std::span<std::byte> bytes);

 private:
  Owned make_buffer(Handle environment, size_t index, bool is_input) const;
  std::string take_messages();

  const Api& api_;
  Owned model_;
  Owned options_;
  Owned compiled_;
  std::vector<Owned> buffers_;
  std::vector<Handle> inputs_;
  std::vector<Handle> outputs_;
};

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

namespace fs = std::filesystem;

constexpr int64_t log_nothing = 4;

Hardware hardware_for(DeviceType type) {
  return type == DeviceType::gpu ? Hardware::gpu : (type == DeviceType::npu ? Hardware::npu : Hardware::cpu);
}

// An NPU needs two libraries of its maker's. LiteRT's package has a folder for each maker, and an application puts
// them beside LiteRT.
std::pair<std::string, std::string> npu_folders(const fs::path& folder) {
  std::error_code absent;
  for (const fs::path& maker : fs::directory_iterator(folder / "vendors", absent)) {
    if (fs::exists(maker / "dispatch", absent)) return {utf8_of(maker / "compiler"), utf8_of(maker / "dispatch")};
  }
  return {utf8_of(folder), utf8_of(folder)};
}

Owned make_environment(const Api& api, Hardware hardware) {
  // Under this name, which is that on Linux, its GPU code runs on Vulkan.
  std::error_code absent;
  if (hardware == Hardware::gpu && fs::exists(api.folder / "libLiteRtWebGpuAccelerator.so", absent)) check_vulkan_gpu();
  using enum EnvironmentOption::Tag;
  const std::string folder = utf8_of(api.folder);
  std::vector<EnvironmentOption> options{{least_logged, log_nothing},
                                         {accelerators, int64_t{hardware | Hardware::cpu}},
                                         {accelerator_folder, folder.c_str()}};
  const auto [compiler, dispatch] = npu_folders(api.folder);
  if (hardware == Hardware::npu)
    options.insert(options.end(), {{compiler_folder, compiler.c_str()}, {dispatch_folder, dispatch.c_str()}});
  return create("start", api.DestroyEnvironment, api.CreateEnvironment, static_cast<int>(options.size()),
                options.data());
}

class LiteRtProgram final : public Program {
 public:
  LiteRtProgram(const Api& api, const Target& target, const vendor::Handover& handover)
      : file_(tflite::encode(*handover.graph, handover.interface)),
        model_(api, target, file_, handover.inputs.size(), handover.outputs.size()),
        inputs_(extents_of(handover.inputs)),
        outputs_(extents_of(handover.outputs)),
        falls_back_(target.hardware != Hardware::cpu && !model_.avoids_cpu()) {
    // LiteRT checks its nodes only when it first runs them.
    for (size_t index = 0; const Extent& input : inputs_) model_.write(index++, Memory(input.bytes).bytes());
    model_.run();
  }

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<Caller>(*this); }

  std::vector<std::string> nodes_on_cpu() const override {
    if (!falls_back_) return {};
    return {"some nodes, which LiteRT does not name"};
  }

 private:
  struct Extent {
    size_t position;
    size_t bytes;
  };

  // Callers take turns, since a second compiled model would pack all the weights again.
  struct Caller final : vendor::VendorInstance {
    explicit Caller(const LiteRtProgram& shared) : program(shared) {}
    void bind(const ir::Sizes&) override {}
    void run(const Arguments& arguments) override { program.run(arguments); }

    const LiteRtProgram& program;
  };

  static std::vector<Extent> extents_of(const std::vector<vendor::Edge>& edges) {
    std::vector<Extent> extents;
    for (const auto& [position, type] : edges) {
      extents.push_back({position, product(type.shape).force() * element_size(type.element)});
    }
    return extents;
  }

  void run(const Arguments& arguments) const {
    const std::scoped_lock lock(mutex_);
    for (size_t index = 0; const auto [position, bytes] : inputs_) {
      model_.write(index++, {static_cast<const std::byte*>(arguments.inputs[position]), bytes});
    }
    model_.run();
    for (size_t index = 0; const auto [position, bytes] : outputs_) {
      model_.read(index++, {static_cast<std::byte*>(arguments.outputs[position]), bytes});
    }
  }

  std::vector<std::byte> file_;
  mutable std::mutex mutex_;
  mutable CompiledModel model_;
  std::vector<Extent> inputs_;
  std::vector<Extent> outputs_;
  bool falls_back_;
};

class LiteRtBackend final : public vendor::VendorBackend {
 public:
  LiteRtBackend(const ContextOptions& options, Hardware hardware)
      : VendorBackend(options, std::string(to_string(hardware == Hardware::cpu ? DeviceType::cpu : options.device))),
        api_(open_api(vendor::text_option(options, "library"))),
        environment_(make_environment(api_, hardware)),
        target_{environment_.get(), hardware, options.threads} {
    if (hardware == Hardware::cpu) return;
    with_context([&] { return format("there is no {} that it can use", device()); },
                 [&] {
                   if (!probe()) fail(ErrorKind::unsupported, "LiteRT gives even an addition to the CPU");
                 });
    // The CPU takes what the device declines. It is added after the probe, which it would otherwise pass for an absent
    // device.
    target_.hardware |= Hardware::cpu;
  }

  bool takes_dynamic_shapes() const override { return false; }

  void restrict_limits(SupportLimits& limits) const override {
    limits.preferred_input_layout = InputLayout::nhwc;
    vendor::limit_ranks(limits, tflite::delegated_rank);
    vendor::remove_types(limits, {uint64});
    // It divides no integer wider than int32, and has no float64 in which to round to one.
    vendor::remove_types(limits, "div", {uint32, int64});
    vendor::remove_types(limits, "pow", {uint32, int64});
    vendor::remove_types(limits, "quantizeLinear", {int32, uint32});
  }

 private:
  std::unique_ptr<Program> load(vendor::Handover handover) override {
    return std::make_unique<LiteRtProgram>(api_, target_, handover);
  }

  Api api_;
  Owned environment_;
  Target target_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const ContextOptions& options) {
  return std::make_unique<LiteRtBackend>(options, hardware_for(options.device));
}

}  // namespace weft::litert
