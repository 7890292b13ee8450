#include "backends/onnxruntime/backend.h"

#include <algorithm>

#include "backends/onnxruntime/session.h"
#include "backends/vendor/backend.h"
#include "ir/rewrite.h"
#include "passes/sensitivity.h"

namespace weft::onnxruntime {
namespace {

struct LoadedModel {
  const Api& api;
  Session session;
  std::vector<vendor::Edge> inputs;
  std::vector<vendor::Edge> outputs;
  exporter::Interface interface;
  std::vector<onnx::GivenSize> sizes;  // Further inputs.
};

// A run's inputs or outputs. Each is wrapped again only when its memory or its shape changes.
class Side {
 public:
  explicit Side(const Api& api) : api_(api) {}

  void add(const std::string& name) {
    names.push_back(name.c_str());
    values.emplace_back();
    tensors_.emplace_back();
  }

  void describe(size_t index, OperandDescriptor descriptor) { tensors_[index] = {std::move(descriptor)}; }

  void point(size_t index, const void* data) {
    Tensor& tensor = tensors_[index];
    if (tensor.value && tensor.data == data) return;
    tensor.value = wrap(api_, tensor.descriptor, data);
    tensor.data = data;
    values[index] = tensor.value.get();
  }

  std::vector<const char*> names;
  std::vector<Handle> values;

 private:
  struct Tensor {
    OperandDescriptor descriptor{};
    const void* data = nullptr;
    Owned value{nullptr, nullptr};
  };

  const Api& api_;
  std::vector<Tensor> tensors_;
};

class OrtInstance final : public vendor::VendorInstance {
 public:
  explicit OrtInstance(const LoadedModel& model)
      : model_(model), inputs_(model.api), outputs_(model.api), sizes_(model.sizes.size()) {
    for (const Port& port : model.interface.inputs) inputs_.add(port.name);
    for (const std::string& name : model.interface.outputs) outputs_.add(name);
    for (size_t index = 0; index < sizes_.size(); ++index) {
      inputs_.add(model.sizes[index].name);
      inputs_.describe(model.inputs.size() + index, {int64, {1}});
      inputs_.point(model.inputs.size() + index, &sizes_[index]);
    }
  }

  void bind(const ir::Sizes& sizes) override {
    const auto describe = [&](Side& side, const std::vector<vendor::Edge>& edges) {
      for (size_t index = 0; index < edges.size(); ++index) {
        side.describe(index, {edges[index].type.element, sizes(edges[index].type.shape)});
      }
    };
    describe(inputs_, model_.inputs);
    describe(outputs_, model_.outputs);
    for (size_t index = 0; index < sizes_.size(); ++index) sizes_[index] = sizes(model_.sizes[index].size);
  }

  void run(const Arguments& arguments) override {
    const auto point = [](Side& side, const std::vector<vendor::Edge>& edges, auto data) {
      for (size_t index = 0; index < edges.size(); ++index) side.point(index, data[edges[index].position]);
    };
    point(inputs_, model_.inputs, arguments.inputs);
    point(outputs_, model_.outputs, arguments.outputs);
    model_.session.run(inputs_.names, inputs_.values, outputs_.names, outputs_.values);
  }

 private:
  const LoadedModel& model_;
  Side inputs_;
  Side outputs_;
  std::vector<int64_t> sizes_;
};

class OrtProgram final : public Program {
 public:
  explicit OrtProgram(LoadedModel model) : model_(std::move(model)) {}

  std::unique_ptr<Instance> instantiate() const override { return std::make_unique<OrtInstance>(model_); }
  std::vector<std::string> nodes_on_cpu() const override { return model_.session.nodes_on_cpu(); }

 private:
  LoadedModel model_;
};

// These move a scale or a shift into a matmul or a convolution, which changes a rounding.
constexpr const char* disabled_optimizers = "optimization.disable_specified_optimizers";
constexpr const char* scale_fusions =
    "MatMulScaleFusion;DivMulFusion;ConvMulFusion;ConvAddFusion;ConvBNFusion;MatMul_BatchNormalization_Fusion";

bool has_discontinuity(ir::Graph& graph) {
  passes::mark_sensitivity(graph);
  return std::ranges::any_of(graph.schedule(),
                             [](const ir::Node* node) { return node->sensitivity >= ir::Sensitivity::behind_sums; });
}

class OrtBackend final : public vendor::VendorBackend {
 public:
  OrtBackend(const ContextOptions& options, const Api& api, const Provider& provider)
      : VendorBackend(options, provider.device), api_(api), provider_(provider), threads_(options.threads) {}

  bool takes_dynamic_shapes() const override { return provider_.takes_dynamic_shapes; }
  void restrict_limits(SupportLimits& limits) const override {
    if (provider_.restrict_limits != nullptr) provider_.restrict_limits(limits);
  }

 private:
  std::unique_ptr<Program> load(vendor::Handover handover) override {
    Provider provider = provider_;
    if (has_discontinuity(*handover.graph)) provider.configuration.emplace_back(disabled_optimizers, scale_fusions);
    if (provider_.takes != nullptr) ir::lower(*handover.graph, provider_.takes);
    onnx::EncodingOptions encoding{.is_given_sizes = true};
    // Weights that are passed by themselves are copied less often, but a provider's compiler may want one whole model.
    if (!provider_.append) encoding.inline_limit = 0;
    onnx::Encoded model = onnx::encode(*handover.graph, handover.interface, encoding);
    return std::make_unique<OrtProgram>(LoadedModel{api_, Session(api_, provider, threads_, model),
                                                    std::move(handover.inputs), std::move(handover.outputs),
                                                    std::move(handover.interface), std::move(model.sizes)});
  }

  const Api& api_;
  Provider provider_;
  int threads_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const ContextOptions& options, ChooseProvider choose) {
  const Api& api = open_api(vendor::text_option(options, "library"));
  const Provider provider = choose(api, options);
  auto backend = std::make_unique<OrtBackend>(options, api, provider);
  if (provider.needs_probe) backend->probe();
  return backend;
}

}  // namespace weft::onnxruntime
