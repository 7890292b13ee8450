// With one hidden unit and relu for every activation, a cell is arithmetic on small positive numbers.
#include <numbers>

#include "operators/fixture.h"

namespace weft {
namespace {

constexpr RecurrentActivation relu = RecurrentActivation::relu;

// x = 1 and h = 2. The update gate is 0.25, the reset gate 2, and the new gate sees 3 from x.
TEST_P(Operators, GruCell) {
  for (const DataType type : types_of("gruCell")) {
    const Operand x = given(type, {1, 1}, {1});
    const Operand hidden = given(type, {1, 1}, {2});
    const Operand weight = weights(type, {3, 1}, {0.25, 2, 1});
    const Operand recurrent = weights(type, {3, 1}, {0, 0, 4});
    GruCellOptions options{.bias = weights(type, {3}, {0, 0, 2}),
                           .recurrent_bias = weights(type, {3}, {0, 0, 1}),
                           .activations = {relu, relu}};
    const auto expect_state = [&](double update, double candidate, Place place = Place::current()) {
      expect(builder.gru_cell(x, weight, recurrent, hidden, 1, options), type, {1, 1},
             {update * 2 + (1 - update) * candidate}, place);
    };
    expect_state(0.25, 3 + 2 * (2 * 4 + 1));
    options.reset_after = false;
    expect_state(0.25, 3 + (2 * 2) * 4 + 1);
    options.layout = GruWeightLayout::rzn;
    expect_state(2, 3 + (0.25 * 2) * 4 + 1);
  }
}

// The update gate is 0 and the reset gate 1, so h' = x + 10 h going forward and x + 2 h going backward.
TEST_P(Operators, GruRunsBothWays) {
  for (const DataType type : types_of("gru")) {
    const Operand x = given(type, {3, 1, 1}, {1, 2, 3});
    const std::vector<Operand> both = builder.gru(x, weights(type, {2, 3, 1}, {0, 0, 1, 0, 0, 1}),
                                                  weights(type, {2, 3, 1}, {0, 0, 10, 0, 0, 2}), 3, 1,
                                                  {.bias = weights(type, {2, 3}, {0, 1, 0, 0, 1, 0}),
                                                   .initial_hidden_state = given(type, {2, 1, 1}, {0, 1}),
                                                   .return_sequence = true,
                                                   .direction = RecurrentDirection::both,
                                                   .activations = {relu, relu}});
    expect(both.at(0), type, {2, 1, 1}, {123, 25});
    expect(both.at(1), type, {3, 2, 1, 1}, {1, 25, 12, 12, 123, 5});

    const std::vector<Operand> backward =
        builder.gru(x, weights(type, {1, 3, 1}, {0, 0, 1}), weights(type, {1, 3, 1}, {0, 0, 10}), 3, 1,
                    {.recurrent_bias = weights(type, {1, 3}, {0, 1, 0}),
                     .direction = RecurrentDirection::backward,
                     .activations = {relu, relu}});
    EXPECT_EQ(backward.size(), 1);
    expect(backward.at(0), type, {1, 1, 1}, {321});
  }
}

// x = 1, h = 1 and c = 10, and the four gates see 2, 3, 5 and 7.
TEST_P(Operators, LstmCell) {
  for (const DataType type : types_of("lstmCell")) {
    const Operand one = given(type, {1, 1}, {1});
    LstmCellOptions options{.bias = weights(type, {4}, {0, 0, 1, 0}),
                            .recurrent_bias = weights(type, {4}, {0, 0, 0, 1}),
                            .activations = {relu, relu, relu}};
    const auto expect_state = [&](int input, int output, int forget, int candidate, Place place = Place::current()) {
      const std::vector<Operand> state =
          builder.lstm_cell(one, weights(type, {4, 1}, {1, 2, 3, 5}), weights(type, {4, 1}, {1}), one,
                            given(type, {1, 1}, {10}), 1, options);
      const int cell = forget * 10 + input * candidate;
      expect(state.at(0), type, {1, 1}, {output * cell}, place);
      expect(state.at(1), type, {1, 1}, {cell}, place);
    };
    expect_state(2, 3, 5, 7);
    options.layout = LstmWeightLayout::ifgo;
    expect_state(2, 7, 3, 5);
    // The peepholes keep the order i, o, f, and all see the old cell state.
    options.peephole_weight = weights(type, {3}, {0.5, 1, 0});
    expect_state(2 + 5, 7 + 10, 3, 5);
  }
}

// i = 1, o = 2, f = 1 and g = x + h, so c' = c + x + h and h' = 2 c'.
TEST_P(Operators, LstmRunsBothWays) {
  for (const DataType type : types_of("lstm")) {
    const Operand last_gate = weights(type, {2, 4, 1}, {0, 0, 0, 1, 0, 0, 0, 1});
    const std::vector<Operand> results = builder.lstm(given(type, {2, 1, 1}, {1, 5}), last_gate, last_gate, 2, 1,
                                                      {.bias = weights(type, {2, 4}, {1, 2, 1, 0, 1, 2, 1, 0}),
                                                       .initial_hidden_state = given(type, {2, 1, 1}, {1, 0}),
                                                       .initial_cell_state = given(type, {2, 1, 1}, {0, 2}),
                                                       .return_sequence = true,
                                                       .direction = RecurrentDirection::both,
                                                       .activations = {relu, relu, relu}});
    expect(results.at(0), type, {2, 1, 1}, {22, 44});
    expect(results.at(1), type, {2, 1, 1}, {11, 22});
    expect(results.at(2), type, {2, 2, 1, 1}, {4, 44, 22, 14});
  }
}

// sigmoid(ln 2) is 2/3, and tanh(ln 2) is 0.6.
TEST_P(Operators, RecurrentGatesAreSigmoidAndTanh) {
  const Operand x = given(float32, {1, 1, 1}, {std::numbers::ln2});
  const Operand three = weights(float32, {1, 3, 1}, {1});
  const Operand four = weights(float32, {1, 4, 1}, {1});
  expect_near(builder.gru(x, three, three, 1, 1).at(0), float32, {1, 1, 1}, {0.6 / 3});
  const std::vector<Operand> state = builder.lstm(x, four, four, 1, 1);
  expect_near(state.at(0), float32, {1, 1, 1}, {0.3799489623 * 2 / 3});  // tanh(0.4)
  expect_near(state.at(1), float32, {1, 1, 1}, {0.4});
}

}  // namespace
}  // namespace weft
