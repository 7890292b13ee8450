#include "passes/overlap_add.h"

#include <algorithm>

#include "base/vectors.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/fields.h"
#include "ops/lowering.h"
#include "ops/overlap_add.h"
#include "ops/window.h"

namespace weft::passes {
namespace {

using ir::Dim;
using ir::Shape;
using ir::Value;
using ops::axis_range;

// The channels are those of one group.
bool gains(double inputs, double outputs, const ops::Window& window) {
  double phases = 1;
  double taps = 1;
  for (const ops::Slide& slide : window) {
    phases *= static_cast<double>(std::min(slide.stride, slide.size.example()));
    taps *= static_cast<double>(slide.size.example());
  }
  // The terms are stored, so they must not dwarf both the input and the result.
  const bool are_terms_few = taps * outputs <= 8 * std::max(inputs, phases * outputs);
  return are_terms_few && (phases >= 32 || (phases > 1 && outputs < 16 && (inputs >= 4 || phases > 4)));
}

Value overlap(Value value, const ir::Uses&) {
  const auto* op = value.as<ops::ConvTranspose2d>();
  if (op == nullptr || !is_float(value.type()) || value.type() == float64) return {};
  const Value input = value.operand(0);
  if (input.as<ops::DequantizeLinear>() != nullptr) return {};  // Its phases go from bytes to bytes.
  const Value filter = value.operand(1);
  const ops::Layout image = ops::image_layout(op->input_layout, value.rank());
  const ops::Layout by(ops::show(op->filter_layout), value.rank());
  const Shape taps = ops::sizes_of(filter, by.spatial);
  const ops::Window window = ops::make_window(taps, op->padding, op->strides, op->dilations);
  const auto has_plain_start = [](const ops::Slide& slide) {
    return slide.before.is_static() && slide.before.example() >= 0;
  };
  if (!std::ranges::all_of(filter.shape(), &Dim::is_static) || !std::ranges::all_of(window, has_plain_start) ||
      filter.size(by.channel).example() % op->groups != 0) {
    return {};
  }
  const int64_t groups = op->groups;
  const int64_t inputs = filter.size(by.channel).example() / groups;
  const int64_t outputs = filter.size(by.outer).example();
  if (!gains(static_cast<double>(inputs), static_cast<double>(outputs), window)) return {};

  const int rank = static_cast<int>(window.size());
  const Dim batch = input.size(image.outer);
  const Shape positions = ops::sizes_of(input, image.spatial);
  const Value pixels = transpose(widened(input), joined(joined({image.outer}, image.spatial), {image.channel}));
  const Value weights = transpose(widened(filter), joined(joined({by.channel}, by.spatial), {by.outer}));
  const Value products = contract(reshape(pixels, {batch, product(positions), groups, inputs}), "npgi",
                                  reshape(weights, {groups, inputs, product(taps) * outputs}), "gik", "ngpk");
  // [batch, group, positions..., taps..., channel] -> [batch, group, channel, taps..., positions...]
  const Value terms =
      transpose(reshape(products, joined(joined(joined({batch, groups}, positions), taps), {outputs})),
                joined(joined({0, 1, 2 + 2 * rank}, axis_range(2 + rank, 2 + 2 * rank)), axis_range(2, 2 + rank)));

  ops::OverlapAdd add;
  for (int index = 0; index < rank; ++index) {
    const ops::Slide& slide = window[index];
    add.axes.push_back({value.size(image.spatial[index]), slide.before.example(), slide.stride, slide.dilation});
  }
  Value sums = ir::apply(std::move(add), {terms});
  sums = reshape(sums, ops::splice(sums.shape(), 1, 2, {groups * outputs}));
  if (image.channel != 1) sums = transpose(sums, joined(joined({0}, axis_range(2, 2 + rank)), {1}));
  if (const Value bias = value.operand(2)) sums = sums + broadcast(widened(bias), sums.shape(), {image.channel});
  return cast(sums, value.type());
}

}  // namespace

const ir::Rule overlap_transposed{"overlap_transposed", overlap};

}  // namespace weft::passes
