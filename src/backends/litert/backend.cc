#include "backends/litert/backend.h"

#include <mutex>

#include "backends/litert/compiled_model.h"
#include "backends/litert/vulkan.h"
#include "backends/vendor/backend.h"
#include "base/error.h"
#include "base/memory.h"
#include "formats/tflite/writer.h"

namespace weft::litert {
namespace {

namespace fs = std::filesystem;

constexpr int64_t log_nothing = 4;

Hardware hardware_for(DeviceType type) {
  return type == DeviceType::gpu ? Hardware::gpu : (type == DeviceType::npu ? Hardware::npu : Hardware::cpu);
}

// An NPU needs two libraries of its maker's. LiteRT's package has a folder for each maker, and an application puts
// them beside LiteRT.
std::pair<fs::path, fs::path> npu_folders(const fs::path& folder) {
  std::error_code absent;
  for (const fs::path& maker : fs::directory_iterator(folder / "vendors", absent)) {
    if (fs::exists(maker / "dispatch", absent)) return {maker / "compiler", maker / "dispatch"};
  }
  return {folder, folder};
}

Owned make_environment(const Api& api, Hardware hardware) {
  // On Linux its GPU code runs on Vulkan.
  std::error_code absent;
  if (hardware == Hardware::gpu && fs::exists(api.folder / "libLiteRtWebGpuAccelerator.so", absent)) check_vulkan_gpu();
  using enum EnvironmentOption::Tag;
  std::vector<EnvironmentOption> options{{least_logged, log_nothing},
                                         {accelerators, int64_t{hardware | Hardware::cpu}},
                                         {accelerator_folder, api.folder.c_str()}};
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
