// A graph that is in use for long holds no more memory at the end than near the start.
#include <gtest/gtest.h>

#include "api/state.h"
#include "stress/extent.h"
#include "stress/heap.h"
#include "stress/networks.h"

namespace weft::stress {
namespace {

using LongUse = testing::TestWithParam<Network>;

TEST_P(LongUse, DispatchesLeaveMemoryAsItWas) {
  const Context context({.threads = 2});
  const Graph graph = context.compile(GetParam().make());
  const Tensor x = example_input(context, 2);
  const Tensor y = context.create_tensor(x.descriptor(), {.readable = true});
  const auto held_after = [&](int dispatches) {
    for (int count = 0; count < dispatches; ++count) context.dispatch(graph, {{"x", x}}, {{"y", y}});
    return bytes_held();
  };
  const int64_t at_first = held_after(10);
  EXPECT_EQ(held_after(extent(20'000, 1'000'000)), at_first);
  EXPECT_TRUE(holds_only(y, GetParam().result(2)));
}

TEST_P(LongUse, NewShapesLeaveMemoryAsItWas) {
  constexpr int first_shapes = 100;
  const int shapes = extent(600, 10'000);
  const Context context({.threads = 2});
  const Graph graph = context.compile(GetParam().make());
  const auto run = [&](int64_t rows) { ASSERT_TRUE(runs_right(context, graph, GetParam(), rows)); };
  // Working memory has room to grow, and goes with its trace, so it is measured after the same two runs.
  const auto held_at_rest = [&] {
    run(1);
    run(shapes);
    return bytes_held();
  };
  int64_t at_first = 0;
  // The largest comes first, so that no later one needs more. The rest are in no order.
  for (int count = 0; count < shapes; ++count) {
    run(shapes - count * 7919 % shapes);
    if (count == first_shapes) at_first = held_at_rest();
  }
  // One small block for each shape would be more than this.
  const int64_t growth = held_at_rest() - at_first;
  RecordProperty("growth", std::to_string(growth));
  EXPECT_LT(growth, 16 * (shapes - first_shapes));
  const size_t traces = Access::state(graph)->executable->traces().statistics().traces;
  EXPECT_EQ(std::cmp_greater_equal(traces, shapes), GetParam().name == "traced_anew") << traces << " traces";
}

TEST_P(LongUse, GraphsComeAndGoAndLeaveNothing) {
  const Context context({.threads = 1});
  const Model model = GetParam().make();
  const auto held_after = [&](int graphs) {
    for (int count = 0; count < graphs; ++count)
      EXPECT_TRUE(runs_right(context, context.compile(model), GetParam(), 9));
    return bytes_held();
  };
  const int graphs = extent(200, 5000);
  const int64_t at_first = held_after(100);
  EXPECT_LT(held_after(graphs) - at_first, 16 * graphs);
}

INSTANTIATE_TEST_SUITE_P(Stress, LongUse, testing::ValuesIn(networks()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace weft::stress
