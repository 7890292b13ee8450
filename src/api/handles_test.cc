#include <gmock/gmock.h>

#include <array>

#include "weft/weft.hpp"

namespace weft {
namespace {

Graph build_square(const Context& context, int64_t size) {
  GraphBuilder builder(context);
  const Operand x = builder.input("x", {float32, {size, size}});
  return builder.build({{"square", builder.matmul(x, x)}, {"negated", builder.neg(x)}});
}

Tensor ones(const Context& context, std::vector<float>& data, int64_t size) {
  data.assign(size * size, 1);
  return context.wrap_tensor({float32, {size, size}}, std::as_writable_bytes(std::span(data)));
}

float last_of(const Tensor& tensor) {
  return reinterpret_cast<const float*>(tensor.bytes().data())[tensor.descriptor().element_count() - 1];
}

TEST(Handles, MayBeMembersThatAreSetLater) {
  struct Holder {
    Model model;
    Graph graph;
    Stream stream;
    Tensor tensor;
  } holder;
  const Context context;
  EXPECT_FALSE(holder.model || holder.graph || holder.stream || holder.tensor);
  EXPECT_THROW(context.compile(holder.model), Error);
  EXPECT_THROW(holder.graph.inputs(), Error);
  EXPECT_THROW(holder.graph.select({}), Error);
  EXPECT_THROW(holder.graph.prepare({}), Error);
  EXPECT_THROW(holder.stream.reset(), Error);
  EXPECT_THROW(holder.tensor.descriptor(), Error);

  holder.graph = build_square(context, 2).select({.outputs = {"negated"}});
  std::vector<float> data;
  EXPECT_THROW(context.run(holder.graph, std::array{NamedTensor{"x", holder.tensor}}), Error);
  holder.tensor = ones(context, data, 2);
  const std::vector<Tensor> outputs = context.run(holder.graph, std::array{NamedTensor{"x", holder.tensor}});
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(last_of(outputs[0]), -1);
}

TEST(Handles, APoolMayRunOnTheHostsThreadsInAnyOrder) {
  int jobs = 0;
  const ThreadPool pool(4, [&](int count, const std::function<void(int)>& work) {
    ++jobs;
    while (count > 0) work(--count);
  });
  const Context context({.backend = "cpu"}, pool);
  std::vector<float> data;
  const std::array inputs{NamedTensor{"x", ones(context, data, 300)}};
  const Graph graph = build_square(context, 300).select({.outputs = {"square"}});
  EXPECT_EQ(last_of(context.run(graph, inputs)[0]), 300);
  EXPECT_GT(jobs, 0);
}

}  // namespace
}  // namespace weft
