// Building a graph, and what the printer and the verifier make of it.
#include "ir/graph.h"

#include <gmock/gmock.h>

#include "ir/build.h"
#include "ir/printer.h"
#include "ir/rewrite.h"
#include "ir/tape.h"
#include "ir/verifier.h"
#include "weft/error.h"

namespace weft::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;
using testing::ThrowsMessage;

TEST(IndexMap, LikeTermsMergeAndCancel) {
  EXPECT_EQ(print({(loop(0) + loop(1) + fixed_index(-1)) * 2 + loop(0)}), "(3*d0 + 2*d1 + -2)");
  EXPECT_EQ((loop(0) + loop(1) + loop(0) * -1).bare_loop(), 1);
  EXPECT_EQ(print({(loop(0) + fixed_index(5)) * 0}), "(0)");
  EXPECT_THROW(loop(0) * (int64_t{1} << 62) * 2, Error);
}

TEST(IndexMap, ComposesAWindowWithAReversal) {
  const IndexMap reversed{loop(1), loop(0) * -1 + fixed_index(9)};
  EXPECT_EQ(print(compose(reversed, {loop(0) * 2 + loop(1), fixed_index(3)})), "(3, -2*d0 + -1*d1 + 9)");
}

TEST(IndexMap, APermutationHasEachLoopOnceAndNothingElse) {
  EXPECT_THAT(as_permutation({loop(2), loop(0), loop(1)}, 3), Optional(ElementsAre(2, 0, 1)));
  Tape tape;
  const IndexExpr zero_for_now = fixed_index(tape.parameter(0));
  for (const IndexExpr& second : {loop(0), loop(2), loop(1) * 2, loop(1) + fixed_index(1), loop(1) + zero_for_now}) {
    EXPECT_FALSE(as_permutation({loop(0), second}, 2)) << print({second});
  }
}

TEST(Graph, PrintsWhatItsOutputsDependOn) {
  Tape tape;
  Graph graph;
  const Value x = graph.add_input({float32, {tape.parameter(1), 8}});
  const Value weights = literal(graph, Constant({float32, {4, 8}}, Memory(128)));
  map(ScalarOp::exp, x);
  graph.set_label("dense\n\"1\"");
  const Value product = contract(x, "mk", weights, "nk", "mn");
  graph.set_label("");
  const Value padded = pad(max(product, 0.5), {0, 1}, {0, 2}, Scalar::lowest(float32));
  graph.set_outputs({reduce(Combiner::max, padded, {1}, true), product});
  EXPECT_EQ(print(graph), R"(%0 = input {0} : float32[$0,8]
%1 = literal {0, 0, 0, 0, ...} : float32[4,8]
%2 = contract(%0, %1) {(d0, d2) * (d1, d2) over [8]} : float32[$0,4]  # "dense\n\"1\""
%3 = map(%2) {max(x0, 0.5)} : float32[$0,4]
%4 = view(%3) {(d0, d1 + -1) else -inf} : float32[$0,7]
%5 = reduce(%4) {argmax (d0, d1) over [7]} : int64[$0]
return %5, %2
)");
  verify(graph);
}

TEST(Graph, ARefusedNodeIsNamedAndLeavesNoTrace) {
  Graph graph;
  const Value x = graph.add_input({float32, {1}});
  graph.set_label("wide");
  EXPECT_THAT([&] { broadcast(x, {1 << 30, 0, 1 << 30}); },
              ThrowsMessage<Error>(R"(view "wide": the result, float32[1073741824,0,1073741824], has more than )"
                                   "1099511627776 elements"));
  EXPECT_THAT([&] { slice(x, 0, 0, -1); }, ThrowsMessage<Error>(HasSubstr("float32[-1], has a negative size")));
  EXPECT_EQ(graph.node_count(), 1);
}

TEST(Graph, AFreeSizeOfOneBroadcastsLikeAnyOther) {
  Tape tape;
  Graph graph;
  const Value rows = graph.add_input({float32, {tape.parameter(1), 4}});
  const Value sum = rows + graph.add_input({float32, {1, 4}}) + graph.add_input({float32, {tape.parameter(1), 1}});
  Sizes sizes;
  ASSERT_TRUE(tape.replay(std::vector<int64_t>{5, 5}, sizes));
  EXPECT_THAT(sizes(sum.shape()), ElementsAre(5, 4));
  EXPECT_FALSE(tape.replay(std::vector<int64_t>{5, 1}, sizes));
}

TEST(Verifier, FindsIndicesOutsideTheirAxis) {
  Graph graph;
  const Value x = graph.add_input({float32, {5}});
  const auto is_valid = [&](Value output) {
    graph.set_outputs({output});
    return !testing::Value([&] { verify(graph); }, ThrowsMessage<Error>(HasSubstr("indices stay inside their axes")));
  };
  EXPECT_TRUE(is_valid(slice(x, 0, 0, 3, 2)));
  EXPECT_FALSE(is_valid(slice(x, 0, 1, 3, 2)));
  EXPECT_TRUE(is_valid(slice(x, 0, 4, 5, -1)));
  EXPECT_FALSE(is_valid(slice(x, 0, 3, 5, -1)));
  EXPECT_TRUE(is_valid(slice(x, 0, 9, 0)));

  const IndexMap window{loop(0) + loop(1)};
  EXPECT_TRUE(is_valid(ir::apply(Reduce{Combiner::max, {{3, 3}, 1}, window}, {x})));
  EXPECT_FALSE(is_valid(ir::apply(Reduce{Combiner::max, {{4, 3}, 1}, window}, {x})));
  EXPECT_FALSE(is_valid(ir::apply(Contract{{{4, 3}, 1}, window, {loop(1)}}, {x, x})));
  EXPECT_FALSE(is_valid(ir::apply(Contract{{{4, 3}, 1}, {loop(1)}, window}, {x, x})));
}

TEST(Verifier, FindsANodeOfAnotherGraph) {
  Graph graph;
  Graph other;
  graph.set_outputs({graph.add_input({}) + other.add_input({})});
  EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<Error>(HasSubstr("a node belongs to its graph")));
}

TEST(Dependence, FollowsInputsAndDynamicSizes) {
  Tape tape;
  Graph graph;
  const Dim length = tape.parameter(3);
  const Value ones = fill(graph, Scalar::from_real(float32, 1), {4});
  const Value head = -slice(ones, 0, 0, length);
  const Value sum = graph.add_input({float32, {length}}) + head;
  EXPECT_TRUE((-ones).is_constant());
  EXPECT_FALSE(head.is_constant() || head.depends_on_data());
  EXPECT_FALSE(take(ones, 0, length).is_constant());
  EXPECT_TRUE(sum.depends_on_data());

  length.force();
  graph.set_outputs({sum});
  rewrite(graph, {});
  EXPECT_TRUE(head.is_constant());
}

TEST(Key, IsEqualOnlyForEqualOperations) {
  Tape tape;
  const auto key_of = [](const Operation& operation) {
    Key key;
    key.add(operation);
    return key.bytes();
  };
  const auto padded = [&](Dim size, double padding) {
    return key_of(View{identity_map(1), {size}, Scalar::from_real(float32, padding)});
  };
  EXPECT_EQ(padded(3, 0.0), padded(3, 0.0));
  EXPECT_NE(padded(3, 0.0), padded(3, -0.0));
  EXPECT_NE(padded(3, 0.0), padded(tape.parameter(3), 0.0));
  EXPECT_NE(key_of(Reshape{{2, 3}}), key_of(Reshape{{3, 2}}));
}

}  // namespace
}  // namespace weft::ir
