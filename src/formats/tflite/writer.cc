#include "formats/tflite/writer.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "export/basic.h"
#include "export/emit.h"
#include "export/legalize.h"
#include "export/rules.h"
#include "formats/tflite/emitter.h"
#include "ir/build.h"
#include "ir/tape.h"
#include "passes/raising.h"

namespace weft::tflite {
namespace {

using ir::ScalarOp;
using ir::Value;

// Several kernels take no more axes than this.
constexpr size_t common_rank = 4;

struct Spelling {
  Builtin code = Builtin::cast;
  TypeSet types{};
};

Spelling spelling_of(ScalarOp op) {
  constexpr TypeSet numbers{float32, int32, int64};
  using enum ScalarOp;
  static const std::map<ScalarOp, Spelling> table{
      {cast, {Builtin::cast, any_type}},
      {neg, {Builtin::neg, numbers}},
      {abs, {Builtin::abs, {float32}}},
      {bit_not, {Builtin::logical_not, {boolean}}},
      {ceil, {Builtin::ceil, {float32}}},
      {floor, {Builtin::floor, {float32}}},
      {round_even, {Builtin::round, {float32}}},
      {sqrt, {Builtin::sqrt, {float32}}},
      {exp, {Builtin::exp, {float32}}},
      {log, {Builtin::log, {float32}}},
      {sin, {Builtin::sin, {float32}}},
      {cos, {Builtin::cos, {float32}}},
      {tanh, {Builtin::tanh, {float32}}},
      {sigmoid, {Builtin::logistic, {float32}}},
      {gelu, {Builtin::gelu, {float32}}},
      {add, {Builtin::add, numbers}},
      {sub, {Builtin::sub, numbers}},
      {mul, {Builtin::mul, numbers}},
      {div, {Builtin::div, {float32, int32}}},
      {pow, {Builtin::pow, {float32}}},
      {min, {Builtin::minimum, numbers}},
      {max, {Builtin::maximum, numbers}},
      {bit_and, {Builtin::logical_and, {boolean}}},
      {bit_or, {Builtin::logical_or, {boolean}}},
      {bit_xor, {Builtin::bitwise_xor, {int32}}},
      {shift_right, {Builtin::right_shift, {int32}}},
      {equal, {Builtin::equal, numbers | TypeSet{boolean}}},
      {not_equal, {Builtin::not_equal, numbers | TypeSet{boolean}}},
      {less, {Builtin::less, numbers}},
      {less_equal, {Builtin::less_equal, numbers}},
      {select, {Builtin::select_v2, any_type}},
  };
  return table.contains(op) ? table.at(op) : Spelling();
}

// On some processors, LiteRT's exponential of NaN is 0, and its logarithms of NaN and of infinity are about 88.
Value legalize_scalar_op(ScalarOp op, ir::Operands x) {
  if ((op != ScalarOp::exp && op != ScalarOp::log) || x[0].type() != float32) return {};
  const Value is_ordinary = map(ScalarOp::less, {x[0], std::numeric_limits<double>::infinity()});
  return select(is_ordinary, exporter::pointwise(op, float32, x), x[0]);
}

constexpr exporter::Target target{has_operator, [](ScalarOp op) { return spelling_of(op).types; }, InputLayout::nhwc,
                                  legalize_scalar_op};

int64_t product(std::span<const int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

// Writes one basic operation.
class BasicWriter {
 public:
  BasicWriter(Emitter& out, Value result)
      : out_(out), result_(result), type_(carried_as(result.type())), shape_(ir::Sizes()(result.shape())) {}

  Tensor operator()(const exporter::Pointwise& pointwise) const {
    const ScalarOp op = pointwise.op;
    const Value last = result_.node().operands.back();
    std::vector<Tensor> x = operands();
    if (!target.has(op, last.type()))
      fail(ErrorKind::unsupported, "LiteRT has no {} of {}", info(op).name, last.type());
    if (op == ScalarOp::cast) return cast(x[0]);
    // A runtime fuses this into the layer before it.
    const auto* bound = last.rank() == 0 ? last.as<ir::Literal>() : nullptr;
    if (op == ScalarOp::max && bound != nullptr && bound->data.element(0) == Scalar())
      return out_.finish(result_, Builtin::relu, {x[0]});
    if (shape_.size() <= common_rank || x.size() == 1) return out_.finish(result_, spelling_of(op).code, x);
    const Sizes flat{product(shape_)};
    for (Tensor& operand : x) operand = operand.shape.empty() ? operand : out_.reshape(expand(operand), flat);
    return out_.reshape(out_.apply(spelling_of(op).code, x, type_, flat), shape_);
  }

  Tensor operator()(exporter::Reshape) const { return out_.reshape(source(), shape_); }
  Tensor operator()(exporter::Expand) const { return expand(source()); }
  Tensor operator()(exporter::Concat concat) const {
    return out_.finish(result_, Builtin::concatenation, operands(), {concat.axis});
  }

  Tensor operator()(const exporter::Transpose& transpose) const {
    return out_.finish(result_, Builtin::transpose,
                       {source(), out_.list({transpose.order.begin(), transpose.order.end()})});
  }

  Tensor operator()(const exporter::Slice& slice) const {
    return by_axes(ir::Sizes()(slice.starts), slice.steps, {0, 1},
                   [&](const Tensor& x, const Sizes& starts, const Sizes& steps, const Sizes& shape) {
                     Sizes ends = starts;
                     for (size_t axis = 0; axis < ends.size(); ++axis)
                       ends[axis] += (shape[axis] - 1) * steps[axis] + 1;
                     return out_.apply(Builtin::strided_slice,
                                       {x, out_.list(starts), out_.list(ends), out_.list(steps)}, type_, shape);
                   });
  }

  Tensor operator()(const exporter::Pad& pad) const {
    return by_axes(ir::Sizes()(pad.before), ir::Sizes()(pad.after), {0, 0},
                   [&](const Tensor& x, const Sizes& before, const Sizes& after, const Sizes&) {
                     Sizes amounts;
                     for (size_t axis = 0; axis < before.size(); ++axis)
                       amounts.insert(amounts.end(), {before[axis], after[axis]});
                     return out_.pad(x, amounts, pad.value);
                   });
  }

  Tensor operator()(const exporter::Reverse& reverse) const {
    Tensor x = source();
    for (const int axis : reverse.axes) x = out_.finish(result_, Builtin::reverse_v2, {x, out_.list({axis})});
    return x;
  }

  Tensor operator()(exporter::GatherRows) const { return out_.finish(result_, Builtin::gather, operands()); }

  // The updates of each row are a segment. With no combiner, a row takes the last of its segment, if it has one.
  Tensor operator()(const exporter::ScatterRows& scatter) const {
    const std::vector<Tensor> x = operands();
    const Tensor indices = out_.cast(x[1], int32);
    const Tensor row_count = out_.list({shape_[0]});
    if (scatter.combiner) {
      if (type_ != float32 && type_ != int32)
        fail(ErrorKind::unsupported, "LiteRT has no scatter that combines {}", result_.type());
      constexpr std::array codes{Builtin::unsorted_segment_sum, Builtin::unsorted_segment_prod,
                                 Builtin::unsorted_segment_min, Builtin::unsorted_segment_max};
      const Tensor totals =
          out_.finish(result_, codes[static_cast<size_t>(*scatter.combiner)], {x[2], indices, row_count});
      return wrapped(out_.finish(result_, spelling_of(scalar_op(*scatter.combiner)).code, {x[0], totals}));
    }
    const Tensor last = last_updates(indices, row_count);
    const Tensor zero = out_.list({0});
    const Tensor is_kept = out_.reshape(out_.apply(Builtin::less, {last, zero}, boolean, last.shape), {shape_[0], 1});
    const Tensor rows =
        out_.finish(result_, Builtin::gather, {x[2], out_.apply(Builtin::maximum, {last, zero}, int32, last.shape)});
    return out_.finish(result_, Builtin::select_v2, {is_kept, x[0], rows});
  }

  Tensor operator()(exporter::OfDynamicSizes auto) const { fail(ErrorKind::unsupported, "LiteRT has no free sizes"); }

 private:
  // Negative for a row that has none. LiteRT gives a segment's result a dynamic size, which its GPU path cannot take.
  Tensor last_updates(const Tensor& indices, const Tensor& row_count) const {
    if (const auto* known = result_.operand(1).as<ir::Literal>()) {
      Sizes last(shape_[0], -1);
      for (int64_t update = 0; update < indices.shape[0]; ++update)
        last[known->data.element(update).integer()] = update;
      return out_.list(last);
    }
    Sizes numbers(indices.shape[0]);
    std::iota(numbers.begin(), numbers.end(), 0);
    return out_.apply(Builtin::unsorted_segment_max, {out_.list(numbers), indices, row_count}, int32, {shape_[0]});
  }

  Tensor source() const { return out_.tensor(result_.operand(0)); }

  std::vector<Tensor> operands() const {
    std::vector<Tensor> all;
    for (const Value operand : result_.node().operands) all.push_back(out_.tensor(operand));
    return all;
  }

  Tensor expand(const Tensor& x) const {
    return x.shape == shape_ ? x : out_.apply(Builtin::broadcast_to, {x, out_.list(shape_)}, x.type, shape_);
  }

  // Applies `move`, which has two numbers for each axis, all at once or else to one axis at a time between the rest.
  template <class Move>
  Tensor by_axes(const Sizes& first, const Sizes& second, std::array<int64_t, 2> idle, const Move& move) const {
    Tensor x = source();
    if (shape_.size() <= common_rank) return move(x, first, second, shape_);
    const Sizes from = x.shape;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (from[axis] == shape_[axis]) continue;
      const int64_t outer = product(std::span(shape_).first(axis));
      const int64_t inner = product(std::span(from).subspan(axis + 1));
      x = move(out_.reshape(x, {outer, from[axis], inner}), {idle[0], first[axis], idle[0]},
               {idle[1], second[axis], idle[1]}, {outer, shape_[axis], inner});
    }
    return out_.reshape(x, shape_);
  }

  // A float that becomes an integer is in range already.
  Tensor cast(const Tensor& x) const {
    const bool is_exact = x.type == boolean || (is_float(x.type) && !is_float(type_));
    return is_exact ? out_.cast(x, type_) : wrapped(out_.cast(x, type_));
  }

  // Rounds or wraps to the result's own type.
  Tensor wrapped(const Tensor& x) const {
    if (bit_width(result_.type()) > 4) return out_.cast(out_.cast(x, result_.type()), type_);
    const Tensor lowest = out_.number(Scalar::lowest(result_.type()));
    const Tensor above = out_.finish(result_, Builtin::sub, {x, lowest});
    return out_.finish(result_, Builtin::add,
                       {out_.finish(result_, Builtin::floor_mod, {above, out_.list({16}, Sizes())}), lowest});
  }

  Emitter& out_;
  Value result_;
  DataType type_;
  Sizes shape_;
};

Tensor write_node(Emitter& out, const ir::Node& node) {
  if (const auto* basic = node.as<exporter::Basic>()) return std::visit(BasicWriter(out, Value(node)), basic->kind);
  if (!has_operator(node)) fail(ErrorKind::unsupported, "weft does not write {} for LiteRT", node.name());
  return write_operator(out, node);
}

}  // namespace

std::vector<std::byte> encode(ir::Graph& graph, const exporter::Interface& interface) {
  ir::rewrite(graph, {&passes::raise_gelu, 1});
  legalize(graph, target);
  Emitter out;
  exporter::emit_all(graph, interface, file_kind, out, write_node);
  return out.encode();
}

}  // namespace weft::tflite
