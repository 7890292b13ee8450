#include "formats/tflite/writer.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "export/basic.h"
#include "export/emit.h"
#include "export/legalize.h"
#include "export/qdq.h"
#include "export/rules.h"
#include "formats/tflite/writing/emitter.h"
#include "ir/build.h"
#include "ir/range_check.h"
#include "ir/tape.h"
#include "passes/raising.h"

namespace weft::tflite {
namespace {

using emitting::carried_as;
using emitting::Emitter;
using emitting::Handle;
using emitting::has_operator;
using emitting::is_plain_movement;
using emitting::Sizes;
using ir::ScalarOp;
using ir::Value;

// Several kernels take no more axes than this.
constexpr size_t common_rank = 4;

struct Spelling {
  Builtin code = Builtin::CAST;
  TypeSet types{};
};

Spelling spelling_of(ScalarOp op) {
  constexpr TypeSet numbers{float32, int32, int64};
  using enum ScalarOp;
  static const std::map<ScalarOp, Spelling> table{
      {cast, {Builtin::CAST, any_type}},
      {neg, {Builtin::NEG, numbers}},
      {abs, {Builtin::ABS, {float32}}},
      {bit_not, {Builtin::LOGICAL_NOT, {boolean}}},
      {ceil, {Builtin::CEIL, {float32}}},
      {floor, {Builtin::FLOOR, {float32}}},
      {round_even, {Builtin::ROUND, {float32}}},
      {sqrt, {Builtin::SQRT, {float32}}},
      {exp, {Builtin::EXP, {float32}}},
      {log, {Builtin::LOG, {float32}}},
      {sin, {Builtin::SIN, {float32}}},
      {cos, {Builtin::COS, {float32}}},
      {tanh, {Builtin::TANH, {float32}}},
      {sigmoid, {Builtin::LOGISTIC, {float32}}},
      {gelu, {Builtin::GELU, {float32}}},
      {add, {Builtin::ADD, numbers}},
      {sub, {Builtin::SUB, numbers}},
      {mul, {Builtin::MUL, numbers}},
      {div, {Builtin::DIV, {float32, int32}}},
      {pow, {Builtin::POW, {float32}}},
      {min, {Builtin::MINIMUM, numbers}},
      {max, {Builtin::MAXIMUM, numbers}},
      {bit_and, {Builtin::LOGICAL_AND, {boolean}}},
      {bit_or, {Builtin::LOGICAL_OR, {boolean}}},
      {bit_xor, {Builtin::BITWISE_XOR, {int32}}},
      {shift_right, {Builtin::RIGHT_SHIFT, {int32}}},
      {equal, {Builtin::EQUAL, numbers | TypeSet{boolean}}},
      {not_equal, {Builtin::NOT_EQUAL, numbers | TypeSet{boolean}}},
      {less, {Builtin::LESS, numbers}},
      {less_equal, {Builtin::LESS_EQUAL, numbers}},
      {select, {Builtin::SELECT_V2, any_type}},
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
      : out_(out),
        result_(result),
        type_(out.is_scaled(result) && is_plain_movement(result.node()) ? result.type() : carried_as(result.type())),
        shape_(ir::Sizes()(result.shape())) {}

  Handle operator()(const exporter::Pointwise& pointwise) const {
    const ScalarOp op = pointwise.op;
    const Value last = result_.node().operands.back();
    std::vector<Handle> x = operands();
    if (!target.has(op, last.type()))
      fail(ErrorKind::unsupported, "LiteRT has no {} of {}", info(op).name, last.type());
    if (op == ScalarOp::cast) return cast(x[0]);
    // A runtime fuses this into the layer before it.
    const auto* bound = last.rank() == 0 ? last.as<ir::Literal>() : nullptr;
    if (op == ScalarOp::max && bound != nullptr && bound->data.element(0) == Scalar())
      return out_.finish(result_, Builtin::RELU, {x[0]});
    if (shape_.size() <= common_rank || x.size() == 1) return out_.finish(result_, spelling_of(op).code, x);
    const Sizes flat{product(shape_)};
    for (Handle& operand : x) operand = operand.shape.empty() ? operand : out_.reshape(expand(operand), flat);
    return out_.reshape(out_.apply(spelling_of(op).code, x, type_, flat), shape_);
  }

  Handle operator()(exporter::Reshape) const { return out_.reshape(source(), shape_); }
  Handle operator()(exporter::Expand) const { return expand(source()); }
  Handle operator()(exporter::Concat concat) const {
    return out_.finish(result_, Builtin::CONCATENATION, operands(), wire::ConcatFieldsT{{}, concat.axis});
  }

  Handle operator()(const exporter::Transpose& transpose) const {
    return out_.finish(result_, Builtin::TRANSPOSE,
                       {source(), out_.list({transpose.order.begin(), transpose.order.end()})});
  }

  Handle operator()(const exporter::Slice& slice) const {
    return by_axes(ir::Sizes()(slice.starts), slice.steps, {0, 1},
                   [&](const Handle& x, const Sizes& starts, const Sizes& steps, const Sizes& shape) {
                     Sizes ends = starts;
                     for (size_t axis = 0; axis < ends.size(); ++axis)
                       ends[axis] += (shape[axis] - 1) * steps[axis] + 1;
                     return out_.apply(Builtin::STRIDED_SLICE,
                                       {x, out_.list(starts), out_.list(ends), out_.list(steps)}, type_, shape);
                   });
  }

  Handle operator()(const exporter::Pad& pad) const {
    return by_axes(ir::Sizes()(pad.before), ir::Sizes()(pad.after), {0, 0},
                   [&](const Handle& x, const Sizes& before, const Sizes& after, const Sizes&) {
                     Sizes amounts;
                     for (size_t axis = 0; axis < before.size(); ++axis)
                       amounts.insert(amounts.end(), {before[axis], after[axis]});
                     return out_.pad(x, amounts, pad.value);
                   });
  }

  Handle operator()(const exporter::Reverse& reverse) const {
    Handle x = source();
    for (const int axis : reverse.axes) x = out_.finish(result_, Builtin::REVERSE_V2, {x, out_.list({axis})});
    return x;
  }

  Handle operator()(exporter::GatherRows) const { return out_.finish(result_, Builtin::GATHER, operands()); }

  // The updates of each row are a segment. With no combiner, a row takes the last of its segment, if it has one.
  Handle operator()(const exporter::ScatterRows& scatter) const {
    const std::vector<Handle> x = operands();
    const Handle indices = out_.cast(x[1], int32);
    const Handle row_count = out_.list({shape_[0]});
    if (scatter.combiner) {
      if (type_ != float32 && type_ != int32)
        fail(ErrorKind::unsupported, "LiteRT has no scatter that combines {}", result_.type());
      constexpr std::array codes{Builtin::UNSORTED_SEGMENT_SUM, Builtin::UNSORTED_SEGMENT_PROD,
                                 Builtin::UNSORTED_SEGMENT_MIN, Builtin::UNSORTED_SEGMENT_MAX};
      const Handle totals =
          out_.finish(result_, codes[static_cast<size_t>(*scatter.combiner)], {x[2], indices, row_count});
      return wrapped(out_.finish(result_, spelling_of(scalar_op(*scatter.combiner)).code, {x[0], totals}));
    }
    const Handle last = last_updates(indices, row_count);
    const Handle zero = out_.list({0});
    const Handle is_kept = out_.reshape(out_.apply(Builtin::LESS, {last, zero}, boolean, last.shape), {shape_[0], 1});
    const Handle rows =
        out_.finish(result_, Builtin::GATHER, {x[2], out_.apply(Builtin::MAXIMUM, {last, zero}, int32, last.shape)});
    return out_.finish(result_, Builtin::SELECT_V2, {is_kept, x[0], rows});
  }

  Handle operator()(exporter::OfDynamicSizes auto) const {
    fail(ErrorKind::unsupported, "LiteRT has no dynamic dimensions");
  }

 private:
  // Negative for a row that has none. LiteRT gives a segment's result a dynamic size, which its GPU path cannot take.
  Handle last_updates(const Handle& indices, const Handle& row_count) const {
    if (const auto* known = result_.operand(1).as<ir::Literal>()) {
      Sizes last(shape_[0], -1);
      for (int64_t update = 0; update < indices.shape[0]; ++update)
        last[known->data.element(update).integer()] = update;
      return out_.list(last);
    }
    Sizes numbers(indices.shape[0]);
    std::iota(numbers.begin(), numbers.end(), 0);
    return out_.apply(Builtin::UNSORTED_SEGMENT_MAX, {out_.list(numbers), indices, row_count}, int32, {shape_[0]});
  }

  Handle source() const { return operands()[0]; }

  std::vector<Handle> operands() const {
    std::vector<Handle> all;
    for (const Value operand : result_.node().operands)
      all.push_back(is_plain_movement(result_.node()) ? out_.held(operand) : out_.tensor(operand));
    return all;
  }

  Handle expand(const Handle& x) const {
    return x.shape == shape_ ? x : out_.apply(Builtin::BROADCAST_TO, {x, out_.list(shape_)}, x.type, shape_);
  }

  // Applies `move`, which has two numbers for each axis, all at once or else to one axis at a time between the rest.
  template <class Move>
  Handle by_axes(const Sizes& first, const Sizes& second, std::array<int64_t, 2> idle, const Move& move) const {
    Handle x = source();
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
  Handle cast(const Handle& x) const {
    const bool is_exact = x.type == boolean || (is_float(x.type) && !is_float(type_));
    return is_exact ? out_.cast(x, type_) : wrapped(out_.cast(x, type_));
  }

  // Rounds or wraps to the result's own type.
  Handle wrapped(const Handle& x) const {
    if (bit_width(result_.type()) > 4) return out_.cast(out_.cast(x, result_.type()), type_);
    const Handle lowest = out_.number(Scalar::lowest(result_.type()));
    const Handle above = out_.finish(result_, Builtin::SUB, {x, lowest});
    return out_.finish(result_, Builtin::ADD,
                       {out_.finish(result_, Builtin::FLOOR_MOD, {above, out_.list({16}, Sizes())}), lowest});
  }

  Emitter& out_;
  Value result_;
  DataType type_;
  Sizes shape_;
};

Handle write_node(Emitter& out, const ir::Node& node) {
  if (const auto* basic = node.as<exporter::Basic>()) return std::visit(BasicWriter(out, Value(node)), basic->kind);
  if (!has_operator(node)) fail(ErrorKind::unsupported, "weft does not write {} for LiteRT", node.name());
  return write_operator(out, node);
}

}  // namespace

std::vector<std::byte> encode(ir::Graph& graph, exporter::Interface interface, exporter::IntegerExport* integers) {
  ir::rewrite(graph, {&passes::raise_gelu, 1});
  if (integers != nullptr) {
    ir::drop_range_checks(graph);
    use_integers(graph, interface, target, {}, *integers);
  } else {
    ir::rewrite(graph, std::array{ir::Rule{"spell_out",
                                           [](Value value, const ir::Uses&) { return exporter::spell_out(value); }}});
  }
  legalize(graph, target);
  Emitter out(emitting::find_scales(graph));
  exporter::emit_all(graph, interface, file_kind, out, write_node);
  return out.encode();
}

}  // namespace weft::tflite
