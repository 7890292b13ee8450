// Gated recurrent units and long short-term memories, as single steps and over a sequence.
//
// Each gate sees x W' + bias + h R' + recurrentBias. What is absent is zero.
#pragma once

#include <variant>

#include "ops/operator.h"
#include "weft/enums.h"

namespace weft::ops {

using Activations = std::vector<RecurrentActivation>;

// h' = z * h + (1 - z) * n
struct GruCell {
  int64_t hidden_size = 0;
  bool reset_after = true;  // Whether r multiplies h R' + recurrentBias of the new gate, rather than h itself.
  GruWeightLayout layout = GruWeightLayout::zrn;
  Activations activations{RecurrentActivation::sigmoid, RecurrentActivation::tanh};

  static constexpr Signature signature{"gruCell",
                                       {{"input", floats, rank(2)},
                                        {"weight", type_of("input"), rank(2)},
                                        {"recurrentWeight", type_of("input"), rank(2)},
                                        {"hiddenState", type_of("input"), rank(2)},
                                        optional("bias", type_of("input"), rank(1)),
                                        optional("recurrentBias", type_of("input"), rank(1))}};
  static constexpr std::tuple fields{Field{"hiddenSize", &GruCell::hidden_size, FieldUse::argument},
                                     Field{"resetAfter", &GruCell::reset_after}, Field{"layout", &GruCell::layout},
                                     Field{"activations", &GruCell::activations}};
  static const Definition definition;
  Shape infer(Argument input, Argument weight, Argument recurrent_weight, Argument hidden, Argument bias,
              Argument recurrent_bias) const;
  Value lower(Value input, Value weight, Value recurrent_weight, Value hidden, Value bias, Value recurrent_bias) const;
};

// Gives the last hidden state, and then the sequence of them if asked.
struct Gru {
  Dim steps = 0;
  int64_t hidden_size = 0;
  bool reset_after = true;
  bool return_sequence = false;
  RecurrentDirection direction = RecurrentDirection::forward;
  GruWeightLayout layout = GruWeightLayout::zrn;
  Activations activations = GruCell().activations;

  static constexpr Signature signature = Signature("gru", {{"input", floats, rank(3)},
                                                           {"weight", type_of("input"), rank(3)},
                                                           {"recurrentWeight", type_of("input"), rank(3)},
                                                           optional("bias", type_of("input"), rank(2)),
                                                           optional("recurrentBias", type_of("input"), rank(2)),
                                                           optional("initialHiddenState", type_of("input"), rank(3))})
                                             .giving(type_of("input"), rank(3, 4));
  static constexpr std::tuple fields{Field{"steps", &Gru::steps, FieldUse::argument},
                                     Field{"hiddenSize", &Gru::hidden_size, FieldUse::argument},
                                     Field{"resetAfter", &Gru::reset_after},
                                     Field{"returnSequence", &Gru::return_sequence},
                                     Field{"direction", &Gru::direction},
                                     Field{"layout", &Gru::layout},
                                     Field{"activations", &Gru::activations}};
  static const Definition definition;
  std::vector<TensorType> infer(Argument input, Argument weight, Argument recurrent_weight, Argument bias,
                                Argument recurrent_bias, Argument hidden) const;
  std::vector<Value> lower(Value input, Value weight, Value recurrent_weight, Value bias, Value recurrent_bias,
                           Value hidden) const;
};

// c' = f * c + i * g, and h' = o * activation(c'). The peepholes are in the order i, o, f, and all see the old c.
struct LstmCell {
  int64_t hidden_size = 0;
  LstmWeightLayout layout = LstmWeightLayout::iofg;
  Activations activations{RecurrentActivation::sigmoid, RecurrentActivation::tanh, RecurrentActivation::tanh};

  static constexpr Signature signature{"lstmCell",
                                       {{"input", floats, rank(2)},
                                        {"weight", type_of("input"), rank(2)},
                                        {"recurrentWeight", type_of("input"), rank(2)},
                                        {"hiddenState", type_of("input"), rank(2)},
                                        {"cellState", type_of("input"), rank(2)},
                                        optional("bias", type_of("input"), rank(1)),
                                        optional("recurrentBias", type_of("input"), rank(1)),
                                        optional("peepholeWeight", type_of("input"), rank(1))}};
  static constexpr std::tuple fields{Field{"hiddenSize", &LstmCell::hidden_size, FieldUse::argument},
                                     Field{"layout", &LstmCell::layout}, Field{"activations", &LstmCell::activations}};
  static const Definition definition;
  std::vector<TensorType> infer(Argument input, Argument weight, Argument recurrent_weight, Argument hidden,
                                Argument cell, Argument bias, Argument recurrent_bias, Argument peephole) const;
  std::vector<Value> lower(Value input, Value weight, Value recurrent_weight, Value hidden, Value cell, Value bias,
                           Value recurrent_bias, Value peephole) const;
};

// Gives the last hidden and cell states, and then the sequence of hidden states if asked.
struct Lstm {
  Dim steps = 0;
  int64_t hidden_size = 0;
  bool return_sequence = false;
  RecurrentDirection direction = RecurrentDirection::forward;
  LstmWeightLayout layout = LstmWeightLayout::iofg;
  Activations activations = LstmCell().activations;

  static constexpr Signature signature = Signature("lstm", {{"input", floats, rank(3)},
                                                            {"weight", type_of("input"), rank(3)},
                                                            {"recurrentWeight", type_of("input"), rank(3)},
                                                            optional("bias", type_of("input"), rank(2)),
                                                            optional("recurrentBias", type_of("input"), rank(2)),
                                                            optional("peepholeWeight", type_of("input"), rank(2)),
                                                            optional("initialHiddenState", type_of("input"), rank(3)),
                                                            optional("initialCellState", type_of("input"), rank(3))})
                                             .giving(type_of("input"), rank(3, 4));
  static constexpr std::tuple fields{Field{"steps", &Lstm::steps, FieldUse::argument},
                                     Field{"hiddenSize", &Lstm::hidden_size, FieldUse::argument},
                                     Field{"returnSequence", &Lstm::return_sequence},
                                     Field{"direction", &Lstm::direction},
                                     Field{"layout", &Lstm::layout},
                                     Field{"activations", &Lstm::activations}};
  static const Definition definition;
  std::vector<TensorType> infer(Argument input, Argument weight, Argument recurrent_weight, Argument bias,
                                Argument recurrent_bias, Argument peephole, Argument hidden, Argument cell) const;
  std::vector<Value> lower(Value input, Value weight, Value recurrent_weight, Value bias, Value recurrent_bias,
                           Value peephole, Value hidden, Value cell) const;
};

// One direction of a Gru or an Lstm, after the matmul that all its steps' inputs share. Gives the last states, and then
// the sequence of hidden states. It is an internal operator, and is unrolled unless a backend takes it whole.
struct Recurrence {
  enum Operand : uint8_t {
    given,   // [time, batch, gates * hidden]: x W' + bias.
    weight,  // R.
    bias,    // R's. This and the next two may be absent.
    peephole,
    lengths,     // int64[batch]. From there on, a sequence keeps its states and gives zeros.
    hidden,      // [batch, hidden]
    cell_state,  // The same, and absent for a GRU.
  };

  static const ir::Definition definition;
  std::variant<GruCell, LstmCell> cell;
  bool is_backward = false;
};

Family recurrent_family();

}  // namespace weft::ops
