// Many threads on one model. `make sanitize` runs these under ThreadSanitizer too.
#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "base/function_ref.h"
#include "harness/folder.h"
#include "stress/extent.h"
#include "stress/networks.h"
#include "weft/weft.hpp"

namespace weft::stress {
namespace {

// They start together, so that they meet in whatever is done only once.
void on_many_threads(FunctionRef<void(int thread)> body) {
  constexpr int count = 16;
  std::latch start(count);
  std::vector<std::jthread> threads(count);
  for (int thread = 0; thread < count; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(thread));
    });
  }
}

// They are more than a graph keeps traces for, and some are large enough for the pool.
void run_changing_shapes(const Context& context, const Graph& graph, const Network& network, int thread) {
  for (int turn = 0; turn < extent(10, 100); ++turn) {
    const int64_t rows = turn % 5 == 4 ? 2000 + thread : 1 + (thread + turn * 7) % 20;
    EXPECT_TRUE(runs_right(context, graph, network, rows)) << rows << " rows";
  }
}

using ManyThreads = testing::TestWithParam<Network>;

TEST_P(ManyThreads, ShareOneGraph) {
  for (const char* backend : {"cpu", "reference"}) {
    const Context context({.backend = backend, .threads = 3});
    const Graph graph = context.compile(GetParam().make());
    on_many_threads([&](int thread) {
      if (context.backend() == "cpu") run_changing_shapes(context, graph, GetParam(), thread);
      EXPECT_TRUE(runs_right(context, graph, GetParam(), 1 + thread));
      EXPECT_TRUE(graph.nodes_on_cpu().empty());
    });
  }
}

TEST_P(ManyThreads, CompileAndSaveOneModelInSeveralContexts) {
  const Model model = GetParam().make();
  const std::array contexts{Context({.threads = 1}), Context({.threads = 3}),
                            Context({.threads = 2, .precision = Precision::strict})};
  const harness::Folder folder;
  on_many_threads([&](int thread) {
    const Context& context = contexts[thread % contexts.size()];
    run_changing_shapes(context, context.compile(model), GetParam(), thread);
    model.save(folder / "shared.onnx");
    EXPECT_TRUE(runs_right(context, context.compile(Model::load(folder / "shared.onnx")), GetParam(), 3));
  });
}

// The weights are large enough for the pool to pack them, and the caches outgrow their buffers.
TEST(ManyStreams, ShareOneGraph) {
  constexpr int64_t width = 256;
  const Context context({.threads = 3});
  GraphBuilder builder(context);
  const std::vector<float> weights(width * width, 1.0F / width);
  const Operand keys = builder.matmul(builder.input("x", {float32, {1, Dimension::free("tokens"), width}}),
                                      builder.constant({float32, {width, width}}, std::as_bytes(std::span(weights))));
  const Operand present =
      builder.concat({builder.input("past", {float32, {1, Dimension::free("length"), width}}), keys}, 1);
  const Graph graph = builder.build({{"present", present}, {"y", builder.reduce_sum(present)}});
  on_many_threads([&](int thread) {
    const Stream stream(graph, {.state_type = thread % 2 == 0 ? float32 : float16});
    const int64_t tokens = 20 + thread;
    std::vector<float> x(tokens * width, static_cast<float>(thread));
    const Tensor input = context.wrap_tensor({float32, {1, tokens, width}}, std::as_writable_bytes(std::span(x)));
    for (int turn = 1; turn <= 10; ++turn) {
      const Tensor y = context.run(stream, {{"x", input}}).at(0);
      EXPECT_EQ(*reinterpret_cast<const float*>(y.bytes().data()), static_cast<float>(turn * tokens * width * thread));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Stress, ManyThreads, testing::ValuesIn(networks()),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace weft::stress
