// The bases of weftnn.Model and weftnn.Stream: a graph that runs on dicts of arrays.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/dispatch.h"
#include "api/loading.h"
#include "api/state.h"
#include "arrays.h"
#include "base/error.h"
#include "definitions.h"
#include "device_arrays.h"
#include "gil.h"
#include "output_pool.h"
#include "text.h"
#include "weft/stream.h"

namespace weft::python {
namespace {

// The inputs or the outputs, under their Python names.
class Side {
 public:
  Side(const char* noun, const std::vector<Port>& ports) : noun_(noun), ports_(ports) {
    for (const Port& port : ports) {
      if (!has_dtype(port.data_type)) {
        fail(ErrorKind::unsupported, "{} {} is {}, a type that NumPy lacks; install the package ml_dtypes", noun,
             quote(port.name), port);
      }
      names_.push_back(to_str(port.name));
      positions_[names_.back()] = names_.size() - 1;
    }
  }

  nb::handle name(size_t position) const { return names_[position]; }

  nb::dict describe() const {
    nb::dict described;
    for (size_t position = 0; position < ports_.size(); ++position) described[name(position)] = Port(ports_[position]);
    return described;
  }

  const Port& find(nb::handle name) const {
    if (const nb::object position = positions_.get(name, nb::none()); !position.is_none()) {
      return ports_[nb::cast<size_t>(position)];
    }
    std::vector<std::string> known;
    known.reserve(ports_.size());
    for (const Port& port : ports_) known.push_back(quote(port.name));
    const std::string given = nb::isinstance<nb::str>(name) ? quote(text_of(name)) : nb::repr(name).c_str();
    fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun_, given,
         known.empty() ? "none" : join(known, ", "));
  }

 private:
  const char* noun_;
  const std::vector<Port>& ports_;
  std::vector<nb::str> names_;
  nb::dict positions_;
};

// Tensors for one side of a dispatch, and the arrays that own their memory.
struct Bindings {
  explicit Bindings(size_t count) {
    owners.reserve(count);
    tensors.reserve(count);
  }

  void add(const Context& context, const Port& port, nb::handle value, bool is_output) {
    if (is_on_cuda(value)) {
      DeviceArray array = device_array(context, is_output ? "output" : "input", port, value);
      tensors.push_back({port.name, std::move(array.tensor)});
      owners.push_back(std::move(array.owner));
      is_on_device = true;
      return;
    }
    Array array = is_output ? output_array(port, value) : input_array(port, value);
    tensors.push_back({port.name, context.wrap_tensor(array.descriptor, array.bytes)});
    owners.push_back(std::move(array.owner));
  }

  std::vector<nb::object> owners;
  std::vector<NamedTensor> tensors;
  bool is_on_device = false;  // Any of them.
};

nb::dict as_dict(const char* parameter, nb::handle mapping) {
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys")) {
    fail(ErrorKind::invalid_argument, "{} is {}, but must be a dict of names to arrays", parameter,
         nb::inst_name(mapping).c_str());
  }
  // Always a copy: converting a value may run Python code, which could change the caller's dict.
  nb::dict copy;
  copy.update(mapping);
  return copy;
}

Graph make_graph(FunctionRef<Graph()> make) {
  Graph graph;
  without_gil([&](const Gil&) { graph = make(); });
  return graph;
}

class CompiledModel {
 public:
  // `origin` names the model in errors.
  CompiledModel(const Context& context, const Model& model, const nb::str& origin)
      : CompiledModel(context, make_graph([&] { return context.compile(model); }), origin) {}
  CompiledModel(const CompiledModel& whole, const std::vector<std::string>& outputs,
                const std::vector<std::string>& optional_inputs, const nb::str& origin)
      : CompiledModel(whole.context_, make_graph([&] { return whole.graph_.select({outputs, optional_inputs}); }),
                      origin) {}
  CompiledModel(Context context, Graph graph, const nb::str& origin)
      : context_(std::move(context)),
        graph_(std::move(graph)),
        inputs_(with_context([&] { return text_of(origin); }, [&] { return Side("input", graph_.inputs()); })),
        outputs_(with_context([&] { return text_of(origin); }, [&] { return Side("output", graph_.outputs()); })) {}

  const Context& context() const { return context_; }
  const Graph& graph() const { return graph_; }
  nb::dict inputs() const { return inputs_.describe(); }
  nb::dict outputs() const { return outputs_.describe(); }

  // `out` is None, or has an array for every output.
  nb::dict run(nb::handle inputs, nb::handle out, nb::handle is_cancelled) const {
    Bindings given(graph_.inputs().size());
    const nb::dict values = as_dict("inputs", inputs);
    for (const auto& [name, value] : values) given.add(context_, inputs_.find(name), value, false);
    if (!out.is_none()) return run_in_place(given, as_dict("out", out), is_cancelled);
    return given.is_on_device ? run_on_device(given, is_cancelled) : run_into_new_arrays(given, is_cancelled);
  }

  // The outputs that `out` lacks are new. Unless `is_final`, it gives None in place of refusing arrays that overlap.
  nb::object run_bound(const nb::dict& inputs, const nb::dict& out, nb::handle is_cancelled, bool is_final) const {
    Bindings given(inputs.size());
    Bindings written(out.size());
    for (const auto& [name, value] : inputs) given.add(context_, inputs_.find(name), value, false);
    for (const auto& [name, value] : out) written.add(context_, outputs_.find(name), value, true);
    std::vector<Array> arrays(graph_.outputs().size());
    bool has_run = false;
    const auto run = [&](const Gil& gil) {
      Dispatch dispatch(*Access::state(context_), graph_);
      for (const auto& [name, tensor] : given.tensors) dispatch.add_input(name, tensor);
      const std::vector<OperandDescriptor>& descriptors = dispatch.output_descriptors();
      for (const auto& [name, tensor] : written.tensors) dispatch.add_output(name, tensor);
      for (size_t position = 0; written.tensors.size() < arrays.size() && position < arrays.size(); ++position) {
        const std::string& name = graph_.outputs()[position].name;
        if (std::ranges::count(written.tensors, name, &NamedTensor::name) > 0) continue;
        gil.hold([&] { arrays[position] = pool_.new_array(descriptors[position]); });
        dispatch.add_output(name, descriptors[position], arrays[position].bytes);
      }
      has_run = is_final || dispatch.are_apart();
      if (has_run) dispatch.ready()->run();
    };
    without_gil(run, is_cancelled);
    if (!has_run) return nb::none();
    nb::dict results = named(arrays);
    results.update(out);
    return results;
  }

  void start_profiling() const {
    without_gil([&](const Gil&) { graph_.start_profiling(); });
  }

  nb::list stop_profiling() const {
    std::vector<StepTime> steps;
    without_gil([&](const Gil&) { steps = graph_.stop_profiling(); });
    nb::list rows;
    for (const auto& [kernel, node, within, seconds, operations] : steps)
      rows.append(nb::make_tuple(to_str(kernel), to_str(node), to_str(within), seconds, operations));
    return rows;
  }

  std::string write_profile(const std::string& prefix) const {
    std::string path;
    without_gil([&](const Gil&) { path = weft::write_profile(graph_.stop_profiling(), prefix); });
    return path;
  }

  void trim() const {
    without_gil([&](const Gil&) { graph_.trim(); });
    pool_.trim();
  }

  void prepare_at_usual_sizes(const NamedSizes& sizes) const {
    without_gil([&](const Gil&) { weft::prepare_at_usual_sizes(graph_, sizes); });
  }

  void prepare(const Graph::Shapes& shapes, const nb::dict& examples) const {
    Bindings given(examples.size());
    for (const auto& [name, value] : examples) given.add(context_, inputs_.find(name), value, false);
    without_gil([&](const Gil&) { graph_.prepare(shapes, given.tensors); });
  }

  nb::list nodes_on_cpu() const {
    std::vector<std::string> nodes;
    without_gil([&](const Gil&) { nodes = graph_.nodes_on_cpu(); });
    return nb::list(to_strs(nodes));
  }

  nb::dict statistics() const {
    runtime::TraceCache::Statistics counts;
    without_gil([&](const Gil&) { counts = Access::state(graph_)->executable->traces().statistics(); });
    nb::dict described;
    described["traces"] = counts.traces;
    described["body_traces"] = counts.body_traces;
    described["derived_constants"] = counts.derived_constants;
    return described;
  }

 private:
  nb::dict run_into_new_arrays(const Bindings& given, nb::handle is_cancelled) const {
    std::vector<Array> arrays;
    without_gil(
        [&](const Gil& gil) {
          run_into(context_, graph_, given.tensors, [&](const OperandDescriptor& descriptor) {
            gil.hold([&] { arrays.push_back(pool_.new_array(descriptor)); });
            return arrays.back().bytes.data();
          });
        },
        is_cancelled);
    return named(arrays);
  }

  // Of a run's new outputs, with gaps for the others.
  nb::dict named(std::span<const Array> arrays) const {
    pool_.finish_run(arrays);
    nb::dict results;
    for (size_t position = 0; position < arrays.size(); ++position) {
      if (!arrays[position].owner) continue;
      unpack(arrays[position]);
      results[outputs_.name(position)] = arrays[position].owner;
    }
    return results;
  }

  nb::dict run_on_device(const Bindings& given, nb::handle is_cancelled) const {
    std::vector<Tensor> tensors;
    without_gil([&](const Gil&) { tensors = context_.run(graph_, given.tensors); }, is_cancelled);
    nb::dict results;
    for (size_t position = 0; position < tensors.size(); ++position)
      results[outputs_.name(position)] = to_device_array(context_, tensors[position]);
    return results;
  }

  nb::dict run_in_place(const Bindings& given, nb::dict results, nb::handle is_cancelled) const {
    Bindings written(graph_.outputs().size());
    for (const auto& [name, value] : results) written.add(context_, outputs_.find(name), value, true);
    without_gil([&](const Gil&) { context_.dispatch(graph_, given.tensors, written.tensors); }, is_cancelled);
    return results;
  }

  Context context_;
  Graph graph_;
  Side inputs_;
  Side outputs_;
  OutputPool pool_;
};

// Each method may have to wait for a run on another thread, so none holds the GIL.
class CompiledStream : public CompiledModel {
 public:
  CompiledStream(const CompiledModel& model, const std::optional<std::map<std::string, std::string>>& carry,
                 nb::handle state_type, const std::vector<std::string>& last_only)
      : CompiledStream(
            model, make(model, {carry, state_type.is_none() ? std::nullopt : std::optional(to_data_type(state_type)),
                                last_only})) {}

  int64_t length() const {
    int64_t length = 0;
    without_gil([&](const Gil&) { length = stream_.length(); });
    return length;
  }
  void reset() {
    without_gil([&](const Gil&) { stream_.reset(); });
  }
  void truncate(int64_t length) {
    without_gil([&](const Gil&) { stream_.truncate(length); });
  }
  void reorder(const std::vector<int64_t>& indices) {
    without_gil([&](const Gil&) { stream_.reorder(indices); });
  }

  nb::object state(const nb::str& name) const {
    const std::string input = text_of(name);
    Tensor tensor;
    without_gil([&](const Gil&) { tensor = stream_.state(input); });
    Array array = new_array(tensor.descriptor());
    std::copy_n(tensor.bytes().data(), array.bytes.size(), array.bytes.data());
    return std::move(array.owner);
  }

  void set_state(nb::handle name, nb::handle value) {
    const Port& port = all_inputs_.find(name);
    Bindings given(1);
    given.add(context(), port, value, false);
    without_gil([&](const Gil&) { stream_.set_state(port.name, given.tensors[0].tensor); });
  }

 private:
  CompiledStream(const CompiledModel& model, const Stream& stream)
      : CompiledModel(model.context(), stream, nb::str("")),
        stream_(stream),
        whole_(model.graph()),
        all_inputs_("input", whole_.inputs()) {}

  static Stream make(const CompiledModel& model, const StreamOptions& options) {
    Stream stream;
    without_gil([&](const Gil&) { stream = Stream(model.graph(), options); });
    return stream;
  }

  Stream stream_;
  Graph whole_;
  Side all_inputs_;
};

void make_options(ContextOptions* options, const std::string& backend, int threads, const std::string& precision,
                  const std::string& device, int device_index, bool accelerated, const std::string& power_preference,
                  const std::map<std::string, std::string>& backend_options) {
  new (options) ContextOptions{backend,
                               threads,
                               parse_precision(precision),
                               parse_device_type(device),
                               device_index,
                               accelerated,
                               parse_power_preference(power_preference),
                               backend_options};
}

void make_context(Context* context, const ContextOptions& options, const ThreadPool* thread_pool) {
  new (context) Context(options, thread_pool != nullptr ? *thread_pool : ThreadPool());
}

}  // namespace

void define_compiled_model(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Port>(module, "Port", nb::is_final(), "An input or output of a model.")
      .def_prop_ro(
          "dtype", [](const Port& port) { return to_dtype(port.data_type); }, "The type of its elements.")
      .def_prop_ro(
          "shape", [](const Port& port) { return port.shape ? nb::object(to_shape(*port.shape)) : nb::none(); },
          "Its sizes. A dynamic dimension is its name, or None; the shape is None if even the rank is dynamic.")
      .def(
          "__eq__", [](const Port& a, const Port& b) { return a.data_type == b.data_type && a.shape == b.shape; },
          nb::is_operator())
      .def("__hash__", [](const Port& port) { return std::hash<std::string>()(to_string(port)); })
      .def("__repr__", [](const Port& port) { return to_str(to_string(port)); })
      .attr("__module__") = "weftnn";

  nb::class_<ThreadPool>(module, "ThreadPool", nb::is_final(), "Threads that several models share.")
      .def(nb::init<int>(), "threads"_a = 0)
      .def_prop_ro("threads", &ThreadPool::threads, "They count the caller.")
      .attr("__module__") = "weftnn";

  nb::class_<ContextOptions>(module, "ContextOptions")
      .def("__init__", make_options, "backend"_a, "threads"_a, "precision"_a = "standard", "device"_a = "any",
           "device_index"_a = 0, "accelerated"_a = true, "power_preference"_a = "default",
           "backend_options"_a = nb::dict());
  nb::class_<Context>(module, "Context").def("__init__", make_context, "options"_a, "thread_pool"_a.none());

  nb::class_<CompiledModel>(module, "CompiledModel")
      .def(nb::init<const Context&, const Model&, const nb::str&>())
      .def(nb::init<const CompiledModel&, const std::vector<std::string>&, const std::vector<std::string>&,
                    const nb::str&>())
      .def_prop_ro("inputs", &CompiledModel::inputs, "Names to ports, in the file's order.")
      .def_prop_ro("outputs", &CompiledModel::outputs, "Names to ports, in the file's order.")
      .def_prop_ro(
          "backend", [](const CompiledModel& model) { return to_str(model.context().backend()); },
          "The backend that it got.")
      .def_prop_ro(
          "device", [](const CompiledModel& model) { return to_str(model.context().device()); },
          "The name of the device that it got.")
      .def_prop_ro(
          "threads", [](const CompiledModel& model) { return model.context().threads(); },
          "How many threads a run may use.")
      .def_prop_ro("nodes_on_cpu", &CompiledModel::nodes_on_cpu, "What a vendor's runtime has handed back to the CPU.")
      .def("_run", &CompiledModel::run, "inputs"_a.none(), "out"_a.none(), "is_cancelled"_a.none())
      .def("_run_bound", &CompiledModel::run_bound, "inputs"_a, "out"_a, "is_cancelled"_a.none(), "is_final"_a)
      .def("start_profiling", &CompiledModel::start_profiling, "From now on each step of each run is timed.")
      .def("_stop_profiling", &CompiledModel::stop_profiling)
      .def("_write_profile", &CompiledModel::write_profile)
      .def("trim", &CompiledModel::trim, "Frees the working memory that earlier runs have left.")
      .def("_prepare_at_usual_sizes", &CompiledModel::prepare_at_usual_sizes)
      .def("_prepare", &CompiledModel::prepare)
      .def("_statistics", &CompiledModel::statistics);

  nb::class_<CompiledStream, CompiledModel>(module, "CompiledStream")
      .def(nb::init<const CompiledModel&, const std::optional<std::map<std::string, std::string>>&, nb::handle,
                    const std::vector<std::string>&>(),
           "model"_a, "carry"_a.none(), "state_type"_a.none(), "last_only"_a)
      .def_prop_ro("length", &CompiledStream::length, "How many positions its caches hold.")
      .def("reset", &CompiledStream::reset, "Forgets all state.")
      .def("truncate", &CompiledStream::truncate, "length"_a, "Keeps only the first positions of each cache.")
      .def("_reorder", &CompiledStream::reorder)
      .def("state", &CompiledStream::state, "name"_a, "A copy of what a carried input will be in the next run.")
      .def("set_state", &CompiledStream::set_state, "name"_a, "value"_a, "Copies an array into a carried input.");
}

}  // namespace weft::python
