// What weftnn.tosa is made of.
#include "weft/tosa.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "base/error.h"
#include "definitions.h"
#include "formats/tosa/document.h"
#include "formats/tosa/elements.h"
#include "text.h"
#include "tosa_attributes.h"

namespace weft::python {
namespace {

using tosa::DType;
using Bytes = std::span<const std::byte>;
using Sizes = std::vector<int32_t>;

Bytes bytes_of(const nb::bytes& data) { return {static_cast<const std::byte*>(data.data()), data.size()}; }

tosa::Target to_target(nb::handle text) {
  return text.is_none() ? tosa::Target::all() : tosa::Target::parse(text_of(text));
}

tosa::Document document_of(const nb::bytes& data, const std::string& origin) { return {bytes_of(data), origin, {}}; }

// A file as the named tuples of weftnn.tosa.
class View {
 public:
  View(const nb::bytes& data, const std::string& origin)
      : document_(document_of(data, origin)),
        bytes_(bytes_of(data)),
        memory_(nb::steal(PyMemoryView_FromObject(data.ptr()))) {}

  nb::tuple file() const {
    const tosa::File& file = document_.file();
    return nb::make_tuple(to_string(file.version), of(file.regions));
  }

 private:
  template <class Part>
  nb::tuple of(const std::vector<Part>& parts) const {
    nb::list shown;
    for (const Part& part : parts) shown.append(of(part));
    return nb::tuple(shown);
  }

  template <class Part>
  nb::dict by_name(const std::vector<Part>& parts) const {
    nb::dict shown;
    for (const Part& part : parts) shown[to_str(part.name)] = of(part);
    return shown;
  }

  nb::object of(const tosa::Region& region) const {
    return types_.attr("Region")(to_str(region.name), of(region.blocks));
  }

  nb::object of(const tosa::Block& block) const {
    return types_.attr("Block")(to_str(block.name), of(block.operators), by_name(block.tensors), by_name(block.shapes),
                                to_strs(block.inputs), to_strs(block.outputs));
  }

  nb::object of(const tosa::Operator& op) const {
    return types_.attr("Operator")(to_str(op.op.name().value_or("")), to_strs(op.inputs), to_strs(op.outputs),
                                   to_dict(op.attributes), to_str(op.location));
  }

  nb::object of(const tosa::Tensor& tensor) const {
    const nb::tuple shape(nb::cast(Sizes(tensor.shape.begin(), tensor.shape.end())));
    return types_.attr("Tensor")(to_str(tensor.name), to_str(to_string(tensor.type)),
                                 tensor.is_unranked ? nb::none() : nb::object(shape), view_of(tensor.data),
                                 tensor.is_variable);
  }

  // A text's constants are not among its bytes.
  nb::object view_of(Bytes data) const {
    if (document_.text() != nullptr)
      return nb::steal(PyMemoryView_FromObject(nb::bytes(data.data(), data.size()).ptr()));
    const ptrdiff_t start = data.empty() ? 0 : data.data() - bytes_.data();
    return memory_[nb::slice(start, start + std::ssize(data))];
  }

  static nb::object of(const tosa::Shape& shape) {
    nb::list values;
    for (size_t index = 0; index < shape.rank; ++index) values.append(shape[index]);
    return nb::tuple(values);
  }

  tosa::Document document_;
  Bytes bytes_;
  nb::object memory_;
  nb::object types_ = nb::module_::import_("weftnn.tosa");
};

// Whether a file and an Array lay out the type's elements alike.
bool is_stored_as_is(DType type) { return type != DType::int48; }

nb::object decode(const std::string& name, nb::handle dtype, const Sizes& shape, const nb::bytes& data) {
  const DType type = to_tosa_type(dtype);
  const OperandDescriptor descriptor{tosa::data_type(type), {shape.begin(), shape.end()}};
  const int64_t count = descriptor.element_count();
  if (data.size() < stored_bytes(type, count)) {
    fail(ErrorKind::invalid_argument, "{} has {} bytes of data, but {}{} takes {}", quote(name), data.size(), type,
         shape, stored_bytes(type, count));
  }
  const Array array = new_array(descriptor);
  if (is_stored_as_is(type)) {
    std::copy_n(bytes_of(data).data(), array.bytes.size(), array.bytes.data());
  } else {
    for (int64_t index = 0; index < count; ++index) {
      load_element(type, bytes_of(data), index).store(array.bytes.data(), index);
    }
  }
  unpack(array);
  return array.owner;
}

std::vector<std::byte> as_int48(const Array& array) {
  constexpr int64_t bound = int64_t{1} << 47;
  std::vector<std::byte> stored;
  for (int64_t index = 0, count = array.descriptor.element_count(); index < count; ++index) {
    const Scalar element = Scalar::load(int64, array.bytes.data(), index);
    if (element.integer() < -bound || element.integer() >= bound) {
      fail(ErrorKind::invalid_argument, "{} does not fit in int48, which is TOSA's widest integer", element.integer());
    }
    std::ranges::copy(stored_element(DType::int48, element), std::back_inserter(stored));
  }
  return stored;
}

template <std::string (tosa::Builder::*declare)(const tosa::Declaration&)>
std::string declare_with_data(tosa::Builder& builder, const std::string& name, nb::handle value) {
  const auto in_call = [&](const auto& body) { return with_context([&] { return quote(name); }, body); };
  const Array array = in_call([&] { return constant_array(value); });
  const DType type = in_call([&] { return to_tosa_type(array.owner.attr("dtype")); });
  const auto packed = in_call([&] { return is_stored_as_is(type) ? std::vector<std::byte>() : as_int48(array); });
  const std::vector<int64_t>& shape = array.descriptor.shape;
  return (builder.*
          declare)({name, type, {shape.begin(), shape.end()}, is_stored_as_is(type) ? Bytes(array.bytes) : packed});
}

tosa::Declaration declaration(const std::string& name, nb::handle dtype, const Sizes& shape) {
  return {name, with_context([&] { return quote(name); }, [&] { return to_tosa_type(dtype); }), shape};
}

void add(tosa::Builder& builder, const std::string& name, const std::vector<std::string>& inputs,
         const std::vector<std::tuple<std::string, nb::object, Sizes>>& outputs, const nb::dict& attributes) {
  const auto* op = std::ranges::find(tosa::Op::ALL, name, [](tosa::Op known) { return known.name().value_or(""); });
  if (op == tosa::Op::ALL.end()) {
    fail(ErrorKind::invalid_argument, "TOSA 1.0 has no operator {}; names are in capitals, such as \"MAX_POOL2D\"",
         quote(name));
  }
  std::vector<tosa::Declaration> declared;
  declared.reserve(outputs.size());
  for (const auto& [output, dtype, shape] : outputs) declared.push_back(declaration(output, dtype, shape));
  builder.add(with_context([&] { return name; }, [&] { return to_attributes(*op, attributes); }), inputs, declared);
}

nb::tuple validate(const nb::bytes& data, const std::string& origin, nb::handle target) {
  std::vector<std::string> problems;
  const tosa::Document document = document_of(data, origin);
  const tosa::Verdict verdict = document.judge(to_target(target));
  for (const tosa::Problem& problem : verdict.problems) {
    problems.push_back(to_string(problem));
  }
  return to_strs(problems);
}

std::string least_target(const nb::bytes& data, const std::string& origin) {
  const tosa::Document document = document_of(data, origin);
  const tosa::Verdict verdict = document.judge(tosa::Target::all());
  with_context_once([&] { return origin; }, [&] { refuse(verdict.problems); });
  return to_string(verdict.least_target);
}

}  // namespace

void define_tosa(nb::module_& module) {
  using namespace nb::literals;
  module.def("tosa_parse", [](const nb::bytes& data, const std::string& origin) { return View(data, origin).file(); });
  module.def("tosa_decode", decode);
  module.def("tosa_validate", validate, "data"_a, "origin"_a, "target"_a.none());
  module.def("tosa_least_target", least_target);

  nb::class_<tosa::Builder>(module, "TosaBuilder")
      .def(nb::init<>())
      .def("region", [](tosa::Builder& builder, const std::string& name) { builder.region(name); })
      .def("input", [](tosa::Builder& builder, const std::string& name, nb::handle dtype,
                       const Sizes& shape) { return builder.input(declaration(name, dtype, shape)); })
      .def("output", [](tosa::Builder& builder, const std::string& name) { builder.output(name); })
      .def("constant", declare_with_data<&tosa::Builder::constant>)
      .def("variable", declare_with_data<&tosa::Builder::variable>)
      .def("shape", &tosa::Builder::shape)
      .def("add", add)
      .def(
          "build",
          [](tosa::Builder& builder, nb::handle target) {
            const std::vector<std::byte> bytes = builder.build(to_target(target));
            return nb::bytes(bytes.data(), bytes.size());
          },
          "target"_a.none());
}

}  // namespace weft::python
