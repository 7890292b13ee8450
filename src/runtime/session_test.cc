// Sessions, with the trace cache and the executable that they belong to.
#include "runtime/session.h"

#include <gmock/gmock.h>

#include <latch>
#include <set>
#include <thread>

#include "backends/reference/backend.h"
#include "base/error.h"
#include "ir/build.h"
#include "runtime/executable.h"

namespace weft::runtime {
namespace {

using testing::ThrowsMessage;
using Shape = std::optional<std::vector<Dimension>>;
using Floats = std::vector<float>;

// y = body(x)
class Function final : public ir::Source {
 public:
  using Body = ir::Value (*)(ir::Value);

  Function(Shape shape, Body body) : inputs_{{"x", float32, std::move(shape)}}, body_(body) {}

  const std::vector<Port>& inputs() const override { return inputs_; }
  const std::vector<Port>& outputs() const override { return outputs_; }
  std::vector<ir::Value> trace(ir::Graph&, ir::Operands given) const override { return {body_(given[0])}; }

 private:
  std::vector<Port> inputs_;
  std::vector<Port> outputs_{{"y"}};
  Body body_;
};

Executable compile(Shape shape, Function::Body body) {
  return {std::make_shared<LoadedModel>(std::make_unique<Function>(std::move(shape), body)), reference::make_backend()};
}

Floats run(Executable& executable, const Floats& x, const std::vector<int64_t>& shape) {
  const Executable::Loan session = executable.borrow();
  session->set_input("x", {float32, shape}, x.data());
  const OperandDescriptor result = session->prepare()[0];
  Floats y(result.element_count());
  session->set_output("y", result, y.data());
  session->run();
  return y;
}

Floats run(Executable& executable, const Floats& x) { return run(executable, x, {std::ssize(x)}); }
size_t traces(const Executable& executable) { return executable.traces().statistics().traces; }

Shape any_length() { return std::vector{Dimension::free("n")}; }
ir::Value twice(ir::Value x) { return ir::concat({x, x}, 0); }
ir::Value times_forced_length(ir::Value x) { return x * static_cast<double>(x.size(0).force()); }

TEST(Session, AProfileEnforcesRangeChecks) {
  Executable executable = compile(any_length(), [](ir::Value x) {
    return ir::apply(ir::RangeCheck{"Gather", "index", 0, 3}, {x, cast(x, int32)});
  });
  float x = 4;
  float y = 0;
  const Executable::Loan session = executable.borrow();
  session->set_input("x", {float32, {1}}, &x);
  session->set_output("y", session->prepare()[0], &y);
  EXPECT_THAT([&] { session->profile(); }, ThrowsMessage<Error>("Gather: index 4 is out of the range [0, 3]"));
}

TEST(TraceCache, AModelWithoutFreeSizesIsCompiledAtOnce) {
  Executable executable = compile(std::vector<Dimension>{2}, twice);
  EXPECT_EQ(traces(executable), 1);
  EXPECT_EQ(run(executable, {1, 2}), (Floats{1, 2, 1, 2}));
  EXPECT_EQ(traces(executable), 1);
}

TEST(TraceCache, OneTraceServesEverySizeWhicheverComesFirst) {
  for (const size_t first : {0, 1, 5}) {
    Executable executable = compile(any_length(), twice);
    EXPECT_EQ(traces(executable), 0);
    for (const size_t length : std::vector<size_t>{first, 3, 1, 0, 3}) {
      EXPECT_EQ(run(executable, Floats(length, 7)), Floats(2 * length, 7));
    }
    EXPECT_EQ(traces(executable), 1);
  }
}

TEST(TraceCache, EachSideOfABranchIsTracedOnce) {
  Executable executable = compile(any_length(), [](ir::Value x) { return x.size(0) < 3 ? -x : x + x; });
  for (const size_t length : {1, 4, 2, 3}) {
    EXPECT_EQ(run(executable, Floats(length, 1)), Floats(length, length < 3 ? -1 : 2));
  }
  EXPECT_EQ(traces(executable), 2);
}

TEST(TraceCache, EachRankHasItsOwnTrace) {
  Executable executable = compile(std::nullopt, [](ir::Value x) { return x * static_cast<double>(x.rank()); });
  EXPECT_EQ(run(executable, {1, 2}, {1, 2}), (Floats{2, 4}));
  EXPECT_EQ(run(executable, {1}, {}), (Floats{0}));
  EXPECT_EQ(run(executable, {1, 2}, {2, 1}), (Floats{2, 4}));
  EXPECT_EQ(traces(executable), 2);
}

TEST(TraceCache, DropsTheLeastRecentlyUsedTraceButNotFromUnderASession) {
  Executable executable = compile(any_length(), times_forced_length);
  const Floats x{1, 2};
  Floats y(2);
  const Executable::Loan waiting = executable.borrow();
  waiting->set_input("x", {float32, {2}}, x.data());
  waiting->set_output("y", waiting->prepare()[0], y.data());

  for (size_t length = 1; length <= TraceCache::capacity + 1; ++length) {
    if (length != 2) run(executable, Floats(length));
    run(executable, {1});
  }
  EXPECT_EQ(traces(executable), TraceCache::capacity + 1);
  waiting->run();
  EXPECT_EQ(y, (Floats{2, 4}));
  run(executable, x);
  EXPECT_EQ(traces(executable), TraceCache::capacity + 2);
}

TEST(Session, RunsAgainAfterSizesThatTheModelRefuses) {
  Executable executable = compile(any_length(), [](ir::Value x) {
    if (x.size(0) % 2 == 1) fail(ErrorKind::invalid_argument, "odd");
    return twice(x);
  });
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(run(executable, {1, 2}), (Floats{1, 2, 1, 2}));
    for (int again = 0; again < 2; ++again) EXPECT_THAT([&] { run(executable, {1}); }, ThrowsMessage<Error>("odd"));
  }
  EXPECT_EQ(traces(executable), 1);
}

TEST(Session, SaysHowAnInputDoesNotFit) {
  Executable executable = compile(std::vector<Dimension>{Dimension::free("n", 4), 1}, twice);
  const struct {
    const char* name;
    OperandDescriptor descriptor;
    const char* message;
  } cases[] = {
      {"X", {float32, {4, 1}}, R"(the model has no input "X"; it has "x")"},
      {"x", {int32, {4, 1}}, R"(input "x" is int32[4,1], but the model expects float32[n,1])"},
      {"x", {float32, {4}}, R"(input "x" is float32[4], but the model expects float32[n,1])"},
      {"x", {float32, {4, 2}}, R"(input "x" is float32[4,2], but the model expects float32[n,1])"},
      {"x",
       {float32, {5, 1}},
       R"(input "x" is float32[5,1], but the model expects float32[n,1], where axis 0 is 4 at most)"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { executable.borrow()->set_input(bad.name, bad.descriptor, nullptr); },
                ThrowsMessage<Error>(bad.message));
    EXPECT_EQ(run(executable, Floats(4, 1), {4, 1}), Floats(8, 1));
  }
}

TEST(Session, NeedsEachArgumentOnceInEveryRun) {
  Executable executable = compile(any_length(), twice);
  run(executable, {1});
  const Executable::Loan session = executable.borrow();
  const auto set_input = [&] { session->set_input("x", {float32, {1}}, nullptr); };
  EXPECT_THAT([&] { session->prepare(); }, ThrowsMessage<Error>(R"(missing input "x" (float32[n]))"));
  set_input();
  EXPECT_THAT(set_input, ThrowsMessage<Error>(R"(input "x" is given twice)"));
  session->prepare();
  EXPECT_THAT([&] { session->run(); }, ThrowsMessage<Error>(testing::StartsWith(R"(missing output "y")")));
  EXPECT_THAT([&] { session->set_output("y", {float32, {1}}, nullptr); },
              ThrowsMessage<Error>(R"(output "y" is float32[1], but the model gives float32[2])"));
}

TEST(Executable, LendsASessionToOneCallerAtATimeAndThenAgain) {
  Executable executable = compile(any_length(), twice);
  std::set<const Session*> sessions;
  for (int round = 0; round < 3; ++round) {
    const Executable::Loan first = executable.borrow();
    const Executable::Loan second = executable.borrow();
    EXPECT_NE(first, second);
    sessions.insert({first.get(), second.get()});
  }
  EXPECT_EQ(sessions.size(), 2);
}

TEST(Executable, OneThreadsNewTraceStallsNoOther) {
  static std::latch is_tracing(1);
  static std::latch may_finish(1);
  Executable executable = compile(any_length(), [](ir::Value x) {
    if (x.size(0) == 3) {
      is_tracing.count_down();
      may_finish.wait();
    }
    return times_forced_length(x);
  });
  run(executable, {1});
  run(executable, {1, 1});
  const std::jthread slow([&] { EXPECT_EQ(run(executable, {1, 1, 1}), Floats(3, 3)); });
  is_tracing.wait();
  EXPECT_EQ(run(executable, {1}), Floats{1});
  EXPECT_EQ(run(executable, {1, 1}), Floats(2, 2));
  may_finish.count_down();
}

TEST(Executable, ThreadsRunMoreSizesThanTheCacheHolds) {
  Executable executable = compile(any_length(), times_forced_length);
  std::vector<std::jthread> callers;
  for (size_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (size_t round = 0; round < 100; ++round) {
        const size_t length = (caller + round) % (2 * TraceCache::capacity);
        EXPECT_EQ(run(executable, Floats(length, 1)), Floats(length, length));
      }
    });
  }
}

}  // namespace
}  // namespace weft::runtime
