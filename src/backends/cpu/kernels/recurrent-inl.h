// The gates of one step of an LSTM or a GRU, in registers.
#pragma once

#include "backends/cpu/kernels/element-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

template <bool is_tail>
HWY_INLINE Floats gate_sum(Chunk<is_tail> chunk, const Gates& gates, int gate) {
  return chunk.read(gates.given + gates.starts[gate]) + chunk.read(gates.recalled + gates.starts[gate]);
}

inline HWY_FLATTEN void lstm_gates(const Gates& given) {
  const Gates gates = given;
  for_each_chunk(gates.length, [&](auto chunk) HWY_ATTR {
    const Floats kept = sigmoid(gate_sum(chunk, gates, 2)) * chunk.read(gates.cell);
    chunk.write(kept + sigmoid(gate_sum(chunk, gates, 0)) * tanh(gate_sum(chunk, gates, 3)), gates.cell);
  });
  // Apart, since each half is one long chain, and the processor would not see past both to the next chunk.
  for_each_chunk(gates.length, [&](auto chunk) HWY_ATTR {
    const Floats hidden = sigmoid(gate_sum(chunk, gates, 1)) * tanh(chunk.read(gates.cell));
    chunk.write(hidden, gates.hidden);
    chunk.write(hidden, gates.output);
  });
}

inline HWY_FLATTEN void gru_reset(const Gates& given) {
  const Gates gates = given;
  for_each_chunk(gates.length, [&](auto chunk) HWY_ATTR {
    chunk.write(sigmoid(gate_sum(chunk, gates, 1)) * chunk.read(gates.hidden), gates.output);
  });
}

inline HWY_FLATTEN void gru_gates(const Gates& given) {
  const Gates gates = given;
  for_each_chunk(gates.length, [&](auto chunk) HWY_ATTR {
    const Floats update = sigmoid(gate_sum(chunk, gates, 0));
    const Floats recalled = gates.recalled_after_reset != nullptr
                                ? chunk.read(gates.recalled_after_reset)
                                : sigmoid(gate_sum(chunk, gates, 1)) * chunk.read(gates.recalled + gates.starts[2]);
    const Floats fresh = tanh(chunk.read(gates.given + gates.starts[2]) + recalled);
    const Floats hidden = update * chunk.read(gates.hidden) + (splat(1) - update) * fresh;
    chunk.write(hidden, gates.hidden);
    chunk.write(hidden, gates.output);
  });
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
