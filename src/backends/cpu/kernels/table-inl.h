// Gathers one instruction set's kernels into its table.
#pragma once

#include "backends/cpu/kernels/copy-inl.h"
#include "backends/cpu/kernels/element-inl.h"
#include "backends/cpu/kernels/epilogue-inl.h"
#include "backends/cpu/kernels/idiom-inl.h"
#include "backends/cpu/kernels/indexed-inl.h"
#include "backends/cpu/kernels/recurrent-inl.h"
#include "backends/cpu/kernels/reduce-inl.h"
#include "backends/cpu/kernels/requantization-inl.h"
#include "backends/cpu/kernels/resampling-inl.h"
#include "backends/cpu/kernels/row-inl.h"
#include "backends/cpu/kernels/thin_product-inl.h"
#include "backends/cpu/kernels/window-inl.h"
#include "backends/cpu/kernels/winograd-inl.h"

namespace weft::cpu::HWY_NAMESPACE {

constexpr Kernels make_table() {
  return {.lanes = lanes,
          .element = find_element,
          .cast = find_cast,
          .silu = silu_loop,
          .pair = find_pair,
          .quantize = find_quantize,
          .dequantize = find_dequantize,
          .idiom = find_idiom,
          .scale = find_scale,
          .rescale = find_rescale,
          .multiply_int16 = multiply_int16,
          .look_up = look_up,
          .reduce = find_reduce,
          .reduce_columns = find_reduce_columns,
          .greatest_magnitude = greatest_magnitude,
          .scan = find_scan,
          .copy = find_copy,
          .locate = find_locate,
          .gather = find_pick<true>,
          .scatter = find_pick<false>,
          .fill_ramp = fill_ramp,
          .epilogue = apply_tail,
          .requantize = requantize,
          .winograd = find_winograd,
          .total_panel = total_panel,
          .window = find_window,
          .max_pool_bytes = find_max_pool_bytes,
          .planar = find_planar,
          .interpolate = find_interpolate,
          .repeat = find_repeat,
          .overlap_add = overlap_add,
          .softmax = softmax,
          .log_softmax = log_softmax,
          .online_softmax = online_softmax,
          .thin_product = find_thin_product,
          .layer_norm = normalize<true>,
          .rms_norm = normalize<false>,
          .row_moments = deviations_of,
          .column_moments = column_moments,
          .rope = rope,
          .lstm_gates = lstm_gates,
          .gru_gates = gru_gates,
          .gru_reset = gru_reset};
}

}  // namespace weft::cpu::HWY_NAMESPACE
