#include "ops/overlap_add.h"

#include "base/format.h"
#include "ops/lowering.h"
#include "ops/window.h"

namespace weft::ops {
namespace {

const OverlapAdd& unerase(const void* options) { return *static_cast<const OverlapAdd*>(options); }

std::vector<TensorType> infer(const void* options, Operands operands) {
  const OverlapAdd& op = unerase(options);
  Shape shape = sizes_of(operands[0], axis_range(0, op.outer_rank(operands[0].rank())));
  for (const OverlapAdd::Axis& axis : op.axes) shape.push_back(axis.size);
  return {{operands[0].type(), std::move(shape)}};
}

// A scatter into a flat image that is large enough for every term.
std::vector<Value> lower(const void* options, Operands operands) {
  const OverlapAdd& op = unerase(options);
  const Value terms = operands[0];
  const int outer = op.outer_rank(terms.rank());
  const int rank = static_cast<int>(op.axes.size());
  const Shape windows = sizes_of(terms, axis_range(outer, terms.rank()));
  Shape padded;
  ir::IndexMap map;
  for (int index = 0; index < rank; ++index) {
    const auto& [size, before, stride, dilation] = op.axes[index];
    padded.push_back(max(size + before, (windows[rank + index] - 1) * stride + (windows[index] - 1) * dilation + 1));
    map.push_back(Slide{windows[index], before, 0, stride, dilation}.index(rank + index, index));
  }
  const Value pixels = reshape(iota(terms.graph(), {product(padded)}, 0), padded);
  const Value places = reshape(view(pixels, std::move(map), windows), {product(windows)});
  const Value listed = reshape(terms, splice(terms.shape(), outer, 2 * rank, places.shape()));
  ir::Scatter add{{}, Combiner::sum};
  for (int axis = 0; axis < outer; ++axis) add.address.push_back({.number = axis});
  add.address.push_back({ir::AxisSource::Kind::indices, 0});
  const Value zeros = zeros_like(terms, splice(listed.shape(), outer, 1, {product(padded)}));
  Value image = reshape(ir::apply(std::move(add), {zeros, listed, broadcast(places, listed.shape())}),
                        splice(listed.shape(), outer, 1, padded));
  for (int index = 0; index < rank; ++index)
    image = slice(image, outer + index, op.axes[index].before, op.axes[index].size);
  return {image};
}

std::string print(const void* options) {
  std::vector<std::string> texts;
  for (const OverlapAdd::Axis& axis : unerase(options).axes)
    texts.push_back(format("{} * position + {} * tap - {}", axis.stride, axis.dilation, axis.before));
  return join(texts, ", ");
}

}  // namespace

constinit const ir::Definition OverlapAdd::definition{
    "overlap_add", infer,   lower,
    print,         nullptr, [](const void* options, ir::Key& key) { key.add(unerase(options).axes); }};

}  // namespace weft::ops
