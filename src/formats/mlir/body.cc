#include "formats/mlir/body.h"

#include <cmath>

#include "base/error.h"
#include "export/trace.h"
#include "ir/tape.h"

namespace weft::mlir {

using ir::Dim;
using ir::TapeOp;

std::string spell(DataType type) {
  if (type == boolean) return "i1";
  if (type == bfloat16) return "bf16";
  if (float8_types.contains(type)) return type == float8_e5m2 ? "f8E5M2" : "f8E4M3FN";
  return format("{}{}", is_float(type) ? 'f' : 'i', bit_width(type));
}

std::string spell(const ir::TensorType& type) {
  std::string text = "tensor<";
  for (const Dim size : type.shape) text += size.is_static() ? format("{}x", size.force()) : "?x";
  return text + spell(type.element) + ">";
}

std::string spell(Scalar number) {
  if (number.type() == boolean) return number.integer() != 0 ? "true" : "false";
  if (!is_float(number.type())) return to_string(number);
  if (std::isfinite(number.real())) return format("{:.{}e}", number.real(), number.type() == float64 ? 16 : 8);
  uint64_t bits = 0;
  number.store(&bits);
  return format("0x{:X}", bits);
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool is_printable = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    literal += is_printable ? std::string(1, static_cast<char>(c)) : format("\\{:02X}", int{c});
  }
  return literal + '"';
}

Body::Body(ir::Operands inputs) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const ir::Value input = inputs[position];
    for (int axis = 0; axis < input.rank(); ++axis) {
      const std::optional<int> slot = ir::Tape::slot(input.size(axis));
      if (!slot) continue;
      const std::string measure =
          shared(format("tensor.dim %arg{}, {} : {}", position, index(axis), spell(input.tensor_type())));
      const auto [first, is_new] = measures_.emplace(*slot, measure);
      if (is_new) continue;
      // The function reads a size once, and would run past the end of another argument that is shorter.
      const std::string is_equal = shared(format("arith.cmpi eq, {}, {} : index", first->second, measure));
      prologue_ += format("  cf.assert {}, \"axis {} of argument {} differs from an earlier axis of its name\"\n",
                          is_equal, axis, position);
    }
  }
}

std::string Body::define_region(std::string_view head, FunctionRef<std::string()> fill, std::string_view tail,
                                int result_count) {
  const std::string name = fresh_name();
  add_line(format("{}{} = {} {{", name, result_count == 1 ? "" : format(":{}", result_count), head));
  ++depth_;
  add_line(fill());
  --depth_;
  add_line(format("}}{}", tail));
  return name;
}

void Body::add_line(std::string_view line) { text_.append(2 * depth_, ' ').append(line) += '\n'; }

std::string Body::define_in(std::string& text, std::string_view operation) {
  std::string name = fresh_name();
  text.append(&text == &text_ ? 2 * depth_ : 2, ' ').append(name).append(" = ").append(operation) += '\n';
  return name;
}

std::string Body::shared(const std::string& operation) {
  std::string& name = shared_[operation];
  if (name.empty()) name = define_in(prologue_, operation);
  return name;
}

std::string Body::constant(Scalar number) {
  return shared(
      format("arith.constant {}{}", spell(number), number.type() == boolean ? "" : " : " + spell(number.type())));
}

std::string Body::index(Dim dim) {
  if (dim.is_static()) return shared(format("arith.constant {} : index", dim.force()));
  const auto measure = measures_.find(*ir::Tape::slot(dim));
  return measure != measures_.end() ? measure->second : shared(format("arith.index_cast {} : i64 to index", size(dim)));
}

std::string Body::size(Dim dim) {
  if (dim.is_static()) return constant(Scalar::from_integer(int64, dim.force()));
  const auto is_known = [&](int slot) { return sizes_.contains(slot); };
  for (const auto& [slot, part] : exporter::sizes_behind({dim}, is_known)) sizes_.emplace(slot, compute(part));
  return sizes_.at(*ir::Tape::slot(dim));
}

std::string Body::compute(Dim dim) {
  const auto [op, arguments] = ir::Tape::formula(dim);
  if (op == TapeOp::parameter)
    return shared(format("arith.index_cast {} : index to i64", measures_.at(*ir::Tape::slot(dim))));
  const auto at = [&, &arguments = arguments](int number) { return size(arguments[number]); };
  const auto binary = [&](std::string_view name, const std::string& a, const std::string& b) {
    return shared(format("arith.{} {}, {} : i64", name, a, b));
  };
  const auto of_both = [&](std::string_view name) {
    const std::string first = at(0);
    return binary(name, first, at(1));
  };
  const auto convert = [&](std::string_view name, const std::string& value, std::string_view from,
                           std::string_view to) {
    return shared(format("arith.{} {} : {} to {}", name, value, from, to));
  };
  // The tape holds a double as its bits.
  const auto real = [&](int number) { return convert("bitcast", at(number), "i64", "f64"); };
  const auto bits = [&](const std::string& value) { return convert("bitcast", value, "f64", "i64"); };
  const auto of_reals = [&](std::string_view name) {
    const std::string first = real(0);
    return shared(format("{} {}, {} : f64", name, first, real(1)));
  };
  const auto of_real = [&](std::string_view name) { return shared(format("math.{} {} : f64", name, real(0))); };
  // clang-format off
  switch (op) {
    case TapeOp::add: return of_both("addi");
    case TapeOp::subtract: return of_both("subi");
    case TapeOp::multiply: return of_both("muli");
    case TapeOp::divide: return of_both("floordivsi");
    case TapeOp::remainder: {
      const std::string quotient = of_both("floordivsi");
      return binary("subi", at(0), binary("muli", quotient, at(1)));
    }
    case TapeOp::min: return of_both("minsi");
    case TapeOp::max: return of_both("maxsi");
    case TapeOp::equal: return convert("extui", of_both("cmpi eq,"), "i1", "i64");
    case TapeOp::less: return convert("extui", of_both("cmpi slt,"), "i1", "i64");
    case TapeOp::select:
    case TapeOp::real_select: {
      const Texts values{at(0), size(0), at(1), at(2)};
      return binary(format("select {},", binary("cmpi ne,", values[0], values[1])), values[2], values[3]);
    }
    case TapeOp::to_real: return bits(convert("sitofp", at(0), "i64", "f64"));
    case TapeOp::real_add: return bits(of_reals("arith.addf"));
    case TapeOp::real_subtract: return bits(of_reals("arith.subf"));
    case TapeOp::real_multiply: return bits(of_reals("arith.mulf"));
    case TapeOp::real_divide: return bits(of_reals("arith.divf"));
    case TapeOp::real_remainder: return bits(of_reals("arith.remf"));
    case TapeOp::real_power: return bits(of_reals("math.powf"));
    case TapeOp::real_sqrt: return bits(of_real("sqrt"));
    case TapeOp::real_exp: return bits(of_real("exp"));
    case TapeOp::real_log: return bits(of_real("log"));
    case TapeOp::real_round_even: return bits(of_real("roundeven"));
    case TapeOp::real_equal: return convert("extui", of_reals("arith.cmpf oeq,"), "i1", "i64");
    case TapeOp::real_less: return convert("extui", of_reals("arith.cmpf olt,"), "i1", "i64");
    case TapeOp::real_to_float32: return bits(convert("extf", convert("truncf", real(0), "f64", "f32"), "f32", "f64"));
    case TapeOp::real_floor: return convert("fptosi", of_real("floor"), "f64", "i64");
    default: fail(ErrorKind::internal, "internal error: a dynamic dimension has no formula");
  }
  // clang-format on
}

}  // namespace weft::mlir
