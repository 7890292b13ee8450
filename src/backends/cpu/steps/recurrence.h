// All the time steps of an LSTM or a GRU, in one direction, as one step of the plan.
#pragma once

#include <array>
#include <memory>

#include "backends/backend.h"
#include "backends/cpu/steps/step.h"

namespace weft::cpu {

// An ops::Recurrence whose matmuls are programs of their own, so that they have every kernel and packing of any other.
// Its result is [time + states, batch, hidden]: the sequence, and then the last states.
struct RolledRecurrence {
  // The weights come last, and only if they are not constants.
  enum Operand : uint8_t { given, lengths, hidden, cell, weights };

  static const ir::Definition definition;
  // From the hidden state, and the weights, to its share of the gates.
  std::shared_ptr<const Program> recall;
  // Null unless a GRU's last gate sees the state after its reset, and so needs a matmul of its own.
  std::shared_ptr<const Program> recall_after_reset;
  std::array<int, 4> gate_order{};  // For Gates::starts.
  bool is_backward = false;
};

// `places` are the result and the operands. All are dense, but for the outer axes of `given`.
Step recurrence_step(std::vector<Place> places, const RolledRecurrence& op);

}  // namespace weft::cpu
