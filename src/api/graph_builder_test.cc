// The rules of WebNN's objects.
#include "weft/graph_builder.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

#include "harness/backends.h"
#include "harness/refusal.h"

namespace weft {
namespace {

using harness::refusal;
using testing::ElementsAre;
using testing::HasSubstr;

const OperandDescriptor pair{float32, {2}};
const std::vector<float> one_two{1, 2};

class Objects : public testing::TestWithParam<std::string> {
 protected:
  Tensor tensor(const std::vector<int64_t>& shape = {2}) const {
    Tensor made = context.create_tensor({float32, shape}, {.readable = true, .writable = true});
    std::vector<float> counting(made.descriptor().element_count());
    std::iota(counting.begin(), counting.end(), 1);
    context.write_tensor(made, std::as_bytes(std::span(counting)));
    return made;
  }

  Tensor constant_tensor() const { return context.create_constant_tensor(pair, std::as_bytes(std::span(one_two))); }

  std::vector<float> read(const Tensor& from) const {
    std::vector<float> elements(from.descriptor().element_count());
    context.read_tensor(from, std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  Graph negation() { return builder.build({{"y", builder.neg(builder.input("x", pair))}}); }

  Context context = harness::make_context(GetParam());
  GraphBuilder builder{context};
};

class DynamicDimensions : public Objects {};

TEST_P(Objects, TensorsStartAsZerosAndDoOnlyWhatTheyWereMadeFor) {
  std::vector<std::byte> bytes(8);
  const Tensor readable = context.create_tensor(pair, {.readable = true});
  EXPECT_THAT(read(readable), ElementsAre(0, 0));
  EXPECT_THAT(refusal([&] { context.write_tensor(readable, bytes); }), HasSubstr("not writable"));
  const Tensor writable = context.create_tensor(pair, {.writable = true});
  EXPECT_THAT(refusal([&] { read(writable); }), HasSubstr("not readable"));
  EXPECT_THAT(refusal([&] { read(constant_tensor()); }), HasSubstr("not readable"));
  EXPECT_THAT(refusal([&] { context.write_tensor(constant_tensor(), bytes); }), HasSubstr("not writable"));
  bytes.pop_back();
  EXPECT_EQ(refusal([&] { context.write_tensor(writable, bytes); }), "the data has 7 bytes, but float32[2] takes 8");
  EXPECT_EQ(refusal([&] { context.read_tensor(readable, bytes); }), "the data has 7 bytes, but float32[2] takes 8");
  EXPECT_THAT(refusal([&] { context.create_constant_tensor(pair, bytes); }), HasSubstr("7 bytes"));
  EXPECT_THAT(refusal([&] { builder.constant(pair, bytes); }), HasSubstr("7 bytes"));
}

TEST_P(Objects, DispatchNeedsNoUsageFlags) {
  const Graph graph = negation();
  const Tensor between = context.create_tensor(pair);
  const Tensor result = context.create_tensor(pair, {.readable = true});
  context.dispatch(graph, {{"x", tensor()}}, {{"y", between}});
  context.dispatch(graph, {{"x", between}}, {{"y", result}});
  EXPECT_EQ(read(result), one_two);
}

TEST_P(Objects, DispatchRefusesWhatDoesNotFit) {
  const Graph graph = negation();
  const auto dispatch = [&](const Tensor& x, const Tensor& y) {
    return refusal([&] { context.dispatch(graph, {{"x", x}}, {{"y", y}}); });
  };
  Tensor x = tensor();
  EXPECT_EQ(dispatch(x, x), R"("x" and "y" are given the same tensor)");
  EXPECT_THAT(dispatch(tensor({3}), x), HasSubstr(R"(input "x" is float32[3])"));
  EXPECT_THAT(dispatch(x, tensor({1, 2})), HasSubstr(R"(output "y" is float32[1,2])"));
  EXPECT_THAT(dispatch(constant_tensor(), x), HasSubstr("is a constant tensor"));
  EXPECT_THAT(refusal([&] { context.dispatch(graph, {}, {{"y", x}}); }), HasSubstr(R"(missing input "x")"));
  EXPECT_THAT(refusal([&] { context.dispatch(graph, {{"x", x}}, {}); }), HasSubstr(R"(missing output "y")"));

  std::vector<float> memory(3);
  const auto wrap = [&](int first) {
    return context.wrap_tensor(pair, std::as_writable_bytes(std::span(memory).subspan(first, 2)));
  };
  EXPECT_EQ(dispatch(wrap(0), wrap(1)), R"("x" and "y" are given the same memory)");
  x.destroy();
  EXPECT_EQ(dispatch(x, tensor()), R"(input "x" was destroyed)");
  EXPECT_THAT(read(context.run(graph, {{"x", tensor()}})[0]), ElementsAre(-1, -2));
}

TEST_P(Objects, NothingServesAnotherContextOrBuilder) {
  const Context other = harness::make_context(GetParam());
  GraphBuilder stranger(other);
  const Operand foreign = stranger.neg(stranger.input("x", pair));
  EXPECT_EQ(refusal([&] { builder.relu(foreign); }), "relu: input belongs to another builder");
  EXPECT_EQ(refusal([&] { builder.build({{"y", foreign}}); }), R"(build: output "y" belongs to another builder)");
  EXPECT_EQ(refusal([&] { stranger.constant(constant_tensor()); }), "constant: the tensor belongs to another context");
  const Graph graph = stranger.build({{"y", foreign}});
  EXPECT_EQ(refusal([&] { context.run(graph, {{"x", tensor()}}); }), "the graph belongs to another context");
  EXPECT_EQ(refusal([&] { other.run(graph, {{"x", tensor()}}); }), R"(input "x" belongs to another context)");
  EXPECT_EQ(refusal([&] { other.read_tensor(tensor(), {}); }), "the tensor belongs to another context");
}

TEST_P(Objects, ARefusedBuildLeavesTheBuilderUsableAndAnAcceptedOneEndsIt) {
  const Operand x = builder.input("x", pair);
  const Operand y = builder.neg(x);
  EXPECT_EQ(refusal([&] { builder.build({}); }), "build: there are no outputs");
  EXPECT_EQ(refusal([&] { builder.build({{"", y}}); }), "build: an output's name is empty");
  EXPECT_EQ(refusal([&] { builder.build({{"y", y}, {"y", y}}); }), R"(build: output "y" is given twice)");
  EXPECT_EQ(refusal([&] { builder.build({{"y", Operand()}}); }), R"(build: output "y" is an empty Operand)");
  EXPECT_THAT(refusal([&] { builder.build({{"y", x}}); }), HasSubstr("pass it through identity"));
  EXPECT_THAT(refusal([&] { builder.build({{"y", builder.constant(float32, 1)}}); }), HasSubstr("identity"));
  EXPECT_EQ(refusal([&] { builder.input("x", pair); }), R"(input "x": another input has that name)");
  EXPECT_THAT(read(context.run(builder.build({{"y", y}}), {{"x", tensor()}})[0]), ElementsAre(-1, -2));

  const std::function<void()> calls[]{[&] { builder.build({{"y", y}}); }, [&] { builder.input("z", pair); },
                                      [&] { builder.constant(float32, 1); }, [&] { builder.relu(x); },
                                      [&] { builder.apply("relu", {{"input", x}}); }};
  for (const auto& call : calls) EXPECT_THAT(refusal(call, ErrorKind::invalid_state), HasSubstr("a new builder"));
}

TEST_P(Objects, OnlyTheInputsThatAnOutputNeedsBelongToTheGraph) {
  builder.relu(builder.input("unused", pair));
  const Graph graph = builder.build({{"größe 🙂", builder.neg(builder.input("größe 🙂", pair))}});
  EXPECT_THAT(graph.inputs(), ElementsAre(Port{"größe 🙂", float32, {{Dimension(2)}}}));
  EXPECT_THAT(refusal([&] { context.run(graph, {{"unused", tensor()}}); }), HasSubstr(R"(no input "unused")"));
  EXPECT_THAT(read(context.run(graph, {{"größe 🙂", tensor()}})[0]), ElementsAre(-1, -2));
}

TEST_P(Objects, ConstantsAreCopiedWhenTheyAreGiven) {
  std::vector<float> data = one_two;
  const Operand constant = builder.constant(pair, std::as_bytes(std::span(data)));
  data[0] = 9;
  EXPECT_EQ(read(context.run(builder.build({{"y", builder.identity(constant)}}), {})[0]), one_two);
}

TEST_P(Objects, AConstantTensorServesSeveralGraphsAndMayGoOnceTheyAreBuilt) {
  EXPECT_THAT(refusal([&] { builder.constant(tensor()); }), HasSubstr("not constant"));
  Tensor shared = constant_tensor();
  GraphBuilder second(context);
  GraphBuilder late(context);
  const Operand too_late = late.neg(late.constant(shared));
  const Graph sum = builder.build({{"y", builder.add(builder.input("x", pair), builder.constant(shared))}});
  const Graph negated = second.build({{"y", second.neg(second.constant(shared))}});
  shared.destroy();
  EXPECT_THAT(read(context.run(sum, {{"x", tensor()}})[0]), ElementsAre(2, 4));
  EXPECT_THAT(read(context.run(negated, {})[0]), ElementsAre(-1, -2));
  EXPECT_THAT(refusal([&] { late.build({{"y", too_late}}); }), HasSubstr("destroyed too soon"));
  EXPECT_EQ(refusal([&] { late.constant(shared); }), "constant: the tensor was destroyed");
  EXPECT_NO_THROW(late.build({{"y", late.neg(late.input("x", pair))}})) << "no output depends on the tensor";
}

TEST_P(Objects, WhatWasDestroyedSaysSo) {
  Graph graph = negation();
  const Tensor x = tensor();
  GraphBuilder open(context);
  graph.destroy();
  graph.destroy();
  EXPECT_EQ(refusal([&] { context.run(graph, {{"x", x}}); }, ErrorKind::invalid_state), "the graph was destroyed");
  context.destroy();
  EXPECT_EQ(refusal([&] { x.bytes(); }), "the tensor was destroyed");
  const std::function<void()> calls[]{[&] { tensor(); }, [&] { constant_tensor(); }, [&] { read(x); },
                                      [&] { const GraphBuilder another(context); }, [&] { open.input("x", pair); }};
  for (const auto& call : calls) {
    EXPECT_THAT(refusal(call, ErrorKind::invalid_state), HasSubstr("the context was destroyed"));
  }
}

TEST_P(Objects, HandlesMayGoInAnyOrder) {
  std::vector<int> order{0, 1, 2, 3, 4};
  do {
    std::optional<Context> own = harness::make_context(GetParam());
    std::optional<GraphBuilder> maker(*own);
    std::optional<Operand> operand = maker->neg(maker->constant(float32, 1));
    std::optional<Graph> graph = maker->build({{"y", *operand}});
    std::optional<Tensor> result = own->run(*graph, {})[0];
    const std::function<void()> drop[]{[&] { own.reset(); }, [&] { maker.reset(); }, [&] { operand.reset(); },
                                       [&] { graph.reset(); }, [&] { result.reset(); }};
    for (const int next : order) {
      drop[next]();
      EXPECT_TRUE(!operand || operand->data_type() == float32);
      EXPECT_TRUE(!result || *reinterpret_cast<const float*>(result->bytes().data()) == -1);
      EXPECT_TRUE(!own || !graph || own->run(*graph, {}).size() == 1);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST_P(Objects, FourBitElementsLieTwoToAByteLowHalfFirst) {
  const Operand x = builder.input("x", {int4, {3}});
  const Graph graph = builder.build({{"wide", builder.cast(x, float32)}, {"reversed", builder.reverse(x)}});
  std::byte packed[]{std::byte{0xe1}, std::byte{0xa7}};
  const std::vector<Tensor> results = context.run(graph, {{"x", context.wrap_tensor({int4, {3}}, packed)}});
  EXPECT_THAT(read(results[0]), ElementsAre(1, -2, 7));
  EXPECT_THAT(std::vector(results[1].bytes().begin(), results[1].bytes().end()),
              ElementsAre(std::byte{0xe7}, std::byte{0x01}));
}

TEST_P(DynamicDimensions, TakeAnySizeUpToTheirMaximum) {
  const Operand x = builder.input("x", {float32, {Dimension::free("batch", 3), 2}});
  const Operand y = builder.reduce_sum(x, {.axes = {1}});
  EXPECT_THAT(y.shape(), ElementsAre(Dimension::free("batch", 3)));
  const Graph graph = builder.build({{"y", y}, {"shape", builder.cast(builder.shape(x), float32)}});
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({1, 2})}})[0]), ElementsAre(3));
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({3, 2})}})[0]), ElementsAre(3, 7, 11));
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({2, 2})}})[1]), ElementsAre(2, 2));
  EXPECT_THAT(refusal([&] { context.run(graph, {{"x", tensor({4, 2})}}); }), HasSubstr("axis 0 is 3 at most"));
}

TEST_P(DynamicDimensions, MayBeZero) {
  const Operand x = builder.input("x", {float32, {Dimension::free("batch"), 2}});
  const Operand scores = builder.softmax(builder.gemm(x, x, {.b_transpose = true}), 1);
  const Graph graph = builder.build({{"scores", scores}, {"total", builder.reduce_sum(x, {.axes = {0}})}});
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({1, 2})}})[0]), ElementsAre(1));
  const std::vector<Tensor> results = context.run(graph, {{"x", tensor({0, 2})}});
  EXPECT_THAT(results[0].descriptor().shape, ElementsAre(0, 0));
  EXPECT_THAT(read(results[1]), ElementsAre(0, 0));
}

TEST_P(DynamicDimensions, OfOneNameHaveOneSize) {
  const Operand a = builder.input("a", {float32, {Dimension::free("n")}});
  EXPECT_THAT(refusal([&] { builder.input("b", {float32, {Dimension::free("n", 4)}}); }), HasSubstr("another maximum"));
  const Graph graph = builder.build({{"y", builder.add(a, builder.input("b", {float32, a.shape()}))}});
  EXPECT_THAT(read(context.run(graph, {{"a", tensor()}, {"b", tensor()}})[0]), ElementsAre(2, 4));
  EXPECT_EQ(refusal([&] { context.run(graph, {{"a", tensor()}, {"b", tensor({1})}}); }),
            R"(axis 0 of input "b" has size 1, but the dimension "n" is 2 elsewhere)");
}

TEST_P(DynamicDimensions, OfAResultCanShapeAnother) {
  const Operand a = builder.input("a", {float32, {Dimension::free("m")}});
  const Operand b = builder.input("b", {float32, {Dimension::free("n")}});
  const Operand one = builder.constant(float32, 1);
  const auto count = [&](const Operand& of) { return builder.reduce_sum(builder.expand(one, of.shape())); };
  const Graph graph =
      builder.build({{"joined", count(builder.concat({a, b}, 0))}, {"broadcast", count(builder.add(a, b))}});
  for (const auto& [m, n] : {std::pair{3, 1}, {1, 3}, {2, 2}}) {
    const std::vector<Tensor> counts = context.run(graph, {{"a", tensor({m})}, {"b", tensor({n})}});
    EXPECT_THAT(read(counts[0]), ElementsAre(m + n));
    EXPECT_THAT(read(counts[1]), ElementsAre(std::max(m, n)));
  }
}

TEST_P(DynamicDimensions, AreCheckedWhenTheirSizeIsKnown) {
  const Operand x = builder.input("x", {float32, {Dimension(), 2}});
  EXPECT_EQ(refusal([&] { builder.softmax(x, 2); }), "softmax: input (float32[?,2]) has no axis 2");
  EXPECT_THAT(refusal([&] { builder.squeeze(x); }), HasSubstr("axes must be given"));
  EXPECT_THAT(refusal([&] { builder.gather_nd(x, builder.input("at", {int32, {Dimension()}})); }),
              HasSubstr("cannot be free"));
  const Operand indices = builder.expand(builder.constant(int32, 1), {3, 1});
  const Graph graph = builder.build({{"y", builder.gather_elements(x, indices, {.axis = 1, .label = "pick"})}});
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({3, 2})}})[0]), ElementsAre(2, 4, 6));
  EXPECT_THAT(refusal([&] { context.run(graph, {{"x", tensor({2, 2})}}); }), HasSubstr(R"(gatherElements "pick")"));
  EXPECT_EQ(refusal([&] { context.run(graph, {{"x", tensor({4, 2})}}); }),
            R"(gatherElements "pick": indices (int32[3,1]) must have the shape [4,1])");
}

TEST_P(DynamicDimensions, PassThroughWindowsAndResampling) {
  const Operand x = builder.input("x", {float32, {1, 1, 1, Dimension::free("width")}});
  const Operand pooled = builder.max_pool2d(
      x, {.window_dimensions = {1, 100}, .strides = {1, 100}, .output_shape_rounding = RoundingType::ceil});
  const Graph graph =
      builder.build({{"y", builder.reshape(builder.resample2d(pooled, {.scales = {1, 2}}), {Dimension(), 2})}});
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({1, 1, 1, 100})}})[0]), ElementsAre(100, 100));
  EXPECT_THAT(read(context.run(graph, {{"x", tensor({1, 1, 1, 150})}})[0]), ElementsAre(100, 100, 150, 150));
}

INSTANTIATE_TEST_SUITE_P(, Objects, testing::ValuesIn(harness::backends()),
                         [](const auto& info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(, DynamicDimensions, testing::ValuesIn(harness::backends()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft
