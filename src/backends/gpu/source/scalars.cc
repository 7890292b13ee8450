#include "backends/gpu/source/scalars.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "ir/expression.h"

namespace weft::gpu {
namespace {

using ir::ScalarOp;
using std::string;

struct Function {
  std::string_view name;
  std::string_view definition;
};

// Each calls only the prelude's.
constexpr auto functions = std::to_array<Function>({
    {"to_narrow(", R"(
FUNCTION u32 to_narrow(float x, int width, int fraction_bits, u32 overflow, u32 not_a_number) {
  const u32 sign = BITS(x) >> 31 << (width - 1), magnitude = BITS(x) & 0x7fffffffu;
  if (magnitude > 0x7f800000u) return sign | not_a_number;
  const int exponent = max((int)(magnitude >> 23), 1);
  const u32 significand = magnitude - ((u32)(exponent - 1) << 23);
  const int rebiased = exponent - 128 + (1 << (width - 2 - fraction_bits)), kept = max(rebiased, 1);
  const int dropped = min(23 - fraction_bits + kept - rebiased, 31);
  const u32 rounded = (significand + (1u << (dropped - 1)) - 1u + (significand >> dropped & 1u)) >> dropped;
  return sign | min(((u32)(kept - 1) << fraction_bits) + rounded, overflow);
}
)"},
    {"to_bf16(", R"(
#ifndef HAS_TO_BF16
FUNCTION u16 to_bf16(float x) { return x != x ? 0x7fc0u : (BITS(x) + 0x7fffu + (BITS(x) >> 16 & 1u)) >> 16; }
#endif
)"},
    {"from_e4m3(", R"(
FUNCTION float from_e4m3(u32 bits) {
  return from_f16((bits & 0x80u) << 8 | ((bits & 0x7fu) == 0x7fu ? 0x7e00u : (bits & 0x7fu) << 7)) * 256.0f;
}
)"},
    // A float that was rounded to an odd last bit rounds to a narrower type as the exact number would.
    {"odd_from_double(", R"(
FUNCTION float odd_from_double(double x) {
  const float near = (float)x;
  if ((double)near == x || x != x || (BITS(near) & 1u) != 0u) return near;
  return FROM_BITS(fabs(x) > fabs((double)near) ? BITS(near) + 1u : BITS(near) - 1u);
}
)"},
    {"odd_from_integer(", R"(
FUNCTION float odd_from_integer(u64 x) {
  int shift = 0;
  for (; x >> 24 != 0; ++shift) x = x >> 1 | (x & 1);
  return (float)(x << shift);
}
)"},
    {"power(", R"(
FUNCTION u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : (u64)1;
  return result;
}
)"},
    // max(x, 0) - |x| * Phi(-|x|), with a minimax polynomial for log2(Phi). It errs by 0.04 of float16's last place.
    {"gelu_for_f16(", R"(
FUNCTION float gelu_for_f16(float x) {
  const float a = fmin(fabs(x), 6.0f);
  float p = fma(a, -1.78523686e-6f, 6.07365051e-5f);
  p = fma(fma(fma(p, a, -9.24791338e-4f), a, 8.4894988e-3f), a, -5.39307104e-2f);
  p = fma(fma(fma(p, a, -0.458485932f), a, -1.15124535f), a, -0.999995532f);
  return fma(-a, quick_exp2(p), x != x || x > 0.0f ? x : 0.0f);
}
)"},
    // In the negative tail, erfc magnifies the rounding of its argument, so that is corrected for.
    {"gelu(", R"(
FUNCTION float gelu(float x) {
  const float t = x * -0.70710677f, error = fma(x, -1.21016175e-8f, fma(x, -0.70710677f, -t));
  return x < -20.0f ? -0.0f : (t > 0.0f ? fma(-x * t, error, 0.5f * x) : 0.5f * x) * erfc(t);
}
)"},
});

std::string_view unsigned_type(DataType type) { return bit_width(type) == 64 ? "u64" : "u32"; }

// The low bits of an integer.
string wrapped(DataType type, const string& value) {
  const int unused = 32 - bit_width(type);
  if (unused <= 0) return format("({})({})", register_type(type), value);
  return is_signed_integer(type) ? format("((int)((u32)({}) << {}) >> {})", value, unused, unused)
                                 : format("(int)((u32)({}) & {}u)", value, UINT32_MAX >> unused);
}

string rounded(DataType type, const string& value) {
  return is_narrow_float(type) ? from_stored(type, to_stored(type, value)) : value;
}

string magnitude(DataType type, const string& a) {
  const std::string_view bits = unsigned_type(type);
  return is_signed_integer(type) ? format("({0} < 0 ? -({1}){0} : ({1}){0})", a, bits) : format("({}){}", bits, a);
}

string real_operation(ScalarOp op, DataType type, const string& a, const string& b) {
  const string one = type == float64 ? "1.0" : "1.0f";
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return format("-{}", a);
    case ScalarOp::abs: return format("fabs({})", a);
    case ScalarOp::sign: return format("({0})(({1} > 0) - ({1} < 0))", register_type(type), a);
    case ScalarOp::round_even: return format("rint({})", a);
    case ScalarOp::sigmoid: return format("({0} < 0 ? exp(-fabs({0})) : {1}) / ({1} + exp(-fabs({0})))", a, one);
    case ScalarOp::gelu: return type == float64 ? format("({0} < -40 ? -0.0 : {0} / 2 * erfc(-{0} / 1.4142135623730951))", a) : format("gelu({})", a);
    case ScalarOp::add: return format("{} + {}", a, b);
    case ScalarOp::sub: return format("{} - {}", a, b);
    case ScalarOp::mul: return format("{} * {}", a, b);
    case ScalarOp::div: return format("{} / {}", a, b);
    case ScalarOp::rem: return format("fmod({}, {})", a, b);
    case ScalarOp::pow: return format("pow({}, {})", a, b);
    default: return format("{}({})", info(op).name, a);
  }
  // clang-format on
}

// Unsigned, where nothing overflows. The one signed division that would is kept from the device.
string integer_operation(ScalarOp op, DataType type, const string& a, const string& b) {
  const string x = format("({}){}", unsigned_type(type), a);
  const string y = format("({}){}", unsigned_type(type), b);
  const string by_minus_one = is_signed_integer(type) ? format("{} == -1", b) : "false";
  const int width = bit_width(type);
  // clang-format off
  switch (op) {
    case ScalarOp::neg: return format("-{}", x);
    case ScalarOp::abs: return magnitude(type, a);
    case ScalarOp::sign: return is_signed_integer(type) ? format("({0} > 0) - ({0} < 0)", a) : format("{} != 0", a);
    case ScalarOp::bit_not: return type == boolean ? format("{} ^ 1", a) : format("~{}", x);
    case ScalarOp::add: return format("{} + {}", x, y);
    case ScalarOp::sub: return format("{} - {}", x, y);
    case ScalarOp::mul: return format("{} * {}", x, y);
    case ScalarOp::div: return format("{1} == 0 ? 0 : {2} ? -{3} : ({4})({0} / {1})", a, b, by_minus_one, x, unsigned_type(type));
    case ScalarOp::rem: return format("{1} == 0 || {2} ? 0 : {0} % {1}", a, b, by_minus_one);
    case ScalarOp::pow: return format("{} && {} != 1 ? 0 : power({}, {})", is_signed_integer(type) ? format("{} < 0", b) : "false", magnitude(type, a), x, magnitude(type, b));
    case ScalarOp::bit_and: return format("{} & {}", x, y);
    case ScalarOp::bit_or: return format("{} | {}", x, y);
    case ScalarOp::bit_xor: return format("{} ^ {}", x, y);
    case ScalarOp::shift_left: return format("{1} >= {2} ? 0 : {0} << {1}", x, y, width);
    case ScalarOp::shift_right: return is_signed_integer(type) ? format("{0} >> ({1} >= {2} ? {3} : {1})", a, y, width, width - 1) : format("{1} >= {2} ? 0 : {0} >> {1}", x, y, width);
    default: fail(ErrorKind::internal, "internal error: {} of integers", info(op).name);
  }
  // clang-format on
}

}  // namespace

std::string_view register_type(DataType type) {
  if (is_narrow_float(type)) return "float";
  return bit_width(type) < 32 ? "int" : stored_type(type);
}

std::string_view stored_type(DataType type) {
  if (type == float32 || type == float64) return type == float32 ? "float" : "double";
  constexpr std::array<std::array<std::string_view, 4>, 2> names{
      {{"u8", "u16", "u32", "u64"}, {"i8", "i16", "int", "i64"}}};
  return names[is_signed_integer(type) ? 1 : 0][std::countr_zero(element_size(type))];
}

string literal_text(Scalar value) {
  if (value.type() == float64) return format("DOUBLE_FROM_BITS((u64){:#x}u)", std::bit_cast<uint64_t>(value.real()));
  if (is_float(value.type())) {
    const auto real = static_cast<float>(value.real());
    return std::isfinite(real) ? format("({:a}f)", real) : format("FROM_BITS({:#x}u)", std::bit_cast<uint32_t>(real));
  }
  const auto bits = static_cast<uint64_t>(value.integer());
  return format("(({}){:#x}u)", register_type(value.type()), bit_width(value.type()) == 64 ? bits : bits & UINT32_MAX);
}

string from_stored(DataType type, const string& element) {
  if (type == float16) return format("from_f16({})", element);
  if (type == bfloat16) return format("FROM_BITS((u32){} << 16)", element);
  if (type == float8_e5m2) return format("from_f16((u32){} << 8)", element);
  if (type == float8_e4m3fn) return format("from_e4m3({})", element);
  if (type == boolean) return format("(int)({} != 0)", element);
  return bit_width(type) == 4 ? wrapped(type, element) : format("({}){}", register_type(type), element);
}

string to_stored(DataType type, const string& value) {
  if (type == float16) return format("to_f16({})", value);
  if (type == bfloat16) return format("to_bf16({})", value);
  if (type == float8_e5m2) return format("(u8)to_narrow({}, 8, 2, 0x7cu, 0x7eu)", value);
  if (type == float8_e4m3fn) return format("(u8)to_narrow({}, 8, 3, 0x7fu, 0x7fu)", value);
  return format("({}){}", stored_type(type), value);
}

string cast_text(DataType from, DataType to, const string& value) {
  if (from == to) return value;
  if (to == boolean) return format("(int)({} != 0)", value);
  if (is_narrow_float(to) && from == float64) return rounded(to, format("odd_from_double({})", value));
  if (is_narrow_float(to) && !is_float(from) && bit_width(from) >= 32) {
    const string sign = is_signed_integer(from) ? format("({} < 0 ? -1.0f : 1.0f) * ", value) : "";
    return rounded(to, format("{}odd_from_integer({})", sign, magnitude(from, value)));
  }
  if (is_float(to)) return rounded(to, format("({}){}", register_type(to), value));
  if (!is_float(from)) return wrapped(to, value);
  const DataType real = from == float64 ? float64 : float32;
  const Scalar lowest = Scalar::lowest(to);
  const Scalar highest = Scalar::highest(to);
  return format("{0} != {0} ? 0 : {0} <= {1} ? {2} : {0} >= {3} ? {4} : ({5}){0}", value,
                literal_text(lowest.cast(real)), literal_text(lowest), literal_text(highest.cast(real)),
                literal_text(highest), register_type(to));
}

string operation_text(ScalarOp op, DataType type, std::span<const string> arguments) {
  const string& a = arguments.front();
  const string& b = arguments.back();
  const string is_nan = is_float(type) ? format("{0} != {0} || ", a) : "";
  // clang-format off
  switch (op) {
    case ScalarOp::select: return format("{} ? {} : {}", a, arguments[1], b);
    case ScalarOp::equal: return format("(int)({} == {})", a, b);
    case ScalarOp::not_equal: return format("(int)({} != {})", a, b);
    case ScalarOp::less: return format("(int)({} < {})", a, b);
    case ScalarOp::less_equal: return format("(int)({} <= {})", a, b);
    case ScalarOp::min: return format("{0}{1} < {2} ? {1} : {2}", is_nan, a, b);
    case ScalarOp::max: return format("{0}{1} > {2} ? {1} : {2}", is_nan, a, b);
    default: break;
  }
  // clang-format on
  return is_float(type) ? rounded(type, real_operation(op, type, a, b))
                        : wrapped(type, integer_operation(op, type, a, b));
}

string multiply_add_text(DataType type, const string& a, const string& b, const string& c) {
  if (is_float(type)) return format("fma({}, {}, {})", a, b, c);
  return wrapped(type, format("({0}){1} * ({0}){2} + ({0}){3}", unsigned_type(type), a, b, c));
}

string functions_called_by(std::string_view text) {
  string definitions;
  for (const auto& [name, definition] : functions) {
    if (text.find(name) != std::string_view::npos) definitions += definition;
  }
  return definitions;
}

}  // namespace weft::gpu
