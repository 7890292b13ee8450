// Each allocation of a piece of work fails in turn. The call that made it must say so, and then succeed when it is
// repeated; the results must be right; and nothing may be left behind.
#include <gtest/gtest.h>
#include <pthread.h>

#include <array>
#include <thread>

#include "base/function_ref.h"
#include "harness/folder.h"
#include "rustnn/rustnn.h"
#include "stress/extent.h"
#include "stress/heap.h"
#include "stress/networks.h"
#include "weft/error.h"
#include "weft/graph_builder.h"
#include "weft/weft.h"

namespace weft::stress {
namespace {

// Makes the calls of a piece of work, under a shortage.
class Calls {
 public:
  explicit Calls(Shortage& shortage) : shortage_(shortage) {}

  template <class Call>
  auto operator()(const Call& call) const {
    try {
      const Shortage::Watch watch(shortage_);
      return call();
    } catch (const std::bad_alloc&) {
      EXPECT_TRUE(shortage_.has_begun());
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::out_of_memory) << error.what();
    }
    shortage_.end();
    return call();
  }

 private:
  Shortage& shortage_;
};

ptrdiff_t count_entries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

void fail_each_allocation(FunctionRef<void(const Calls&)> work) {
  // What a thread keeps for itself goes with it.
  const auto allocations_under = [&](Shortage shortage) {
    std::thread([&] { EXPECT_NO_THROW(work(Calls(shortage))); }).join();
    return shortage.allocations();
  };
  allocations_under({INT64_MAX, false});  // Fills the tables that are made once.
  const int64_t allocations = allocations_under({INT64_MAX, false});
  ASSERT_GT(allocations, 0);
  testing::Test::RecordProperty("allocations", std::to_string(allocations));
  const ptrdiff_t open_files = count_entries("/proc/self/fd");
  const int64_t stride = 1 + allocations / extent(12, INT32_MAX);
  for (int64_t first = 0; first < allocations; first += stride) {
    for (const bool lasts : {false, true}) {
      const int64_t held = bytes_held();
      allocations_under({first, lasts});
      EXPECT_EQ(bytes_held() - held, 0);
      ASSERT_FALSE(testing::Test::HasFailure()) << "allocation " << first << (lasts ? " and all after it" : "");
    }
  }
  EXPECT_EQ(count_entries("/proc/self/fd"), open_files);
}

TEST(OutOfMemory, Building) {
  fail_each_allocation([](const Calls& call) {
    const Context context = call([] { return Context({.threads = 1}); });
    GraphBuilder b = call([&] { return GraphBuilder(context); });
    const Tensor two = call([&] {
      const std::array element{2.0F};
      return context.create_constant_tensor({float32}, std::as_bytes(std::span(element)));
    });
    const Operand x = call([&] { return b.input("x", {float32, {Dimension::free("rows"), 16}}); });
    const Operand factor = call([&] { return b.constant(two); });
    const Operand one = call([&] { return b.constant(float32, 1); });
    const Operand twice = call([&] { return b.concat({x, x}, 0, {.label = "a label that needs the heap"}); });
    const Operand ones = call([&] { return b.expand(one, twice.shape()); });
    const std::vector<Operand> halves = call([&] { return b.apply("split", {{"input", twice}}, {{"splits", 2}}); });
    const Operand pooled = call([&] {
      const Operand part = b.split(b.reshape(b.reduce_max(ones, {.axes = {0}}), {1, 1, 4, 4}), {1, 3}, {.axis = 2})[1];
      return b.reshape(b.max_pool2d(part), {1});
    });
    const Operand sum = call([&] { return b.add(b.mul(halves[1], factor), pooled); });
    const Graph graph = call([&] { return b.build({{"y", sum}}); });
    EXPECT_TRUE(holds_only(context.run(graph, {{"x", example_input(context, 3)}})[0], 3));
  });
}

using OutOfMemoryInFormat = testing::TestWithParam<std::string>;

TEST_P(OutOfMemoryInFormat, SavingLoadingAndConverting) {
  const Context context({.threads = 1});
  const Model model = layers(2);
  const bool is_loadable = GetParam() != "tflite" && GetParam() != "mlir";
  fail_each_allocation([&](const Calls& call) {
    const harness::Folder folder;
    std::filesystem::path path = folder / ("model." + GetParam());
    call([&] { model.save(path); });
    if (is_loadable) {
      const Model loaded = call([&] { return Model::load(path); });
      call([&] { loaded.save(path); });
      if (GetParam() == "onnx" || GetParam() == "tosa") {
        path = folder / "raised.webnn";
        call([&] { loaded.save(path); });
      }
      EXPECT_TRUE(runs_right(context, context.compile(Model::load(path)), networks()[0], 2));
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder / "")) {
      EXPECT_NE(entry.path().extension(), ".part");
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Stress, OutOfMemoryInFormat,
                         testing::Values("webnn", "json", "onnx", "tosa", "tflite", "mlir"),
                         [](const auto& info) { return info.param; });

using OutOfMemoryInNetwork = testing::TestWithParam<Network>;

void compile_and_run(const Calls& call, const Network& network, const ContextOptions& options,
                     const std::vector<int64_t>& sizes) {
  const Model model = network.make();
  const Context context = call([&] { return Context(options); });
  const Graph graph = call([&] { return context.compile(model); });
  for (const int64_t rows : sizes) EXPECT_TRUE(call([&] { return runs_right(context, graph, network, rows); }));
}

TEST_P(OutOfMemoryInNetwork, Running) {
  // At the second size the pool starts its threads, and the arena is mapped.
  fail_each_allocation([](const Calls& call) { compile_and_run(call, GetParam(), {.threads = 3}, {2, 4100, 2}); });
}

TEST_P(OutOfMemoryInNetwork, RunningOnTheReference) {
  fail_each_allocation([](const Calls& call) { compile_and_run(call, GetParam(), {.backend = "reference"}, {1}); });
}

INSTANTIATE_TEST_SUITE_P(Stress, OutOfMemoryInNetwork, testing::ValuesIn(networks()),
                         [](const auto& info) { return info.param.name; });

TEST(OutOfMemory, WithoutThreadsTheCallerDoesAllTheWork) {
  const auto set_stack_size = [](size_t size) {
    pthread_attr_t attributes;
    pthread_getattr_default_np(&attributes);
    size_t before = 0;
    pthread_attr_getstacksize(&attributes, &before);
    pthread_attr_setstacksize(&attributes, size);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return before;
  };
  const Context context({.threads = 4});
  const Graph graph = context.compile(layers());
  const ptrdiff_t threads = count_entries("/proc/self/task");
  const size_t usual = set_stack_size(size_t{1} << 60);
  EXPECT_TRUE(runs_right(context, graph, networks()[0], 4000));
  EXPECT_LE(count_entries("/proc/self/task"), threads);
  set_stack_size(usual);
  EXPECT_TRUE(runs_right(context, graph, networks()[0], 4000));
  EXPECT_GT(count_entries("/proc/self/task"), threads);
}

// A status that reports a shortage becomes an exception again, so that the call is repeated.
void check(WeftStatus status) {
  if (status == WEFT_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != WEFT_OK) throw Error(ErrorKind::internal, weft_last_error());
}

void check(RustnnStatus status) {
  if (status == RustnnStatus_Success) return;
  const std::string_view message = rustnn_last_error_message();
  const bool is_shortage = message == "out of memory" || message.find("cannot allocate") != std::string_view::npos;
  if (status == RustnnStatus_Error && is_shortage) throw std::bad_alloc();
  throw Error(ErrorKind::internal, std::string(message));
}

// Owns the handle that make(arguments..., &handle) gives.
template <class Handle>
auto made(void (*destroy)(Handle*), auto make, auto... arguments) {
  Handle* handle = nullptr;
  check(make(arguments..., &handle));
  return std::unique_ptr<Handle, void (*)(Handle*)>(handle, destroy);
}

TEST(OutOfMemory, InTheCApi) {
  const harness::Folder folder;
  const std::string path = folder / "model.onnx";
  fail_each_allocation([&](const Calls& call) {
    std::array<float, 2> input{1, -2};
    std::array<float, 2> output{};
    const WeftTensor x{"x", WEFT_FLOAT32, 1, {2}, input.data(), sizeof input};
    // A builder that has run out of memory may have taken the call all the same, so this starts over.
    const auto model = call([&] {
      const auto builder = made(weft_builder_destroy, weft_builder_create, nullptr, 0);
      const WeftDimension size{WEFT_FREE, "size", 0};
      std::array<const WeftOperand*, 3> operands{};
      check(weft_builder_input(builder.get(), "x", WEFT_FLOAT32, &size, 1, operands.data()));
      check(weft_builder_constant(builder.get(), &x, &operands[1]));
      const std::array arguments{weft_operand("a", operands[0]), weft_operand("b", operands[1])};
      check(weft_builder_apply(builder.get(), "mul", arguments.data(), arguments.size(), &operands[2], 1));
      const WeftArgument y = weft_operand("y", operands[2]);
      return made(weft_model_destroy, weft_builder_build, builder.get(), &y, 1);
    });
    call([&] { check(weft_model_save(model.get(), path.c_str())); });
    const auto loaded = call([&] { return made(weft_model_destroy, weft_model_load, path.c_str(), nullptr, 0); });
    const auto context = call([&] { return made(weft_context_destroy, weft_context_create, nullptr, 0); });
    const auto graph = call([&] { return made(weft_graph_destroy, weft_graph_compile, context.get(), loaded.get()); });
    WeftTensor y{};
    call([&] { check(weft_graph_describe_outputs(graph.get(), &x, 1, &y, 1)); });
    y.data = output.data();
    call([&] { check(weft_graph_run(graph.get(), &x, 1, &y, 1, nullptr)); });
    EXPECT_EQ(output, (std::array<float, 2>{1, 4}));
  });
}

TEST(OutOfMemory, InLibrustnn) {
  fail_each_allocation([](const Calls& call) {
    const uint64_t size = 2;
    std::array<float, 2> values{1, -2};
    const auto context = call([] { return made(rustnn_context_destroy, rustnn_context_create, nullptr); });
    // Building consumes the builder even if it fails.
    const auto graph = call([&] {
      const auto pair =
          made(rustnn_operand_descriptor_destroy, rustnn_operand_descriptor_create, RustnnDataType_Float32, &size, 1);
      auto builder = made(rustnn_graph_builder_destroy, rustnn_graph_builder_create, context.get());
      const auto x = made(rustnn_operand_destroy, rustnn_graph_builder_input, builder.get(), "x", pair.get());
      const auto factors = made(rustnn_operand_destroy, rustnn_graph_builder_constant, builder.get(), pair.get(),
                                values.data(), sizeof values);
      const auto y = made(rustnn_operand_destroy, rustnn_graph_builder_binary, builder.get(), RustnnBinaryOperation_Mul,
                          x.get(), factors.get());
      const RustnnNamedOperand output{"y", y.get()};
      made(rustnn_string_destroy, rustnn_graph_builder_webnn_text, builder.get(), &output, 1);
      RustnnGraphBuilder* consumed = builder.release();
      return made(rustnn_graph_destroy, rustnn_graph_builder_build, &consumed, &output, 1);
    });
    const auto make_tensor = [&] {
      const auto descriptor = made(rustnn_tensor_descriptor_destroy, rustnn_tensor_descriptor_create,
                                   RustnnDataType_Float32, &size, 1, true, true);
      return made(rustnn_tensor_destroy, rustnn_context_create_tensor, context.get(), descriptor.get());
    };
    const auto x = call(make_tensor);
    const auto y = call(make_tensor);
    const RustnnNamedTensor input{"x", x.get()};
    const RustnnNamedTensor output{"y", y.get()};
    call([&] { check(rustnn_context_write_tensor(context.get(), x.get(), values.data(), sizeof values)); });
    call([&] { check(rustnn_context_dispatch(context.get(), graph.get(), &input, 1, &output, 1)); });
    call([&] { check(rustnn_context_read_tensor(context.get(), y.get(), values.data(), sizeof values)); });
    EXPECT_EQ(values, (std::array<float, 2>{1, 4}));
  });
}

}  // namespace
}  // namespace weft::stress
