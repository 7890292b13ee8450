// What a GPU backend promises beside right answers. These run on WEFT_TEST_BACKEND, or else on OpenCL.
#include "backends/gpu/backend.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#include "api/state.h"
#include "base/disk_cache.h"
#include "base/os/process.h"
#include "harness/altered_device.h"
#include "harness/backends.h"
#include "harness/folder.h"
#include "ir/build.h"
#include "weft/error.h"
#include "weft/graph_builder.h"
#include "weft/stream.h"

namespace weft::gpu {
namespace {

using Floats = std::vector<float>;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string backend_name() { return harness::chosen_backend().empty() ? "opencl" : harness::chosen_backend(); }

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name), old_(os::variable(name).value_or("")) {
    os::set_variable(name, value.c_str());
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { os::set_variable(name_, old_.c_str()); }

 private:
  const char* name_;
  std::string old_;
};

Floats floats_in(const Tensor& tensor) {
  Floats values(tensor.descriptor().element_count());
  std::memcpy(values.data(), tensor.bytes().data(), tensor.bytes().size());
  return values;
}

Tensor filled(const Context& context, const std::vector<int64_t>& shape, float value) {
  Tensor tensor = context.create_tensor({float32, shape}, {.readable = true, .writable = true});
  const Floats values(tensor.descriptor().element_count(), value);
  context.write_tensor(tensor, as_bytes(std::span(values)));
  return tensor;
}

Operand weights(GraphBuilder& builder, const std::vector<int64_t>& shape, float value) {
  const OperandDescriptor descriptor{float32, shape};
  const Floats values(descriptor.element_count(), value);
  return builder.constant(descriptor, as_bytes(std::span(values)));
}

Graph doubler(const Context& context, const std::string& name = "x") {
  GraphBuilder builder(context);
  const Operand x = builder.input(name, {float32, {Dimension()}});
  return builder.build({{"y", builder.add(x, x, {.label = name})}});
}

class GpuBackend : public testing::Test {
 protected:
  void SetUp() override {
    try {
      device_.emplace(harness::open_device(backend_name()));
    } catch (const Error& error) {
      ASSERT_EQ(harness::chosen_backend(), "") << error.what();
      GTEST_SKIP() << "skipped: " << error.what();
    }
  }

  Context make_context() {
    Context context({.backend = backend_name()});
    Access::state(context)->backend = make_backend(*device_, {.threads = 2});
    return context;
  }

  // How many kernels a new context compiles to double some numbers.
  int compilations_to_double(const std::string& name = "x") {
    const int before = device_->compilations;
    const Context context = make_context();
    EXPECT_THAT(floats_in(context.run(doubler(context, name), {{name, filled(context, {5}, 3)}})[0]), Each(6));
    return device_->compilations - before;
  }

  std::filesystem::path only_entry() const { return *std::filesystem::directory_iterator(folder_ / "cache/kernels"); }

  std::optional<harness::AlteredDevice> device_;
  harness::Folder folder_;
  Variable cache_{"WEFT_CACHE_DIR", utf8_of(folder_ / "cache")};
};

TEST_F(GpuBackend, KeepsTensorsOnTheDeviceBetweenDispatches) {
  const Context context = make_context();
  const Graph graph = doubler(context);
  Tensor from = filled(context, {1000}, 1);
  Tensor to = filled(context, {1000}, 0);
  EXPECT_THAT(floats_in(from), Each(1));
  const size_t before = device_->transferred;
  for (int round = 0; round < 10; ++round, std::swap(from, to)) context.dispatch(graph, {{"x", from}}, {{"y", to}});
  EXPECT_EQ(device_->transferred, before);
  EXPECT_THAT(floats_in(from), Each(1024));
}

TEST_F(GpuBackend, CompilesNothingForAnotherSize) {
  const Context context = make_context();
  const Graph graph = doubler(context);
  for (int64_t size = 0; size < 40; ++size) {
    EXPECT_EQ(floats_in(context.run(graph, {{"x", filled(context, {size}, 2)}})[0]), Floats(size, 4));
  }
  EXPECT_EQ(device_->compilations, 1);
}

TEST_F(GpuBackend, ServesManyThreadsAtOnce) {
  const Context context = make_context();
  const Graph graph = doubler(context);
  std::vector<std::jthread> threads;
  for (int thread = 1; thread <= 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int64_t size = 1; size < 30; ++size) {
        EXPECT_THAT(floats_in(context.run(graph, {{"x", filled(context, {size}, thread)}})[0]), Each(2 * thread));
      }
    });
  }
}

TEST_F(GpuBackend, FusesPaddingBiasResidualAndActivationIntoAConvolution) {
  const Context context = make_context();
  GraphBuilder builder(context);
  const Operand x = builder.input("x", {float32, {1, 8, 1, 1}});
  const Operand y = builder.conv2d(x, weights(builder, {8, 1, 3, 3}, 2),
                                   {.padding = {1, 1, 1, 1}, .groups = 8, .bias = weights(builder, {8}, 5)});
  const Graph graph = builder.build({{"y", builder.relu(builder.add(y, x))}});
  EXPECT_THAT(floats_in(context.run(graph, {{"x", filled(context, {1, 8, 1, 1}, 3)}})[0]), Each(14));
  EXPECT_EQ(device_->last_recording_length, 1);
}

TEST_F(GpuBackend, KeepsKernelsOnDiskForTheSameCompilerOnly) {
  EXPECT_EQ(compilations_to_double(), 1);
  EXPECT_EQ(compilations_to_double(), 0);
  device_->identity += " with a newer driver";
  EXPECT_EQ(compilations_to_double(), 1);
}

TEST_F(GpuBackend, RebuildsAnEntryThatIsDamagedOrHalfWritten) {
  ASSERT_EQ(compilations_to_double(), 1);
  const auto size = static_cast<std::streamoff>(file_size(only_entry()));
  std::fstream(only_entry(), std::ios::in | std::ios::out | std::ios::binary).seekp(size - 20) << "damage";
  EXPECT_EQ(compilations_to_double(), 1);
  for (const std::streamoff length : {size / 2, std::streamoff{0}}) {
    resize_file(only_entry(), length);
    EXPECT_EQ(compilations_to_double(), 1);
  }
  EXPECT_EQ(compilations_to_double(), 0);
}

TEST_F(GpuBackend, RebuildsAnEntryThatTheDriverRefuses) {
  ASSERT_EQ(compilations_to_double(), 1);
  device_->refuses_next_binary = true;
  EXPECT_EQ(compilations_to_double(), 1);
}

TEST_F(GpuBackend, KeepsKernelsForItsUserAlone) {
  using std::filesystem::perms;
  ASSERT_EQ(compilations_to_double(), 1);
  permissions(only_entry(), perms::owner_all);
  if (status(only_entry()).permissions() != perms::owner_all) GTEST_SKIP() << "skipped: files have no modes here";
  EXPECT_EQ(status(only_entry().parent_path()).permissions(), perms::owner_all);
  permissions(only_entry(), perms::all);
  EXPECT_EQ(compilations_to_double(), 1);
  EXPECT_EQ(status(only_entry()).permissions(), perms::owner_read | perms::owner_write);
  permissions(folder_ / "cache", perms::all);
  EXPECT_EQ(compilations_to_double(), 1);
}

TEST_F(GpuBackend, RunsWithoutACacheThatItCanWrite) {
  std::ofstream(folder_ / "cache") << "not a folder";
  EXPECT_EQ(compilations_to_double(), 1);
}

TEST_F(GpuBackend, KeepsNamesOutOfSource) {
  ASSERT_EQ(compilations_to_double("*/ secret \"\n#error"), 1);
  EXPECT_THAT(std::string(CacheEntry(only_entry()).key()[1]),
              AllOf(HasSubstr("KERNEL"), testing::Not(HasSubstr("secret"))));
}

TEST_F(GpuBackend, NamesATypeThatTheDeviceLacks) {
  device_->altered.has_float64 = false;
  Context context = make_context();
  auto graph = std::make_unique<ir::Graph>();
  graph->set_label("wide");
  graph->set_outputs({-graph->add_input({float64, {3}})});
  ConstantCache cache;
  ConstantCache::Lease lease(cache);
  EXPECT_THAT([&] { Access::state(context)->backend->compile(std::move(graph), lease); },
              ThrowsMessage<Error>(AllOf(HasSubstr("needs float64"), HasSubstr(device_->name()))));
  context.destroy();
}

TEST_F(GpuBackend, ComputesTablesOfFloat64OnTheHostForADeviceThatLacksIt) {
  device_->altered.has_float64 = false;
  const std::unique_ptr<Backend> backend = make_backend(*device_, {.threads = 2});
  ir::Tape tape;
  auto graph = std::make_unique<ir::Graph>();
  const ir::Value x = graph->add_input({float32, {tape.parameter(4)}});
  // float32 would lose the positions beside 2^40.
  const ir::Value table = cast(iota(*graph, x.shape(), 0), float64) + 0x1p40 - 0x1p40;
  graph->set_outputs({x + cast(table, float32)});
  ConstantCache cache;
  ConstantCache::Lease lease(cache);
  const std::unique_ptr<Program> program = backend->compile(std::move(graph), lease);
  const std::unique_ptr<Instance> instance = program->instantiate();
  ir::Sizes sizes;
  for (const Floats& expected : {Floats{1, 2, 3}, Floats{1, 2, 3, 4, 5}}) {
    const Floats ones(expected.size(), 1);
    Floats sums(expected.size());
    ASSERT_TRUE(tape.replay(std::vector<int64_t>{std::ssize(ones)}, sizes));
    instance->bind(sizes);
    instance->run({std::array<const void*, 1>{ones.data()}, std::array<void*, 1>{sums.data()}});
    EXPECT_EQ(sums, expected);
  }
}

TEST_F(GpuBackend, TakesSmallerGroupsIfAKernelHasNoRegistersForItsOwn) {
  device_->kernel_group_size = 32;
  const Context context = make_context();
  GraphBuilder builder(context);
  const Operand x = builder.input("x", {float32, {64, 64}});
  const Graph graph = builder.build({{"y", builder.softmax(builder.matmul(x, x), 1)}});
  EXPECT_THAT(floats_in(context.run(graph, {{"x", filled(context, {64, 64}, 1)}})[0]), Each(1.0F / 64));
  EXPECT_EQ(device_->largest_group, 32);
}

TEST_F(GpuBackend, SplitsALongReductionAmongGroups) {
  device_->altered.units = 100;
  const Context context = make_context();
  GraphBuilder builder(context);
  const Graph graph = builder.build({{"y", builder.reduce_sum(builder.input("x", {float32, {1 << 20}}))}});
  EXPECT_THAT(floats_in(context.run(graph, {{"x", filled(context, {1 << 20}, 1)}})[0]), Each(1 << 20));
  EXPECT_EQ(device_->last_recording_length, 2);
}

TEST_F(GpuBackend, KeepsAStreamsStateOnTheDeviceAndInPlace) {
  const Context context = make_context();
  GraphBuilder builder(context);
  const Operand past = builder.input("past", {float32, {1, Dimension(), 1000}});
  const Operand present = builder.concat({past, builder.input("x", {float32, {1, 1, 1000}})}, 1);
  const Stream stream(
      builder.build({{"present", present}, {"y", builder.reduce_sum(present, {.axes = std::vector{1}})}}));
  const Tensor x = filled(context, {1, 1, 1000}, 1);
  const Tensor y = filled(context, {1, 1000}, 0);
  const size_t before = device_->transferred;
  for (int token = 0; token < 12; ++token) context.dispatch(stream, {{"x", x}}, {{"y", y}});
  EXPECT_EQ(device_->transferred, before);
  EXPECT_EQ(device_->last_recording_length, 3) << "the places, a scatter and a sum, with no copy";
  EXPECT_THAT(floats_in(y), Each(12));
}

TEST_F(GpuBackend, NamesTheStepThatHasTooManyArguments) {
  device_->altered.argument_bytes = 32;  // Two pointers, but not the dynamic size too.
  EXPECT_THAT([&] { compilations_to_double("wide"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("\"wide\" needs 40 bytes of arguments"), HasSubstr("32 at most"))));
  device_->altered.argument_bytes = 40;
  EXPECT_EQ(compilations_to_double("wide"), 1);
}

TEST_F(GpuBackend, SurvivesRunningOutOfMemory) {
  Context context = make_context();
  const auto is_full = testing::Throws<Error>(AllOf(testing::Property(&Error::kind, ErrorKind::out_of_memory),
                                                    testing::Property(&Error::what, HasSubstr("cannot allocate"))));
  constexpr int64_t side = 1 << 19;
  EXPECT_THAT([&] { context.create_tensor({float32, {side, side}}); }, is_full);

  GraphBuilder builder(context, {.tensor_bytes = UINT64_MAX});  // So that it is the device that refuses.
  const Operand x = builder.input("x", {float32, {Dimension(), 1}});
  const Operand outer = builder.softmax(builder.matmul(x, builder.transpose(x)), 1);
  const Graph graph = builder.build({{"y", builder.reduce_sum(outer, {.axes = std::vector{1}})}});
  EXPECT_THAT([&] { context.run(graph, {{"x", filled(context, {side, 1}, 0)}}); }, is_full);
  EXPECT_THAT(floats_in(context.run(graph, {{"x", filled(context, {4, 1}, 0)}})[0]), Each(1));
  context.destroy();
}

TEST_F(GpuBackend, HonoursTheDeviceIndex) {
  EXPECT_EQ(Context({.backend = backend_name(), .device_index = 0}).device(), device_->name());
  EXPECT_THAT([] { Context({.backend = backend_name(), .device_index = 99}); },
              ThrowsMessage<Error>(AllOf(HasSubstr(backend_name()), HasSubstr("device 99"))));
}

}  // namespace
}  // namespace weft::gpu
