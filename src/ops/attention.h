// Attention and rotary position embeddings. Both are internal operators: WebNN has neither, so readers and passes make
// them, and a backend or a writer that does not know them takes their lowering.
#pragma once

#include "ir/build.h"
#include "ops/operator.h"

namespace weft::ops {

// softmax(modifier(query * key^T, terms...)) * value
//
//   query [..., heads, Q, D]    key [..., key heads, K, D]    value [..., value heads, K, E]    ->  [..., heads, Q, E]
//
// Where the keys or the values have fewer heads, adjacent heads of the query share one. Rank 2 is a single head.
// Beside queries of float32, the keys and the values may be narrow floats.
struct Attention {
  // `sinks` [..., heads, Q] may be absent. A sink is the score of one more key, which has no value.
  //
  // So may `key_begins` and `key_ends`, int64 [..., 1, Q], which give each query a range of keys: those outside it
  // score -infinity, and if it is empty the result is zeros. Keys and values before the least of a head's beginnings,
  // or from the greatest of its ends on, are never read, and so may hold anything.
  enum Operand { query, key, value, sinks, key_begins, key_ends, first_term };

  // Makes each score from the dot product, x0, and from the terms x1, x2, ..., which have the scores' shape. It holds
  // whatever scale, soft cap, biases and masks there are: select(x2, add(mul(x0, 0.125), x1), -inf).
  ir::Expression modifier{};
  // Softmax gives a row of NaN if all its scores are -infinity, or if one is NaN or +infinity. This makes it zeros.
  bool zeroes_nan_weights = false;

  // Counting from x1.
  static constexpr int max_terms = 11;
  static const ir::Definition definition;
};

// The scores of an attention while they are being described. Each method changes every score, in the order of the
// calls.
//
//   Scores scores(query, key);
//   scores.apply(ScalarOp::mul, 0.125);
//   scores.mask(is_visible, -infinity);
//   const Value y = scores.attend(value);
class Scores {
 public:
  Scores(Value query, Value key);

  ir::Graph& graph() const { return query_.graph(); }
  DataType type() const { return modifier_.type(); }
  const Shape& shape() const { return shape_; }
  Dim size(int axis) const { return shape_[axis]; }

  // score = op(score, operand). A tensor is broadcast to the scores.
  void apply(ir::ScalarOp op, ir::MapOperand operand);
  // score = is_visible ? score : hidden
  void mask(Value is_visible, double hidden);
  // score = cap * tanh(score / cap), unless the cap is 0.
  void soft_cap(double cap);
  void cast(DataType type);
  // After all other changes, each query sees only a range of keys. Both limits may be absent, and broadcast to the
  // operator's. stored() does not show it.
  void limit_keys(Value begins, Value ends);

  // For any other change. Each gives an instruction's number in the modifier, and the last to be appended is the score.
  int score() const { return modifier_.length() - 1; }
  int read(ir::MapOperand operand);
  int append(const ir::Instruction& instruction) { return modifier_.append(instruction); }
  int term_count() const { return static_cast<int>(terms_.size()); }

  Value attend(Value value, Value sinks = {}, bool zeroes_nan_weights = false) const;
  // As a tensor, for a model that wants to see them.
  Value stored() const;

 private:
  Value query_;
  Value key_;
  Value begins_;
  Value ends_;
  Shape shape_;
  ir::Expression modifier_;
  std::vector<Value> terms_;
  std::vector<int> term_reads_;  // The instruction that reads each.
};

// A matmul in which adjacent heads of `a` [..., heads, M, K] share a head of `shared` [..., fewer heads, K, N].
Value grouped_matmul(Value a, Value shared);

// One instruction of an expression as a node of its own, which takes `arguments` for the instructions that it reads.
Value as_node(ir::Graph& graph, const ir::Instruction& instruction, std::vector<ir::MapOperand> arguments);

// Turns pairs (x, y) among the first features of the last axis into (x cos - y sin, y cos + x sin), and keeps the rest.
// The cosines and sines have the input's other axes, and an entry for each pair.
struct Rope {
  bool interleaved = false;  // A pair is two neighbours, and not the same feature of each half.
  bool per_feature = false;  // The two features of a pair each have their own entry, in the place that they have.

  static constexpr Signature signature{"rope",
                                       {{"input", floats, rank_from(1)},
                                        {"cosines", type_of("input"), rank_from(1)},
                                        {"sines", type_of("input"), rank_from(1)}}};
  static constexpr std::tuple fields{Field{"interleaved", &Rope::interleaved}, Field{"perFeature", &Rope::per_feature}};
  static const Definition definition;
  Shape infer(Argument input, Argument cosines, Argument sines) const;
  Value lower(Value input, Value cosines, Value sines) const;
};

}  // namespace weft::ops
