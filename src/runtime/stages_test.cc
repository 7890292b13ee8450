// Traces with host ops, questions about data, and variables, on each backend.
#include <gmock/gmock.h>

#include <thread>

#include "base/error.h"
#include "ir/build.h"
#include "runtime/backends.h"
#include "runtime/executable.h"

namespace weft::runtime {
namespace {

using Floats = std::vector<float>;
using ir::Value;
using Values = std::vector<Value>;

class Network final : public ir::Source {
 public:
  using Body = std::function<Values(const Values&)>;

  explicit Network(Body body, std::vector<Dimension> shape = {Dimension::free("n")}, std::vector<Constant> state = {})
      : inputs_{{"x", float32, std::move(shape)}}, variables_(std::move(state)), body_(std::move(body)) {}

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::span<const Constant> variables() const override { return variables_; }
  Values trace(ir::Graph&, ir::Operands given) const override { return body_({given.begin(), given.end()}); }

 private:
  std::vector<Port> inputs_;
  std::vector<Port> outputs_{{"y"}};
  std::vector<Constant> variables_;
  Body body_;
};

struct Sort {
  static const ir::Definition definition;
  static std::vector<ir::TensorType> infer(ir::Operands operands) { return {operands[0].tensor_type()}; }
  static void run(ir::Invocation& call) {
    call.results()[0].assign(call.operands()[0]);
    std::ranges::sort(call.results()[0].elements<float>());
  }
};
const ir::Definition Sort::definition = ir::define_host_op<Sort>("sort");

struct KeepPositive {
  static const ir::Definition definition;
  static void run(ir::Invocation& call) {
    const std::span<const float> all = call.operands()[0].elements<float>();
    const auto is_positive = [](float x) { return x > 0; };
    if (all.size() > 5) fail(ErrorKind::invalid_argument, "too many");
    call.results().resize(1);
    call.results()[0].resize({float32, {std::ranges::count_if(all, is_positive)}});
    std::ranges::copy_if(all, call.results()[0].elements<float>().begin(), is_positive);
  }
};
const ir::Definition KeepPositive::definition = ir::define_host_op<KeepPositive>("keepPositive");

struct Thrice {
  static const ir::Definition definition;
  const ir::Source* body;
  void run(ir::Invocation& call) const {
    std::vector<HostTensor> other;
    call.run(*body, call.operands(), call.results());
    call.run(*body, std::array{call.results()[0].view()}, other);
    call.run(*body, std::array{other[0].view()}, call.results());
  }
};
const ir::Definition Thrice::definition = ir::define_host_op<Thrice>("thrice");

ir::Dim first_element(Value x) { return x.graph().oracle().observe(cast(take(x, 0, 0), int64))[0]; }

class Stages : public testing::TestWithParam<const char*> {
 protected:
  template <class... Arguments>
  void load(Arguments... arguments) {
    const auto model = std::make_shared<LoadedModel>(std::make_unique<Network>(std::move(arguments)...));
    ContextOptions options{GetParam(), 1};
    executable_ = std::make_unique<Executable>(model, make_backend(options));
  }

  Floats run(const Floats& x) {
    const Executable::Loan session = executable_->borrow();
    session->set_input("x", {float32, {std::ssize(x)}}, x.data());
    const OperandDescriptor result = session->prepare()[0];
    Floats y(result.element_count());
    session->set_output("y", result, y.data());
    session->run();
    return y;
  }

  size_t traces() const { return executable_->traces().statistics().traces; }

 private:
  std::unique_ptr<Executable> executable_;
};
INSTANTIATE_TEST_SUITE_P(, Stages, testing::Values("reference", "cpu"));

TEST_P(Stages, ValuesPassAroundHostOps) {
  load([](const Values& in) {
    const Value doubled = in[0] * 2.0;
    const Value sorted = ir::apply(Sort{}, {doubled + 1.0});
    return Values{ir::concat({ir::apply(Sort{}, {-sorted}) + doubled, doubled, sorted}, 0)};
  });
  EXPECT_EQ(run({2, 1}), (Floats{-1, -1, 4, 2, 3, 5}));
  EXPECT_EQ(run({7}), (Floats{-1, 14, 15}));
  EXPECT_EQ(run({}), Floats{});
  EXPECT_EQ(traces(), 1);
}

TEST_P(Stages, OneTraceServesAllSizesThatDataDecide) {
  load(
      [](const Values& in) {
        const Value kept = ir::apply(KeepPositive{}, {ir::apply(Sort{}, {in[0] - 1.0})});
        return Values{ir::concat({kept, broadcast(take(in[0], 0, 1), {first_element(in[0] + 1.0)})}, 0)};
      },
      std::vector<Dimension>{3});
  EXPECT_EQ(traces(), 0);
  EXPECT_EQ(run({1, 5, 3}), (Floats{2, 4, 5, 5}));
  EXPECT_EQ(run({2, 5, 3}), (Floats{1, 2, 4, 5, 5, 5}));
  EXPECT_EQ(run({-1, 0, 0}), Floats{});
  EXPECT_EQ(traces(), 1);
}

// Counts how often it is lowered, which is once each time that it is compiled.
struct Counted {
  static const ir::Definition definition;
  int* count;
};
const ir::Definition Counted::definition{"counted",
                                         [](const void*, ir::Operands in) { return std::vector{in[0].tensor_type()}; },
                                         [](const void* options, ir::Operands in) {
                                           ++*static_cast<const Counted*>(options)->count;
                                           return Values{in[0] * 2.0};
                                         },
                                         [](const void*) { return std::string(); }};

TEST_P(Stages, WhatAReaderHoldsIsCompiledOnceAndTheRestAgain) {
  for (const bool holds : {true, false}) {
    int count = 0;
    load([&](const Values& in) {
      const Value shared = ir::apply(Counted{&count}, {in[0]});
      if (holds) shared.graph().oracle().hold(shared);
      Values parts;
      for (const double least : {1, 3, 5}) parts.push_back(ir::apply(KeepPositive{}, {shared - least}));
      return Values{ir::concat(parts, 0)};
    });
    EXPECT_EQ(run({1, 3}), (Floats{1, 5, 3, 1}));
    EXPECT_EQ(run({2}), (Floats{3, 1}));
    EXPECT_EQ(count, holds ? 1 : 3);
  }
}

TEST_P(Stages, ABranchOnDataHasATraceForEachSide) {
  load([](const Values& in) { return Values{first_element(in[0]) > 0 ? in[0] * 2.0 : ir::concat({in[0], in[0]}, 0)}; });
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(run({1, 5}), (Floats{2, 10}));
    EXPECT_EQ(run({0, 5}), (Floats{0, 5, 0, 5}));
  }
  EXPECT_EQ(traces(), 2);
}

TEST_P(Stages, ASizeThatIsObservedNeverStandsForOneThatAnEarlierStageNeeds) {
  load([](const Values& in) {
    const ir::Dim observed = first_element(ir::pad(in[0], {0}, {1}, Scalar()) * 1.0);
    // The engine will want the padded tensor's length in bytes.
    return Values{observed == (in[0].size(0) + 1) * 4 ? in[0] : -in[0]};
  });
  EXPECT_EQ(run({8}), Floats{8});
  EXPECT_EQ(run({12, 1}), (Floats{12, 1}));
  EXPECT_EQ(run({8, 1}), (Floats{-8, -1}));
}

TEST_P(Stages, AHostOpRunsABodyAtChangingSizes) {
  const Network body([](const Values& in) { return Values{ir::concat({in[0], take(in[0], 0, 0) + in[0]}, 0)}; });
  load([&](const Values& in) { return Values{ir::apply(Thrice{&body}, {in[0]})}; });
  EXPECT_EQ(run({1}), (Floats{1, 2, 2, 3, 2, 3, 3, 4}));
  EXPECT_EQ(run({0, 0}), Floats(16, 0));
}

TEST_P(Stages, AnErrorNamesTheHostOpAndTheNextRunSucceeds) {
  load([](const Values& in) {
    in[0].graph().set_label("filter");
    return Values{ir::apply(KeepPositive{}, {in[0]})};
  });
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT([&] { run(Floats(6)); }, testing::ThrowsMessage<Error>(R"(keepPositive "filter": too many)"));
    EXPECT_EQ(run({1, -1}), Floats{1});
  }
}

TEST_P(Stages, VariablesLastBetweenRunsAndThreadsTakeTurns) {
  const Floats first{100};
  load([](const Values& in) { return Values{in[1], in[0] + in[1]}; }, std::vector<Dimension>{1},
       std::vector{Constant::copy_of({float32, {1}}, std::as_bytes(std::span(first)))});
  EXPECT_EQ(run({5}), Floats{100});
  {
    const auto count = [&] {
      for (int round = 0; round < 500; ++round) run({1});
    };
    const std::jthread one(count);
    const std::jthread other(count);
  }
  EXPECT_EQ(run({0}), Floats{1105});
}

}  // namespace
}  // namespace weft::runtime
