#include "ir/rewrite.h"

#include <gmock/gmock.h>

#include "ir/build.h"
#include "ir/printer.h"
#include "weft/error.h"

namespace weft::ir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

bool is_negation(Value value) { return value.as<Map>() && value.as<Map>()->expression.contains(ScalarOp::neg); }

// --x -> x, if nothing else needs -x.
const Rule cancel{"cancel", [](Value value, const Uses& uses) {
                    const Value inner = is_negation(value) ? value.operand(0) : Value();
                    return inner && is_negation(inner) && uses.is_single(inner) ? inner.operand(0) : Value();
                  }};

// An operator that gives x ^ exponent and x, and lowers to a lesser power.
struct Power {
  static const Definition definition;
  int exponent;
};

const Definition Power::definition{
    "power", [](const void*, Operands operands) { return std::vector(2, operands[0].tensor_type()); },
    [](const void* options, Operands operands) {
      const int exponent = static_cast<const Power*>(options)->exponent;
      const Value x = operands[0];
      return std::vector{exponent == 1 ? x : ir::apply(Power{exponent - 1}, {x, {}}) * x, x};
    },
    [](const void* options) { return std::to_string(static_cast<const Power*>(options)->exponent); }};

class Rewrite : public testing::Test {
 protected:
  Graph graph;
  const Value x = graph.add_input({float32, {2}});
};

TEST_F(Rewrite, ALongChainCollapses) {
  Value chain = x;
  for (int length = 0; length < 20'001; ++length) chain = -chain;
  graph.set_outputs({chain, chain});
  rewrite(graph, {&cancel, 1});
  EXPECT_EQ(print(graph), "%0 = input {0} : float32[2]\n%1 = map(%0) {neg(x0)} : float32[2]\nreturn %1, %1\n");
}

TEST_F(Rewrite, UsesCountReadersAndOutputs) {
  const Value square = x * x;
  const Value shared = -square;
  const Value result = -shared;
  graph.set_outputs({result, shared});
  const Uses uses(graph);
  EXPECT_TRUE(uses.is_single(x));
  EXPECT_TRUE(uses.is_single(result));
  EXPECT_FALSE(uses.is_single(shared));
  EXPECT_FALSE(uses.is_single(-x));
}

TEST_F(Rewrite, AReplacementInheritsTheReadersOfWhatItReplaces) {
  const Rule drop_zero{"drop_zero", [](Value value, const Uses&) {
                         const Map* map = value.as<Map>();
                         return map && map->expression.contains(ScalarOp::add) ? value.operand(0) : Value();
                       }};
  const Value shared = -x + 0.0;
  graph.set_outputs({-shared, shared});
  rewrite(graph, std::vector{drop_zero, cancel});
  EXPECT_EQ(graph.outputs()[0].operand(0), graph.outputs()[1]);
}

TEST_F(Rewrite, AReplacementOfAnotherTypeIsAFault) {
  graph.set_label("flip");
  graph.set_outputs({-x});
  const Rule wrong{"wrong", [&](Value value, const Uses&) { return value == x ? Value() : reshape(x, {2, 1}); }};
  EXPECT_THAT([&] { rewrite(graph, {&wrong, 1}); },
              ThrowsMessage<Error>(HasSubstr(R"(map "flip" gives float32[2], but was replaced by float32[2,1])")));
}

TEST_F(Rewrite, RulesThatNeverSettleAreAFault) {
  graph.set_outputs({-x});
  const Rule restless{"restless", [&](Value value, const Uses&) { return value == x ? Value() : -x; }};
  EXPECT_THAT([&] { rewrite(graph, {&restless, 1}); }, ThrowsMessage<Error>(HasSubstr("rewriting comes to an end")));
}

TEST_F(Rewrite, LoweringStopsAtWhatIsAcceptedAndKeepsLabels) {
  graph.set_label("fourth");
  graph.set_outputs(graph.add(Power{4}, {x}).values());
  lower(graph, [](const Node& node) { return node.as<Power>()->exponent == 2; });
  EXPECT_EQ(print(graph), R"(%0 = input {0} : float32[2]
%1, %2 = power(%0, _) {2} : float32[2], float32[2]  # "fourth"
%3 = map(%1, %0) {mul(x0, x1)} : float32[2]  # "fourth"
%4 = map(%3, %0) {mul(x0, x1)} : float32[2]  # "fourth"
return %4, %0
)");
}

}  // namespace
}  // namespace weft::ir
