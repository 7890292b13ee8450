#include "capi/onnxruntime/session.h"

#include <algorithm>
#include <chrono>

#include "api/loading.h"
#include "capi/onnxruntime/boundary.h"
#include "capi/onnxruntime/values.h"
#include "weft/onnx.h"

namespace weft::ort {
namespace {

Context make_context(const Environment& environment, const SessionOptions& options) {
  if (options.has_own_threads) return Context(options.context);
  if (!*environment.shared_threads)
    fail(ErrorKind::invalid_argument, "the session has no threads of its own, and its environment has no global ones");
  ContextOptions settled = options.context;
  settled.threads = 0;
  return {settled, *environment.shared_threads};
}

Session* from_file(const Environment& environment, const std::filesystem::path& path, const SessionOptions* options) {
  return new Session(environment, options != nullptr ? *options : SessionOptions(), [&] { return onnx::load(path); });
}

Session* from_bytes(const Environment& environment, const void* data, size_t length, const SessionOptions* options) {
  return new Session(environment, options != nullptr ? *options : SessionOptions(),
                     [&] { return onnx::load(capi::array(static_cast<const std::byte*>(data), length, "the model")); });
}

const std::vector<Port>& inputs_of(const Session& session) { return session.inputs; }
const std::vector<Port>& outputs_of(const Session& session) { return session.outputs; }
const std::vector<Port>& optional_inputs_of(const Session& session) { return session.model.optional_inputs(); }

const Port& port_at(const std::vector<Port>& ports, size_t index) {
  if (index >= ports.size()) fail(ErrorKind::invalid_argument, "there is no port {} among {}", index, ports.size());
  return ports[index];
}

template <auto ports_of>
void add_port_functions(std::string_view count, std::string_view name, std::string_view type, Functions& all) {
  all.push_back(with_status(count, [](const Session& session, size_t& found) { found = ports_of(session).size(); }));
  all.push_back(with_status(name, [](const Session& session, size_t index, Allocator& allocator, char*& copy) {
    copy = copy_text(allocator, port_at(ports_of(session), index).name).release();
  }));
  all.push_back(with_status(type, [](const Session& session, size_t index, TensorInfo*& made) {
    made = new TensorInfo(port_at(ports_of(session), index));
  }));
}

template <auto ports_of>
Function memory_of_ports(std::string_view name) {
  return with_status(name, [](const Session& session, const MemoryInfo** places, size_t count) {
    if (count != ports_of(session).size())
      fail(ErrorKind::invalid_argument, "there is room for {} ports, but the model has {}", count,
           ports_of(session).size());
    std::ranges::fill(capi::array(places, count, "the array"), &host_memory());
  });
}

template <std::string Metadata::* field>
Function metadata_text(std::string_view name) {
  return with_status(name, [](const Metadata& metadata, Allocator& allocator, char*& copy) {
    copy = copy_text(allocator, metadata.*field).release();
  });
}

}  // namespace

Session::Session(const Environment& environment, const SessionOptions& options, const std::function<Model()>& load)
    : context(make_context(environment, options)),
      model(load()),
      graph(context.compile(model)),
      inputs(with_sizes(model.inputs(), options.sizes)),
      outputs(with_sizes(model.outputs(), options.sizes)),
      profile_prefix(options.profile_prefix) {
  if (!options.copy_path.empty()) save_as_onnx(model, options.copy_path);
  prepare_at_usual_sizes(graph, options.sizes);
  if (!profile_prefix) return;
  profile_start_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  graph.start_profiling();
}

Session::~Session() {
  asynchronous_runs.clear();
  try {
    end_profiling();
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nobody to tell.
  }
}

std::string Session::end_profiling() {
  const std::scoped_lock lock(mutex);
  const std::optional<std::string> prefix = std::exchange(profile_prefix, {});
  return prefix ? write_profile(graph.stop_profiling(), *prefix) : "";
}

Functions session_functions() {
  using Env = const Environment&;
  using Options = const SessionOptions*;
  Functions all{
      with_status("CreateSession", [](Env environment, const std::filesystem::path& path, Options options,
                                      Session*& made) { made = from_file(environment, path, options); }),
      with_status("CreateSessionWithPrepackedWeightsContainer",
                  [](Env environment, const std::filesystem::path& path, Options options, void*, Session*& made) {
                    made = from_file(environment, path, options);
                  }),
      with_status("CreateSessionFromArray",
                  [](Env environment, const void* data, size_t length, Options options, Session*& made) {
                    made = from_bytes(environment, data, length, options);
                  }),
      with_status("CreateSessionFromArrayWithPrepackedWeightsContainer",
                  [](Env environment, const void* data, size_t length, Options options, void*, Session*& made) {
                    made = from_bytes(environment, data, length, options);
                  }),
      releasing<Session>("ReleaseSession"),
      memory_of_ports<inputs_of>("SessionGetMemoryInfoForInputs"),
      memory_of_ports<outputs_of>("SessionGetMemoryInfoForOutputs"),
      with_status("SessionEndProfiling",
                  [](Session& session, Allocator& allocator, char*& path) {
                    path = copy_text(allocator, session.end_profiling()).release();
                  }),
      with_status("SessionGetProfilingStartTimeNs",
                  [](const Session& session, uint64_t& time) { time = session.profile_start_ns; }),
      without_effect<Session&, const void*, const void*, size_t>("SetEpDynamicOptions"),

      with_status("SessionGetModelMetadata",
                  [](const Session& session, Metadata*& made) { made = new Metadata(session.model.metadata()); }),
      releasing<Metadata>("ReleaseModelMetadata"),
      metadata_text<&Metadata::producer>("ModelMetadataGetProducerName"),
      metadata_text<&Metadata::graph_name>("ModelMetadataGetGraphName"),
      metadata_text<&Metadata::domain>("ModelMetadataGetDomain"),
      metadata_text<&Metadata::description>("ModelMetadataGetDescription"),
      metadata_text<&Metadata::graph_description>("ModelMetadataGetGraphDescription"),
      with_status("ModelMetadataGetVersion",
                  [](const Metadata& metadata, int64_t& version) { version = metadata.version.value_or(INT64_MAX); }),
      with_status("ModelMetadataLookupCustomMetadataMap",
                  [](const Metadata& metadata, Allocator& allocator, std::string_view key, char*& value) {
                    const auto found = metadata.properties.find(std::string(key));
                    value =
                        found != metadata.properties.end() ? copy_text(allocator, found->second).release() : nullptr;
                  }),
      with_status("ModelMetadataGetCustomMetadataMapKeys",
                  [](const Metadata& metadata, Allocator& allocator, char**& copies, int64_t& count) {
                    std::vector<std::string_view> keys;
                    for (const auto& [key, value] : metadata.properties) keys.push_back(key);
                    copies = copy_texts(allocator, keys);
                    count = std::ssize(keys);
                  }),
  };
  add_port_functions<inputs_of>("SessionGetInputCount", "SessionGetInputName", "SessionGetInputTypeInfo", all);
  add_port_functions<outputs_of>("SessionGetOutputCount", "SessionGetOutputName", "SessionGetOutputTypeInfo", all);
  add_port_functions<optional_inputs_of>("SessionGetOverridableInitializerCount",
                                         "SessionGetOverridableInitializerName",
                                         "SessionGetOverridableInitializerTypeInfo", all);
  return all;
}

}  // namespace weft::ort
