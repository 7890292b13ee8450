#include "backends/onnxruntime/backend.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "backends/onnxruntime/provider.h"
#include "backends/vendor/backend.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/vectors.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/writer.h"
#include "ir/graph.h"
#include "ir/rewrite.h"
#include "passes/sensitivity.h"

namespace weft::onnxruntime {
namespace {

// A tensor of the runtime's over the caller's memory.
Owned wrap(const Api& api, const OperandDescriptor& descriptor, const void* data) {
  return api.create("take a tensor", api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, api.host_memory,
                    const_cast<void*>(data), descriptor.byte_length(), descriptor.shape.data(), descriptor.shape.size(),
                    static_cast<int>(onnx::type_code(descriptor.data_type)));
}

// The runtime copies these as it loads the model.
std::vector<Owned> add_weights(const Api& api, Handle options, std::span<const onnx::ExternalTensor> weights) {
  std::vector<Owned> values;
  for (const auto& [name, offset, data] : weights) {
    const char* text = name.c_str();
    Handle value = values.emplace_back(wrap(api, data.descriptor(), data.bytes().data())).get();
    api.check(api.AddExternalInitializers(options, &text, &value, 1), "take the weights");
  }
  return values;
}

Owned create_session(const Api& api, const Provider& provider, int threads, std::string_view model,
                     std::span<const onnx::ExternalTensor> weights, Settings configuration) {
  const Owned options = api.create("make options", api.ReleaseSessionOptions, api.CreateSessionOptions);
  api.check(api.SetIntraOpNumThreads(options.get(), threads), "set its threads");
  if (provider.append) configuration.emplace_back("session.record_ep_graph_assignment_info", "1");
  for (const auto& [key, value] : joined(std::move(configuration), provider.configuration)) {
    api.check(api.AddSessionConfigEntry(options.get(), key, value.c_str()), "set an option");
  }
  if (provider.append) provider.append(options.get());
  const std::vector<Owned> values = add_weights(api, options.get(), weights);
  return api.create("load the graph", api.ReleaseSession, api.CreateSessionFromArray, api.environment, model.data(),
                    model.size(), options.get());
}

Owned open_on_cpu(const Api& api, const Provider& provider, int threads, const onnx::Encoded& model) {
  // Without VNNI, its fastest int8 matmuls would saturate.
  Settings configuration{{"session.x64quantprecision", "1"}};
  try {
    return create_session(api, provider, threads, model.model, model.external, configuration);
  } catch (const Error& error) {
    // It turns int8 into uint8, which is faster, but then refuses the nodes that it has itself put around a transpose.
    if (std::string_view(error.what()).find("output_dtype INT8") == std::string_view::npos) throw;
  }
  configuration.emplace_back("session.qdqisint8allowed", "1");
  return create_session(api, provider, threads, model.model, model.external, configuration);
}

Owned open_session(const Api& api, const Provider& provider, int threads, const onnx::Encoded& model) {
  if (!provider.append) return open_on_cpu(api, provider, threads, model);
  if (!provider.engines) return create_session(api, provider, threads, model.model, model.external, {});
  return provider.engines->open(
      model, [&](std::string_view compiled) { return create_session(api, provider, threads, compiled, {}, {}); },
      [&](const std::filesystem::path& path) {
        return create_session(
            api, provider, threads, model.model, model.external,
            {{"ep.context_enable", "1"}, {"ep.context_embed_mode", "1"}, {"ep.context_file_path", utf8_of(path)}});
      });
}

// A model that ONNX Runtime has loaded. Any number of threads may run it at once.
class Session {
 public:
  Session(const Api& api, const Provider& provider, int threads, const onnx::Encoded& model);

  // The nodes that the provider declined, as `Where "mask"`.
  std::vector<std::string> nodes_on_cpu() const;

  void run(std::span<const char* const> input_names, std::span<const Handle> inputs,
           std::span<const char* const> output_names, std::span<Handle> outputs) const;

 private:
  const Api& api_;
  bool has_device_;
  Owned session_;
};

Session::Session(const Api& api, const Provider& provider, int threads, const onnx::Encoded& model)
    : api_(api), has_device_(provider.append), session_(open_session(api, provider, threads, model)) {}

std::vector<std::string> Session::nodes_on_cpu() const {
  if (!has_device_) return {};
  const char* action = "say where its nodes run";
  const auto text = [&](auto get, Handle object) {
    const char* given = nullptr;
    api_.check(get(object, &given), action);
    return std::string_view(given);
  };
  const auto list = [&](auto get, Handle object) {
    const Handle* first = nullptr;
    size_t count = 0;
    api_.check(get(object, &first, &count), action);
    return std::span(first, count);
  };
  std::vector<std::string> nodes;
  for (Handle part : list(api_.Session_GetEpGraphAssignmentInfo, session_.get())) {
    if (text(api_.EpAssignedSubgraph_GetEpName, part) != "CPUExecutionProvider") continue;
    for (Handle node : list(api_.EpAssignedSubgraph_GetNodes, part)) {
      nodes.push_back(
          ir::describe_call(text(api_.EpAssignedNode_GetOperatorType, node), text(api_.EpAssignedNode_GetName, node)));
    }
  }
  return nodes;
}

void Session::run(std::span<const char* const> input_names, std::span<const Handle> inputs,
                  std::span<const char* const> output_names, std::span<Handle> outputs) const {
  api_.check(api_.Run(session_.get(), nullptr, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                      outputs.size(), outputs.data()),
             "run the graph");
}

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
