// No part of weft recurses along a graph. bench/large_graphs.cc measures how its time grows.
#include "stress/large_graphs.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include "harness/folder.h"
#include "stress/extent.h"

namespace weft::stress {
namespace {

// It has less than 128 bytes for each node, even of the quick extent.
void on_small_stack(FunctionRef<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 128 << 10), 0);
  const auto start = [](void* argument) -> void* {
    EXPECT_NO_THROW((*static_cast<FunctionRef<void()>*>(argument))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

using LargeGraphs = testing::TestWithParam<LargeGraph>;

TEST_P(LargeGraphs, GiveTheRightResultsOnASmallStack) {
  const harness::Folder folder;
  on_small_stack([&] {
    go_through(GetParam(), extent(1040, 100'000), folder / "",
               [](const std::string& name, FunctionRef<void()> phase) { EXPECT_NO_THROW(phase()) << name; });
  });
}

// No format but these two can state a size that is computed.
TEST(LargeGraph, OfSizesIsWrittenOnASmallStack) {
  GraphBuilder b(Context({.threads = 1}));
  const Operand x = b.input("x", {float32, {Dimension::free("rows")}});
  Operand y = x;
  const int nodes = extent(2000, 100'000);
  for (int node = 0; node < nodes; ++node) y = b.concat({y, x}, 0);
  const Model model = b.build_model({{"y", b.expand(b.constant(float32, 1), y.shape())}});
  const harness::Folder folder;
  on_small_stack([&] {
    model.save(folder / "graph.mlir");
    model.save(folder / "graph.onnx");
  });
  const Context context({.threads = 1});
  const Graph graph = context.compile(Model::load(folder / "graph.onnx"));
  const Tensor ones = context.run(graph, {{"x", context.create_tensor({float32, {2}})}})[0];
  EXPECT_EQ(ones.descriptor().element_count(), 2 * (nodes + 1));
}

INSTANTIATE_TEST_SUITE_P(Stress, LargeGraphs, testing::ValuesIn(large_graphs().begin(), large_graphs().end()),
                         [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace weft::stress
