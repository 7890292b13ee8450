#include "backends/onnxruntime/session.h"

#include "backends/onnxruntime/devices.h"
#include "base/error.h"
#include "base/vectors.h"
#include "formats/onnx/schema.h"
#include "ir/graph.h"

namespace weft::onnxruntime {
namespace {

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
            {{"ep.context_enable", "1"}, {"ep.context_embed_mode", "1"}, {"ep.context_file_path", path}});
      });
}

}  // namespace

Owned wrap(const Api& api, const OperandDescriptor& descriptor, const void* data) {
  return api.create("take a tensor", api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, api.host_memory,
                    const_cast<void*>(data), descriptor.byte_length(), descriptor.shape.data(), descriptor.shape.size(),
                    static_cast<int>(onnx::type_code(descriptor.data_type)));
}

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

}  // namespace weft::onnxruntime
