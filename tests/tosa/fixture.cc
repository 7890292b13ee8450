#include "tosa/fixture.h"

#include "base/format.h"
#include "formats/tosa/elements.h"
#include "harness/array.h"

namespace weft::tosa::fixture {
namespace {

harness::Array array_of(const Data& data) {
  harness::Array array({data_type(data.type), {data.shape.begin(), data.shape.end()}});
  for (size_t index = 0; index < data.values.size(); ++index)
    array.set(index, Scalar::from_real(array.type(), data.values[index]));
  return array;
}

std::string text_of(const harness::Array& array) {
  std::vector<Scalar> elements;
  for (int64_t index = 0; index < array.size(); ++index) elements.push_back(array[index]);
  std::string text = format("{} {}", array.descriptor, elements);
  // The sign of NaN means nothing.
  for (size_t at = 0; (at = text.find("-nan")) != std::string::npos;) text.erase(at, 1);
  return text;
}

}  // namespace

std::vector<std::byte> Data::bytes() const {
  const harness::Array array = array_of(*this);
  if (type != DType::int48) return array.bytes;
  std::vector<std::byte> packed;
  for (int64_t index = 0; index < array.size(); ++index)
    std::ranges::copy(stored_element(type, array[index]), std::back_inserter(packed));
  return packed;
}

Data one(DType type, double value) { return {type, {1}, {value}}; }
Data row(DType type, std::vector<double> values) {
  return {type, {static_cast<int32_t>(values.size())}, std::move(values)};
}
Data sizes(std::vector<double> values) { return row(DType::shape, std::move(values)); }

Builder builder_of(const Example& example, size_t variable) {
  Builder builder;
  std::vector<std::string> inputs;
  for (const Data& data : example.inputs) {
    const std::string& name = inputs.emplace_back(format("x{}", inputs.size()));
    if (data.type == DType::shape) {
      builder.shape(name, {data.values.begin(), data.values.end()});
    } else if (inputs.size() <= variable) {
      builder.input({name, data.type, data.shape});
    } else {
      builder.constant({name, data.type, data.shape, data.bytes()});
    }
  }
  std::vector<Declaration> outputs;
  for (const Data& data : example.outputs) outputs.push_back({format("y{}", outputs.size()), data.type, data.shape});
  builder.add(example.kind, inputs, outputs);
  for (const Declaration& output : outputs) builder.output(output.name);
  return builder;
}

std::vector<std::string> run(const Context& context, const Graph& graph, const std::vector<Data>& inputs) {
  std::vector<NamedTensor> named;
  for (const Data& data : inputs) {
    if (data.type == DType::shape || named.size() == graph.inputs().size()) continue;
    const harness::Array array = array_of(data);
    named.push_back({graph.inputs()[named.size()].name, context.create_tensor(array.descriptor, {.writable = true})});
    context.write_tensor(named.back().tensor, array.bytes);
  }
  std::vector<std::string> texts;
  for (const weft::Tensor& output : context.run(graph, named)) {
    harness::Array array(output.descriptor());
    context.read_tensor(output, array.bytes);
    texts.push_back(text_of(array));
  }
  return texts;
}

std::vector<std::string> texts_of(const std::vector<Data>& tensors) {
  std::vector<std::string> texts;
  for (const Data& data : tensors) texts.push_back(text_of(array_of(data)));
  return texts;
}

}  // namespace weft::tosa::fixture
