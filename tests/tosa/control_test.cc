// Regions, variables and CUSTOM, on each backend.
#include <gmock/gmock.h>

#include "base/budget.h"
#include "base/format.h"
#include "harness/backends.h"
#include "harness/folder.h"
#include "harness/refusal.h"
#include "tosa/fixture.h"

namespace weft::tosa::fixture {
namespace {

using enum DType;
using namespace kind;
using harness::refusal;

Declaration number(std::string name) { return {std::move(name), fp32, {1}}; }

class TosaControl : public testing::TestWithParam<std::string> {
 protected:
  // The model, and a copy that has been saved and loaded again.
  void compile(const LoadOptions& options = {}) {
    const Model& model = model_.emplace(load(builder.build(), options));
    model.save(folder_ / "saved.tosa");
    graphs_ = {context_.compile(model), context_.compile(load(folder_ / "saved.tosa", options))};
  }
  void expect(const std::vector<Data>& inputs, const std::vector<Data>& outputs) {
    for (const Graph& graph : graphs_) EXPECT_EQ(run(context_, graph, inputs), texts_of(outputs));
  }
  // The model that was compiled.
  void save_as_onnx() const { model_.value().save(folder_ / "saved.onnx"); }
  // There the variables follow the inputs. After the outputs come their next values, and then their first.
  void expect_as_onnx(const std::vector<Data>& inputs, const std::vector<Data>& outputs) {
    save_as_onnx();
    EXPECT_EQ(run(context_, context_.compile(Model::load(folder_ / "saved.onnx")), inputs), texts_of(outputs));
  }
  void constant(const std::string& name, double value) {
    builder.constant({name, fp32, {1}, one(fp32, value).bytes()});
  }
  void declare_total() { builder.variable({"total", fp32, {1}, one(fp32, 100).bytes()}); }
  void add_to_total(const std::string& term) {
    declare_total();
    builder.add(VariableRead{}, {"total"}, {number("before")});
    builder.add(Add{}, {"before", term}, {number("after")});
    builder.add(VariableWrite{}, {"after"}, {number("total")});
  }

  Builder builder;

 private:
  Context context_ = harness::make_context(GetParam());
  harness::Folder folder_;
  std::optional<Model> model_;
  std::vector<Graph> graphs_;
};
INSTANTIATE_TEST_SUITE_P(, TosaControl, testing::ValuesIn(harness::backends()));

TEST_P(TosaControl, AVariableLastsBetweenRuns) {
  builder.add(Variable{}, {}, {});
  add_to_total(builder.input(number("x")));
  builder.output("before");
  compile();
  expect({one(fp32, 1)}, {one(fp32, 100)});
  expect({one(fp32, 2)}, {one(fp32, 101)});
  expect({one(fp32, 0)}, {one(fp32, 103)});
  expect_as_onnx({one(fp32, 2), one(fp32, 7)}, {one(fp32, 7), one(fp32, 9), one(fp32, 100)});
}

TEST_P(TosaControl, OnlyTheBranchThatIsTakenWritesItsVariable) {
  builder.input({"flag", boolean, {1}});
  builder.input(number("x"));
  declare_total();
  builder.add(CondIf{"count", "skip"}, {"flag", "x"}, {number("y")});
  builder.add(VariableRead{}, {"total"}, {number("z")});
  builder.output("y");
  builder.output("z");
  builder.region("count");
  add_to_total(builder.input(number("term")));
  builder.output("before");
  builder.region("skip");
  builder.output(builder.input(number("x")));
  compile();
  expect({one(boolean, 1), one(fp32, 5)}, {one(fp32, 100), one(fp32, 105)});
  expect({one(boolean, 0), one(fp32, 7)}, {one(fp32, 7), one(fp32, 105)});
  expect_as_onnx({one(boolean, 1), one(fp32, 5), one(fp32, 1)},
                 {one(fp32, 1), one(fp32, 6), one(fp32, 6), one(fp32, 100)});
  expect_as_onnx({one(boolean, 0), one(fp32, 7), one(fp32, 1)},
                 {one(fp32, 7), one(fp32, 1), one(fp32, 1), one(fp32, 100)});
}

// while (total += 1, limit > x) x += x > 0 ? step : limit, where the inner regions read what only `main` computes.
TEST_P(TosaControl, ALoopAndTheBranchInItReadFromAroundThem) {
  builder.input(number("start"));
  builder.input(number("limit"));
  constant("zero", 0);
  constant("unit", 1);
  declare_total();
  builder.add(WhileLoop{"test", "advance"}, {"start"}, {number("end")});
  builder.add(Add{}, {"unit", "unit"}, {number("step")});  // Stored after the loop that needs it.
  builder.output("end");
  builder.output("total");
  builder.region("test");
  builder.add(Greater{}, {"limit", builder.input(number("x"))}, {{"below", boolean, {1}}});
  add_to_total("unit");
  builder.output("below");
  builder.region("advance");
  builder.add(Greater{}, {builder.input(number("x")), "zero"}, {{"positive", boolean, {1}}});
  builder.add(CondIf{"step", "limit"}, {"positive"}, {number("next")});
  builder.output("next");
  for (const char* term : {"step", "limit"}) {
    builder.region(term);
    builder.add(Add{}, {"x", term}, {number("sum")});
    builder.output("sum");
  }
  compile();
  expect({one(fp32, 1), one(fp32, 6)}, {one(fp32, 7), one(fp32, 104)});
  expect({one(fp32, 9), one(fp32, 6)}, {one(fp32, 9), one(fp32, 105)});
  expect({one(fp32, -3), one(fp32, 6)}, {one(fp32, 7), one(fp32, 109)});
  expect_as_onnx({one(fp32, 9), one(fp32, 6), one(fp32, 0)},
                 {one(fp32, 9), one(fp32, 1), one(fp32, 1), one(fp32, 100)});
  expect_as_onnx({one(fp32, -3), one(fp32, 6), one(fp32, 0)},
                 {one(fp32, 7), one(fp32, 4), one(fp32, 4), one(fp32, 100)});
}

// while (total += 1, limit > x) x += 1
TEST_P(TosaControl, ARunThatIsCutShortChangesNoVariable) {
  builder.input(number("limit"));
  constant("zero", 0);
  constant("unit", 1);
  declare_total();
  builder.add(WhileLoop{"test", "advance"}, {"zero"}, {number("end")});
  builder.output("end");
  builder.output("total");
  builder.region("test");
  builder.add(Greater{}, {"limit", builder.input(number("x"))}, {{"below", boolean, {1}}});
  add_to_total("unit");
  builder.output("below");
  builder.region("advance");
  builder.add(Add{}, {builder.input(number("x")), "unit"}, {number("next")});
  builder.output("next");
  compile({.limits = {.loop_steps = 41}});

  EXPECT_THAT(refusal([&] { expect({one(fp32, 21)}, {}); }, ErrorKind::over_limit),
              testing::EndsWith(R"(the run takes 42 steps or more, but the limit "loop_steps" is 41)"));
  {
    int polls = 0;
    const auto stop = [&] {
      if (++polls == 10) throw std::domain_error("stopped");
    };
    const Interruptible scope(stop);
    EXPECT_THROW(expect({one(fp32, 20)}, {}), std::domain_error);
  }
  expect({one(fp32, 20)}, {one(fp32, 20), one(fp32, 121)});
}

TEST_P(TosaControl, ABranchOnConstantsIsWritten) {
  builder.constant({"flag", boolean, {1}, one(boolean, 1).bytes()});
  constant("x", 3);
  builder.add(CondIf{"same", "same"}, {"flag", "x"}, {number("y")});
  builder.output("y");
  builder.region("same");
  builder.output(builder.input(number("x")));
  compile();
  expect_as_onnx({}, {one(fp32, 3)});
}

TEST_P(TosaControl, ACustomOperatorRunsItsFunction) {
  const std::array amount{std::byte{3}};
  builder.input({"x", int8, {2}});
  builder.add(Custom{"offset", "example", amount}, {"x"}, {{"moved", int8, {2}}});
  builder.add(BitwiseNot{}, {"moved"}, {{"y", int8, {2}}});
  builder.output("y");
  const auto offset = [](const CustomCall& call) {
    if (call.inputs[0].bytes[0] == std::byte{0}) throw Error(ErrorKind::invalid_argument, "no zeros");
    std::ranges::transform(call.inputs[0].bytes, call.outputs[0].bytes.begin(), [&](std::byte x) {
      return std::byte(std::to_integer<int>(x) + std::to_integer<int>(call.attributes.implementation_attrs[0]));
    });
  };
  compile(
      {.custom_operators = {{"other", "offset", [](const CustomCall&) { FAIL(); }}, {"example", "offset", offset}}});
  EXPECT_EQ(refusal([&] { expect({row(int8, {0, 0})}, {}); }), R"(the model in memory: CUSTOM "moved": no zeros)");
  expect({row(int8, {1, 2})}, {row(int8, {-5, -6})});
  EXPECT_THAT(
      refusal([&] { save_as_onnx(); }, ErrorKind::unsupported),
      testing::EndsWith(R"("moved": only its program knows the custom operator "offset" of the domain "example")"));
}

// Each level runs the next from both of its branches, so that there are 2^depth paths.
Builder nested(int depth) {
  Builder builder;
  for (int level = 0; level <= depth; ++level) {
    builder.input({"x", boolean, {1}});
    const std::string inner = format("level {}", level + 1);
    if (level < depth) builder.add(CondIf{inner, inner}, {"x", "x"}, {{"y", boolean, {1}}});
    builder.output(level < depth ? "y" : "x");
    if (level < depth) builder.region(inner);
  }
  return builder;
}

TEST_P(TosaControl, NestsAsDeeplyAsTheLevelAllows) {
  const Target eight_k = Target::parse("PRO-INT, EXT-CONTROLFLOW, 8K");
  EXPECT_FALSE(nested(6).build(eight_k).empty());
  EXPECT_THAT(refusal([&] { nested(7).build(eight_k); }),
              testing::EndsWith("the depth of control flow is 7, and the limit at level 8K is 6"));
  EXPECT_THAT(refusal([&] { nested(257).build(); }), testing::EndsWith("control flow is nested more than 256 deep"));
  builder = nested(256);
  EXPECT_THAT(refusal([&] { compile(); }, ErrorKind::over_limit),
              testing::EndsWith(R"(graphs are nested 256 deep, but the limit "nesting" is 64)"));
  builder = nested(256);
  compile({.limits = {.nesting = 256}});
  expect({one(boolean, 1)}, {one(boolean, 1)});
}

TEST_P(TosaControl, OnnxTakesOnlySoManyRegions) {
  builder = nested(6);
  compile();
  expect_as_onnx({one(boolean, 1)}, {one(boolean, 1)});
  for (const auto& [depth, cause] : {std::pair{30, "more than 262144 nodes"}, {31, "nested more than 30 deep"}}) {
    builder = nested(depth);
    compile();
    EXPECT_THAT(refusal([&] { save_as_onnx(); }, ErrorKind::unsupported), testing::HasSubstr(cause));
  }
}

TEST_P(TosaControl, ARegionMustFitItsOperator) {
  builder.add(WhileLoop{"same", "same"}, {builder.input(number("x"))}, {number("y")});
  builder.output("y");
  builder.region("same");
  builder.output(builder.input(number("x")));
  EXPECT_THAT(refusal([&] { builder.build(); }), testing::EndsWith(R"(the condition "x" (fp32[1]) must be one bool)"));
}

}  // namespace
}  // namespace weft::tosa::fixture
