// Limits and cancellation, through the public API. Those that need control flow are tested on ONNX and TOSA files.
#include <gmock/gmock.h>

#include <thread>

#include "base/budget.h"
#include "harness/folder.h"
#include "harness/refusal.h"
#include "weft/weft.hpp"

namespace weft {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string excess(const std::function<void()>& call) { return harness::refusal(call, ErrorKind::over_limit); }

class Limited : public testing::TestWithParam<const char*> {
 protected:
  // Runs y = body(x) on zeros.
  void run(const Limits& limits, const OperandDescriptor& x,
           const std::function<Operand(GraphBuilder&, Operand)>& body) const {
    GraphBuilder builder(context, limits);
    const Graph graph = builder.build({{"y", body(builder, builder.input("x", x))}});
    context.run(graph, {{"x", context.create_tensor(x)}});
  }

  Context context{{.backend = GetParam(), .threads = 1}};
};
INSTANTIATE_TEST_SUITE_P(, Limited, testing::Values("reference", "cpu"));

TEST_P(Limited, ABuilderKeepsToItsRankAndNodes) {
  GraphBuilder builder(context, {.rank = 2, .nodes = 3});
  const Operand x = builder.input("x", {float32, {4}});
  EXPECT_EQ(excess([&] { builder.input("cube", {float32, {1, 1, 4}}); }),
            R"(input "cube": a tensor has 3 axes, but the limit "rank" is 2)");
  const Operand y = builder.neg(builder.abs(x));
  EXPECT_EQ(excess([&] { builder.exp(y, {.label = "last"}); }),
            R"(exp "last": the model comes to 4 nodes or more, but the limit "nodes" is 3)");
  EXPECT_EQ(builder.build({{"y", y}}).outputs().size(), 1);
}

TEST_P(Limited, ALoadedModelKeepsItsLimits) {
  GraphBuilder builder(context);
  const Operand y = builder.expand(builder.input("x", {float32, {1}}), {1000});
  const harness::Folder folder;
  builder.build_model({{"y", y}}).save(folder / "wide.webnn");
  const Tensor x = context.create_tensor({float32, {1}});
  const Graph graph = context.compile(Model::load(folder / "wide.webnn", {.tensor_bytes = 3999}));
  EXPECT_EQ(excess([&] { context.run(graph, {{"x", x}}); }),
            utf8_of(folder / "wide.webnn") +
                R"(: output "y": the model needs 4000 bytes or more, but the limit "tensor_bytes" is 3999)");
  EXPECT_THAT(excess([&] { Model::load(folder / "wide.webnn", {.nodes = 1}); }), HasSubstr("wide.webnn"));
}

TEST_P(Limited, OutputsThatTheCallerKeepsDoNotCount) {
  GraphBuilder builder(context, {.tensor_bytes = 200'000});
  const Graph graph = builder.build({{"y", builder.neg(builder.input("x", {float32, {1000}}))}});
  std::vector<Tensor> kept{context.create_tensor({float32, {1000}})};
  while (kept.size() < 100) kept.push_back(context.run(graph, {{"x", kept[0]}})[0]);
  EXPECT_EQ(kept.back().bytes().size(), 4000);
}

TEST_P(Limited, ManyTensorsCountTogether) {
  const auto fan = [](GraphBuilder& builder, const Operand& x) {
    std::vector<Operand> sums{builder.expand(x, {1, 1000})};
    while (sums.size() < 20) sums.push_back(builder.cumulative_sum(sums.back(), 1));
    Operand total = sums.back();
    for (; !sums.empty(); sums.pop_back()) total = builder.cumulative_sum(builder.add(total, sums.back()), 1);
    return builder.reduce_max(total);
  };
  run({.tensor_bytes = 400'000}, {float32, {1}}, fan);
  EXPECT_THAT(excess([&] { run({.tensor_bytes = 40'000}, {float32, {1}}, fan); }), HasSubstr("tensor_bytes"));
}

TEST_P(Limited, PaddingCounts) {
  const auto pool = [](GraphBuilder& builder, const Operand& x) {
    constexpr int64_t side = 1 << 19;
    return builder.apply("maxPool2d", {{"input", x}},
                         {{"windowDimensions", {side, side}}, {"padding", {side - 1, 0, side - 1, 0}}}, "vast")[0];
  };
  EXPECT_THAT(excess([&] { run({}, {float32, {1, 1, 1, 1}}, pool); }),
              AllOf(HasSubstr("vast"), HasSubstr("tensor_bytes")));
}

TEST_P(Limited, RecurrentStepsCountAsNodesOrAsSteps) {
  const auto recur = [](GraphBuilder& builder, const Operand& x) {
    constexpr int64_t steps = 1 << 30;
    const Operand weights = builder.expand(x, {1, 3, 1});
    return builder.gru(builder.expand(x, {steps, 1, 1}), weights, weights, steps, 1)[0];
  };
  EXPECT_THAT(excess([&] { run({}, {float32, {1}}, recur); }),
              AllOf(HasSubstr("gru"), HasSubstr(GetParam() == std::string("cpu") ? R"("loop_steps")" : R"("nodes")")));
}

TEST(Limits, FoldingIsRefusedBeforeItIsDone) {
  const auto build = [](int64_t count, const Limits& limits) {
    GraphBuilder builder(Context({.backend = "cpu", .threads = 1}), limits);
    const Operand ramp =
        builder.cumulative_sum(builder.expand(builder.constant(float32, 1), {count}), 0, {.label = "ramp"});
    builder.build({{"y", builder.add(builder.input("x", {float32, {1}}), ramp)}});
  };
  build(1000, {.folded_bytes = 10'000});
  EXPECT_THAT(excess([&] { build(1000, {.folded_bytes = 1000}); }),
              AllOf(HasSubstr("ramp"), HasSubstr("folded_bytes")));
  EXPECT_THAT(excess([&] { build(INT32_MAX, {}); }), HasSubstr("folded_bytes"));
}

TEST(Limits, WeightsThatRepeatOneNumberCountAsFolded) {
  GraphBuilder builder(Context({.backend = "cpu", .threads = 1}), {.folded_bytes = 1'000'000});
  Operand y = builder.input("x", {float32, {8, 256}});
  for (int layer = 2; layer < 6; ++layer)
    y = builder.matmul(y, builder.expand(builder.constant(float32, layer), {256, 256}));
  EXPECT_THAT(excess([&] { builder.build({{"y", y}}); }), HasSubstr("folded_bytes"));
}

// Large enough that the CPU engine takes it an item, or a band of rows, at a time.
class Cancellation : public testing::TestWithParam<std::tuple<const char*, int64_t, int64_t>> {
 protected:
  Cancellation() {
    std::vector<float> values(x.descriptor().element_count());
    for (size_t index = 0; index < values.size(); ++index) values[index] = static_cast<float>(index % 7) - 3;
    context.write_tensor(x, std::as_bytes(std::span(values)));
    GraphBuilder builder(context);
    const auto weights = [&](int64_t rows) {
      return builder.constant({float32, {rows, 16}}, std::as_bytes(std::span(values).first(rows * 16)));
    };
    const Operand wide = builder.tanh(builder.matmul(builder.input("x", x.descriptor()), weights(4)));
    graph = builder.build({{"y", builder.reduce_max(builder.matmul(wide, weights(16)), {.axes = {{0, 1}}})}});
  }

  std::vector<std::byte> run(const std::stop_token& stop = {}) const {
    const Tensor y = context.run(graph.value(), {{"x", x}}, stop)[0];
    return {y.bytes().begin(), y.bytes().end()};
  }

  Context context{{.backend = std::get<0>(GetParam()), .threads = 1}};
  Tensor x =
      context.create_tensor({float32, {std::get<1>(GetParam()), std::get<2>(GetParam()), 128, 4}}, {.writable = true});
  std::optional<Graph> graph;
};
INSTANTIATE_TEST_SUITE_P(, Cancellation,
                         testing::Values(std::tuple{"reference", 1, 2}, std::tuple{"cpu", 6, 128},
                                         std::tuple{"cpu", 1, 384}));

TEST_P(Cancellation, AtAnyStepLeavesTheGraphWorking) {
  const std::vector<std::byte> expected = run();
  int polls = 0;
  const auto count = [&] { ++polls; };
  {
    const Interruptible scope(count);
    run();
  }
  ASSERT_GT(polls, 6);
  for (int last = 0; last < polls; ++last) {
    {
      const auto check = [last, left = std::make_shared<int>(last)] {
        if ((*left)-- == 0) throw std::domain_error(std::to_string(last));
      };
      const Interruptible scope(check);
      EXPECT_THROW(run(), std::domain_error);
    }
    ASSERT_EQ(run(), expected) << last;
  }
}

TEST_P(Cancellation, ComesFromAnotherThread) {
  const std::vector<std::byte> expected = run();
  std::string message;
  std::atomic<bool> has_run{false};
  std::jthread worker([&](const std::stop_token& stop) {
    const auto forever = [&] {
      for (;; has_run = true) run(stop);
    };
    message = harness::refusal(forever, ErrorKind::cancelled);
    has_run = true;
  });
  while (!has_run) std::this_thread::yield();
  worker.request_stop();
  worker.join();
  EXPECT_EQ(message, "the run was cancelled");
  EXPECT_EQ(run(), expected);
}

}  // namespace
}  // namespace weft
