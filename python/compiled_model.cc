#include "compiled_model.h"

#include <string>
#include <utility>

#include "api/state.h"
#include "base/error.h"

namespace weft::python {
namespace {

// Tensors for one side of a dispatch, and the arrays that own their memory.
struct Bindings {
  explicit Bindings(size_t count) {
    owners.reserve(count);
    tensors.reserve(count);
  }

  void add(const Context& context, const Port& port, Array array) {
    tensors.push_back({port.name, context.wrap_tensor(array.descriptor, array.bytes)});
    owners.push_back(std::move(array.owner));
  }

  std::vector<nb::object> owners;
  std::vector<NamedTensor> tensors;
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

template <class Body>
auto without_gil(const Body& body) {
  const nb::gil_scoped_release released;
  return body();
}

}  // namespace

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(decoded);
}

CompiledModel::Side::Side(const char* noun, const std::vector<Port>& ports) : noun_(noun), ports_(ports) {
  for (const Port& port : ports) {
    if (!has_dtype(port.data_type)) {
      fail(ErrorKind::unsupported, "{} {} is {}, a type that NumPy lacks; install the package ml_dtypes", noun,
           quote(port.name), port);
    }
    names_.push_back(to_str(port.name));
    positions_[names_.back()] = names_.size() - 1;
  }
}

nb::dict CompiledModel::Side::describe() const {
  nb::dict described;
  for (size_t position = 0; position < ports_.size(); ++position) described[names_[position]] = Port(ports_[position]);
  return described;
}

const Port& CompiledModel::Side::find(nb::handle name) const {
  if (const nb::object position = positions_.get(name, nb::none()); !position.is_none()) {
    return ports_[nb::cast<size_t>(position)];
  }
  std::vector<std::string> known;
  known.reserve(ports_.size());
  for (const Port& port : ports_) known.push_back(quote(port.name));
  const std::string given = nb::isinstance<nb::str>(name)
                                ? quote(nb::bytes(name.attr("encode")("utf-8", "backslashreplace")).c_str())
                                : nb::repr(name).c_str();
  fail(ErrorKind::invalid_argument, "the model has no {} {}; it has {}", noun_, given,
       known.empty() ? "none" : join(known, ", "));
}

CompiledModel::CompiledModel(Context context, Graph graph)
    : context_(std::move(context)),
      graph_(std::move(graph)),
      inputs_("input", graph_.inputs()),
      outputs_("output", graph_.outputs()) {}

nb::dict CompiledModel::run(nb::handle inputs, nb::handle out) const {
  Bindings given(graph_.inputs().size());
  const nb::dict values = as_dict("inputs", inputs);
  for (const auto& [name, value] : values) {
    const Port& port = inputs_.find(name);
    given.add(context_, port, input_array(port, value));
  }

  if (out.is_none()) {
    std::vector<Array> arrays;
    const auto allocate = [&](const OperandDescriptor& descriptor) {
      const nb::gil_scoped_acquire held;
      return arrays.emplace_back(new_array(descriptor)).bytes.data();
    };
    without_gil([&] { run_into(context_, graph_, given.tensors, allocate); });
    nb::dict results;
    for (size_t position = 0; position < arrays.size(); ++position) {
      unpack(arrays[position]);
      results[outputs_.name(position)] = arrays[position].owner;
    }
    return results;
  }

  Bindings written(graph_.outputs().size());
  nb::dict results = as_dict("out", out);
  for (const auto& [name, value] : results) {
    const Port& port = outputs_.find(name);
    written.add(context_, port, output_array(port, value));
  }
  without_gil([&] { context_.dispatch(graph_, given.tensors, written.tensors); });
  return results;
}

nb::list CompiledModel::nodes_on_cpu() const {
  nb::list nodes;
  for (const std::string& node : without_gil([&] { return graph_.nodes_on_cpu(); })) nodes.append(to_str(node));
  return nodes;
}

nb::dict CompiledModel::statistics() const {
  const auto counts = without_gil([&] { return Access::state(graph_)->executable->traces().statistics(); });
  nb::dict described;
  described["traces"] = counts.traces;
  described["derived_constants"] = counts.derived_constants;
  return described;
}

}  // namespace weft::python
