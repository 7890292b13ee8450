// Random graphs are written and read back, and must then mean exactly what they did.
#include <gtest/gtest.h>

#include <cmath>

#include "api/documents.h"
#include "api/state.h"
#include "base/error.h"
#include "differential/layers.h"
#include "eval/evaluate.h"
#include "formats/onnx/writer.h"
#include "formats/tosa/writer.h"
#include "harness/folder.h"
#include "ir/printer.h"
#include "ir/rewrite.h"

namespace weft::differential {
namespace {

using ir::ScalarOp;
using ir::Value;
using Tensors = std::vector<Constant>;

// Writes a graph and loads the result.
using RoundTrip = Model (*)(ir::Graph&, const exporter::Interface&);

Model through_onnx(ir::Graph& graph, const exporter::Interface& interface) {
  const std::string bytes = onnx::encode(graph, interface).model;
  return Model::load(std::as_bytes(std::span(bytes)));
}

Model through_tosa(ir::Graph& graph, const exporter::Interface& interface) {
  exporter::IntegerExport integers;
  return Model::load(tosa::encode(graph, interface, integers));
}

Model through_webnn(ir::Graph& graph, const exporter::Interface& interface) {
  return from_document(encode_webnn(graph, interface), "a test");
}

Tensors evaluate(ir::Graph& graph, const Tensors& inputs) {
  ir::lower(graph, [](const ir::Node&) { return false; });
  return eval::evaluate(graph.outputs(), inputs);
}

Tensors evaluate(const Model& model, const Tensors& inputs) {
  exporter::Trace trace(*Access::state(model)->source, {}, "a test", exporter::DynamicSizes::refused);
  return evaluate(trace.graph(), inputs);
}

void build(ir::Graph& graph, const Recipe& recipe, int seed, Data data) {
  ir::Tape unused;
  Maker maker(seed, data, graph, unused);
  maker.has_dynamic_shape = false;
  graph.set_outputs(recipe(maker));
}

exporter::Interface interface_of(const ir::Graph& graph) {
  exporter::Interface interface;
  for (const Value input : graph.inputs()) {
    const std::vector<int64_t> shape = ir::Sizes()(input.shape());
    interface.inputs.push_back({format("x{}", interface.inputs.size()), input.type(), {{shape.begin(), shape.end()}}});
  }
  while (interface.outputs.size() < graph.outputs().size())
    interface.outputs.push_back(format("y{}", interface.outputs.size()));
  return interface;
}

Tensors random_inputs(const ir::Graph& graph, int seed, Data data) {
  Random random(seed);
  Tensors inputs;
  for (const Value input : graph.inputs()) {
    const OperandDescriptor descriptor{input.type(), ir::Sizes()(input.shape())};
    Memory memory(descriptor.byte_length());
    fill(input.type(), memory.bytes(), data, random);
    inputs.emplace_back(descriptor, std::move(memory));
  }
  return inputs;
}

// A file may have another integer type at its edge.
Constant converted(const Constant& data, DataType type) {
  if (data.descriptor().data_type == type) return data;
  const OperandDescriptor descriptor{type, data.descriptor().shape};
  Memory memory(descriptor.byte_length());
  for (int64_t index = 0; index < descriptor.element_count(); ++index)
    data.element(index).cast(type).store(memory.data(), index);
  return {descriptor, std::move(memory)};
}

// Zeros may differ in sign.
std::string first_difference(const Tensors& actual, const Tensors& expected, double tolerance) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const OperandDescriptor& descriptor = expected[output].descriptor();
    if (actual[output].descriptor().shape != descriptor.shape)
      return format("output {} is {}", output, actual[output].descriptor());
    for (int64_t index = 0; index < descriptor.element_count(); ++index) {
      const Scalar got = actual[output].element(index).cast(descriptor.data_type);
      const Scalar wanted = expected[output].element(index);
      const bool is_near = got.real() == wanted.real() || (std::isnan(got.real()) && std::isnan(wanted.real())) ||
                           std::abs(got.real() - wanted.real()) <= tolerance * std::abs(wanted.real());
      if (is_float(descriptor.data_type) ? is_near : got == wanted) continue;
      return format("element {} of output {} is {}, not {}", index, output, got, wanted);
    }
  }
  return {};
}

struct Trials {
  int seeds;
  Data data = Data::integers;
  double tolerance = 0;  // Relative.
  int most_refused = 0;
};

void expect_same_after(RoundTrip round_trip, const Recipe& recipe, Trials trials) {
  std::vector<std::string> refusals;
  for (int seed = 0; seed < trials.seeds; ++seed) {
    ir::Graph original;
    ir::Graph written;
    build(original, recipe, seed, trials.data);
    build(written, recipe, seed, trials.data);
    SCOPED_TRACE(format("seed {}\n{}", seed, print(original).substr(0, 4000)));
    const Tensors inputs = random_inputs(original, seed, trials.data);
    try {
      const Model model = round_trip(written, interface_of(written));
      Tensors given;
      for (const Constant& input : inputs) given.push_back(converted(input, model.inputs()[given.size()].data_type));
      ASSERT_EQ(first_difference(evaluate(model, given), evaluate(original, inputs), trials.tolerance), "");
    } catch (const Error& error) {
      ASSERT_NE(std::string_view(error.what()).find("cannot express"), std::string_view::npos) << error.what();
      refusals.emplace_back(error.what());
    }
  }
  EXPECT_LE(std::ssize(refusals), trials.most_refused) << join(refusals, "\n");
}

Recipe layers_on(const std::vector<DataType>& types, Layer layer) {
  return [=](Maker& maker) {
    const Value x = maker.tensor(types[maker.below(std::ssize(types))], maker.shape(maker.below(5), 200));
    return std::vector{move(maker, layer(maker, move(maker, x)))};
  };
}

Recipe on_images(Layer layer) {
  return [=](Maker& maker) { return std::vector{layer(maker, max(convolve(maker, image(maker, 6, 7)), 0.0))}; };
}

// Each operation of `types` that `is_wanted`, on operands that cover the type's range.
Recipe operations_on(const std::vector<DataType>& types, bool (*is_wanted)(ScalarOp, DataType)) {
  return [=](Maker& maker) {
    std::vector<Value> outputs;
    for (const DataType type : types) {
      const Value a = maker.input(type, {60});
      const Value b = maker.input(type, {60});
      for (auto op = ScalarOp::neg; op < ScalarOp::select; op = ScalarOp(static_cast<int>(op) + 1)) {
        if (info(op).types.contains(type) && is_wanted(op, type))
          outputs.push_back(info(op).arity == 1 ? map(op, a) : map(op, {a, b}));
      }
      outputs.push_back(select(maker.input(boolean, {60}), a, b));
      for (const DataType to : types) outputs.push_back(cast(a, to));
      for (const DataType to : {int4, uint4}) outputs.push_back(cast(cast(a, to), int32));
    }
    return outputs;
  };
}

bool is_exact(ScalarOp op, DataType type) {
  return !is_float(type) ||
         !((op >= ScalarOp::sqrt && op <= ScalarOp::gelu) || (op >= ScalarOp::div && op <= ScalarOp::pow));
}

TEST(WrittenOnnx, KeepsEachLayer) {
  for (const Layer layer : {move, combine, reduce, scan, gather, scatter, multiply}) {
    expect_same_after(through_onnx, layers_on({float32, float32, float16, float64, int8, uint8, int32, int64}, layer),
                      {60});
  }
  for (const Layer layer : {convolve, convolve_transposed, pool})
    expect_same_after(through_onnx, on_images(layer), {25, Data::integers, 1e-6});
}

TEST(WrittenOnnx, KeepsScalarOperationsAtTheEndsOfTheirTypes) {
  const std::vector types{boolean, int8,   uint8,   int16,    uint16,  int32,  uint32,
                          int64,   uint64, float16, bfloat16, float32, float64};
  expect_same_after(through_onnx, operations_on(types, is_exact), {2, Data::extremes});
}

TEST(WrittenTosa, KeepsEachLayer) {
  const std::vector types{float32, float32, float16, int8, uint8, int32};
  for (const Layer layer : {move, combine, reduce, scan, multiply}) {
    expect_same_after(through_tosa, layers_on(types, layer), {60, Data::integers, 1e-6});
  }
  // Some indices are uint32, and some scatters combine or have more updates than there are places.
  expect_same_after(through_tosa, layers_on(types, gather), {.seeds = 60, .most_refused = 15});
  expect_same_after(through_tosa, layers_on(types, scatter), {.seeds = 60, .most_refused = 45});
  for (const Layer layer : {convolve, convolve_transposed, pool})
    expect_same_after(through_tosa, on_images(layer), {25, Data::integers, 1e-6});
}

TEST(WrittenTosa, KeepsScalarOperationsAtTheEndsOfTheirTypes) {
  const std::vector types{boolean, int8, uint8, int16, uint16, int32, float16, bfloat16, float32};
  expect_same_after(through_tosa, operations_on(types, is_exact), {2, Data::extremes});
}

TEST(WrittenWebnn, KeepsEachLayer) {
  const std::vector types{float32, float32, float16, int8, uint8, int32, int64};
  for (const Layer layer : {move, combine, reduce, scan, gather, multiply})
    expect_same_after(through_webnn, layers_on(types, layer), {60});
  // Some scatters combine.
  expect_same_after(through_webnn, layers_on(types, scatter), {.seeds = 60, .most_refused = 45});
  for (const Layer layer : {convolve, convolve_transposed, pool})
    expect_same_after(through_webnn, on_images(layer), {25, Data::integers, 1e-6});
}

TEST(WrittenOnnx, KeepsLargeWeightsInAFileOfTheirOwn) {
  const Recipe recipe = [](Maker& maker) {
    return std::vector{(maker.input(float32, {700}) + maker.constant(float32, {700})) * maker.constant(float32, {700}) +
                       1.0};
  };
  ir::Graph original;
  ir::Graph written;
  build(original, recipe, 0, Data::integers);
  build(written, recipe, 0, Data::integers);
  const onnx::EncodingOptions options{.inline_limit = 5000, .external_location = "net.data"};
  const onnx::Encoded encoded = onnx::encode(written, interface_of(written), options);
  ASSERT_EQ(encoded.external.size(), 2);
  EXPECT_EQ(encoded.external[1].offset, 2 * 4096);
  EXPECT_LT(encoded.model.size(), 1000);

  const harness::Folder folder;
  onnx::store(encoded, folder / "net.onnx", options);
  const Tensors inputs = random_inputs(original, 0, Data::integers);
  EXPECT_EQ(first_difference(evaluate(Model::load(folder / "net.onnx"), inputs), evaluate(original, inputs), 0), "");

  // As a writer leaves them if it is killed between its two renames.
  copy_file(folder / "net.onnx", folder / "old.onnx");
  onnx::Encoded changed = encoded;
  std::swap(changed.external[0].data, changed.external[1].data);
  onnx::store(changed, folder / "net.onnx", options);
  EXPECT_THROW(Model::load(folder / "old.onnx"), Error);

  // The data is no longer that of the model that is replaced.
  onnx::store({.model = "another"}, folder / "net.onnx", options);
  EXPECT_THROW(onnx::store(encoded, folder / "net.onnx", options), Error);
}

TEST(WrittenOnnx, TakesFreeSizesAsInputsForABackend) {
  ir::Tape tape;
  ir::Graph graph;
  const ir::Dim count = tape.parameter(3) * 2;
  graph.set_outputs({iota(graph, {count}, 0)});
  const onnx::Encoded encoded = onnx::encode(graph, interface_of(graph), {.is_given_sizes = true});
  ASSERT_EQ(encoded.sizes.size(), 1);
  EXPECT_TRUE(same(encoded.sizes[0].size, count));
  const Model model = Model::load(std::as_bytes(std::span(encoded.model)));
  EXPECT_EQ(model.inputs(), (std::vector<Port>{{encoded.sizes[0].name, int64, std::vector<Dimension>{1}}}));
}

}  // namespace
}  // namespace weft::differential
