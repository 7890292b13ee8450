// Replaces the test program's operator new with one that counts, on every thread, and that guards when it is asked to.
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <new>

#include "backends/cpu/gemm/attention.h"
#include "differential/guard_pages.h"
#include "harness/raw_memory.h"
#include "weft/graph_builder.h"

namespace {

std::atomic<int64_t> allocations;

void* counted(size_t size, size_t alignment = __STDCPP_DEFAULT_NEW_ALIGNMENT__) noexcept {
  ++allocations;
  return weft::harness::allocate_raw(size, alignment);
}

void* aligned(size_t size, std::align_val_t alignment) noexcept {
  void* guarded = weft::differential::GuardedAllocations::allocate(size, static_cast<size_t>(alignment));
  return guarded != nullptr ? guarded : counted(size, static_cast<size_t>(alignment));
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

// The array forms call these. So would the nothrow forms, but for AddressSanitizer, which has its own.
void* operator new(size_t size) { return or_throw(counted(size)); }
void* operator new(size_t size, std::align_val_t alignment) { return or_throw(aligned(size, alignment)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return counted(size); }
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return aligned(size, alignment);
}
void operator delete(void* memory) noexcept { weft::harness::free_raw(memory); }
void operator delete(void* memory, size_t) noexcept { weft::harness::free_raw(memory); }
void operator delete(void* memory, std::align_val_t) noexcept {
  if (!weft::differential::free_guarded(memory)) weft::harness::free_raw(memory);
}
void operator delete(void* memory, size_t, std::align_val_t alignment) noexcept { operator delete(memory, alignment); }

namespace weft {
namespace {

// Has every kind of step, at sizes that are shared among threads.
Graph build_network(const Context& context) {
  GraphBuilder builder(context);
  const auto zeros = [&](const OperandDescriptor& descriptor) {
    return builder.constant(descriptor, std::vector<std::byte>(descriptor.byte_length()));
  };
  const Operand image = builder.input("image", {float32, {Dimension::free("batch"), 3, 64, 64}});
  Operand x = builder.relu(builder.conv2d(image, zeros({float32, {32, 3, 3, 3}}), {.padding = {1, 1, 1, 1}}));
  x = builder.conv2d(x, zeros({float32, {32, 1, 3, 3}}), {.padding = {1, 1, 1, 1}, .groups = 32});
  x = builder.max_pool2d(builder.gelu(x), {.window_dimensions = {{2, 2}}, .strides = {2, 2}});
  x = builder.layer_normalization(builder.softmax(builder.matmul(x, x), 3));
  const Operand indices = builder.arg_max(x, 3, {.keep_dimensions = true});
  x = builder.scatter_elements(x, indices, builder.gather_elements(x, indices, {.axis = 3}), {.axis = 3});
  return builder.build({{"total", builder.reduce_sum(builder.cumulative_sum(builder.concat({x, x}, 1), 2))}});
}

TEST(RepeatedDispatch, AllocatesNothing) {
  for (const int threads : {1, 3}) {
    const Context context({.threads = threads});
    const Graph graph = build_network(context);
    for (const int64_t batch : {2, 5}) {
      const Tensor image = context.create_tensor({float32, {batch, 3, 64, 64}});
      const Tensor total = context.create_tensor({float32, {}});
      const auto allocations_in_dispatch = [&] {
        const int64_t before = allocations;
        context.dispatch(graph, {{"image", image}}, {{"total", total}});
        return allocations - before;
      };
      EXPECT_GT(allocations_in_dispatch(), 0) << "new sizes are bound, which shows that the counting works";
      for (int repeat = 0; repeat < 3; ++repeat) EXPECT_EQ(allocations_in_dispatch(), 0) << threads << " threads";
    }
  }
}

TEST(RepeatedDispatch, AllocatesNothingInCausalAttention) {
  const Context context({.threads = 3});
  GraphBuilder builder(context);
  const OperandDescriptor heads{float32, {2, 300, 16}};
  const Operand x = builder.input("x", heads);
  const Operand penalty = builder.constant({float32, {}}, std::as_bytes(std::span<const float>(std::array{-1e9F})));
  const Operand mask = builder.triangular(builder.expand(penalty, {300, 300}), {.diagonal = 1});
  const Operand scores = builder.add(builder.matmul(x, builder.transpose(x, {.permutation = {{0, 2, 1}}})), mask);
  const Graph graph = builder.build({{"y", builder.matmul(builder.softmax(scores, 2), x)}});
  const Tensor input = context.create_tensor(heads);
  const Tensor output = context.create_tensor(heads);
  context.dispatch(graph, {{"x", input}}, {{"y", output}});
  const int64_t before = allocations;
  context.dispatch(graph, {{"x", input}}, {{"y", output}});
  EXPECT_EQ(allocations - before, 0);
}

TEST(GrowingCache, ResizesAttentionWithoutAllocating) {
  ir::Tape tape;
  const ir::Dim keys = tape.parameter(300);
  const auto place = [](DataType type, const ir::Shape& shape) {
    return plan::dense(0, {type, shape}, plan::row_major(3));
  };
  const plan::Place rows = place(float32, {6, 1, 64});
  const plan::Place cache = place(float16, {2, keys, 64});
  ops::Attention attention;
  const int product = attention.modifier.operand(0, float32);
  attention.modifier.apply(ir::ScalarOp::add, product, attention.modifier.operand(1, float32));
  const cpu::Kernels& kernels = *cpu::supported_kernels().front();
  const cpu::Step step = cpu::attention_step({rows, rows, cache, cache, {}, {}, {}, place(float32, {6, 1, keys})},
                                             attention, kernels, Precision::standard);
  tape.freeze();

  ir::Sizes sizes;
  ASSERT_TRUE(tape.replay(std::array<int64_t, 1>{1}, sizes));
  cpu::SizesRead read;
  const cpu::SizeReader reader{sizes, read};
  const std::unique_ptr<cpu::Task> task = step.bind({kernels, &reader}, step.places);
  const size_t scratch_bytes = task->scratch_bytes();
  const int64_t before = allocations;
  for (int64_t count = 2; count <= 3000; ++count) {
    read.clear();
    ASSERT_TRUE(tape.replay({&count, 1}, sizes) && task->resize({kernels, &reader}, step.places));
  }
  EXPECT_EQ(allocations - before, 0);
  EXPECT_EQ(task->scratch_bytes(), scratch_bytes);
  EXPECT_EQ(task->describe(), step.bind({kernels, &reader}, step.places)->describe());
}

}  // namespace
}  // namespace weft
