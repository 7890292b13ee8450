#include "weft/stream.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "weft/graph_builder.h"

namespace weft {
namespace {

using Floats = std::vector<float>;
constexpr int64_t width = 3;

// Appends `x` to `past`, and gives the sum of each entry of the batch.
Graph build_cache(const Context& context) {
  GraphBuilder builder(context);
  const Dimension batch = Dimension::free("batch");
  const Operand x = builder.input("x", {float32, {batch, Dimension::free("tokens"), width}});
  const Operand present =
      builder.concat({builder.input("past", {float32, {batch, Dimension::free("length"), width}}), x}, 1);
  return builder.build({{"present", present}, {"y", builder.reduce_sum(present, {.axes = {{1, 2}}})}});
}

Floats floats_of(const Tensor& tensor) {
  const auto* first = reinterpret_cast<const float*>(tensor.bytes().data());
  return {first, first + tensor.descriptor().element_count()};
}

class StreamOfType : public testing::TestWithParam<DataType> {};

// The cache outgrows its buffer several times. Small whole numbers are exact in every type.
TEST_P(StreamOfType, KeepsWhatPlainListsWould) {
  const Context context({.threads = 2});
  Stream stream(build_cache(context), {.state_type = GetParam()});
  std::mt19937 random(1);
  const auto below = [&](size_t bound) { return static_cast<int64_t>(random() % bound); };
  std::vector<Floats> entries(2);

  for (int round = 0; round < 100; ++round) {
    const int64_t tokens = below(2) == 0 ? 1 : 1 + below(70);
    Floats x(entries.size() * tokens * width);
    std::ranges::generate(x, [&] { return static_cast<float>(below(17) - 8); });
    Floats sums;
    Floats all;
    for (auto next = x.begin(); Floats& entry : entries) {
      entry.insert(entry.end(), next, next + tokens * width);
      next += tokens * width;
      sums.push_back(std::reduce(entry.begin(), entry.end()));
      all.insert(all.end(), entry.begin(), entry.end());
    }
    const Tensor input =
        context.wrap_tensor({float32, {std::ssize(entries), tokens, width}}, std::as_writable_bytes(std::span(x)));
    ASSERT_EQ(floats_of(context.run(stream, {{"x", input}}).at(0)), sums) << round;
    ASSERT_EQ(floats_of(stream.state("past")), all) << round;
    ASSERT_EQ(stream.length() * width, std::ssize(entries[0])) << round;

    const int64_t action = below(16);
    if (action < 2) {
      stream.truncate(below(stream.length() + 1));
      for (Floats& entry : entries) entry.resize(stream.length() * width);
    } else if (action < 5) {
      std::vector<int64_t> indices(1 + below(4));
      std::vector<Floats> chosen;
      for (int64_t& index : indices) chosen.push_back(entries[index = below(entries.size())]);
      stream.reorder(indices);
      entries = chosen;
    } else if (action == 5) {
      const Tensor saved = stream.state("past");
      stream.reset();
      stream.set_state("past", saved);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, StreamOfType, testing::Values(float32, float16, bfloat16));

}  // namespace
}  // namespace weft
