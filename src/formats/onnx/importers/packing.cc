// Codes that are packed into words, and GGUF's blocks of weights. All of it is maps, so a backend folds it.
#include <algorithm>
#include <bit>
#include <limits>

#include "formats/onnx/importers/common.h"
#include "formats/onnx/importers/shared.h"
#include "ops/block_codes.h"

namespace weft::onnx {
namespace {

// The first `count` digits of each number, lowest first, along the last axis.
Value digits(Value numbers, int64_t radix, int64_t count) {
  const Value units = map(ScalarOp::pow, {Scalar::from_integer(int64, radix), positions(numbers.graph(), count)});
  const Value all = map(
      ScalarOp::rem, {with_new_axis(cast(numbers, int64), numbers.rank()) / units, Scalar::from_integer(int64, radix)});
  return reshape(all, splice(numbers.shape(), numbers.rank() - 1, 1, {numbers.shape().back() * count}));
}

// The inverse. The last number may lack its highest digits.
Value numbers(Value digits, int64_t radix, int64_t count) {
  const int last = digits.rank() - 1;
  const Dim length = divide_up(digits.size(last), count);
  const Shape none(digits.rank());
  const Value whole = pad(cast(digits, int64), none, splice(none, last, 1, {length * count - digits.size(last)}),
                          Scalar::from_integer(int64, 0));
  const Value units = map(ScalarOp::pow, {Scalar::from_integer(int64, radix), positions(digits.graph(), count)});
  return reduce(Combiner::sum, reshape(whole, splice(digits.shape(), last, 1, {length, count})) * units, {last + 1});
}

// Each group of codes is the digits of one number of `width` bits.
struct Grouping {
  explicit Grouping(Call& call) {
    const std::optional<int64_t> bits = call.attribute<int64_t>("bits");
    check(!bits || (*bits >= 1 && *bits <= 8), "bits must be from 1 to 8");
    radix = bits ? int64_t{1} << *bits : call.required<int64_t>("radix");
    size = bits ? 1 : call.required<int64_t>("group_size");
    check(radix >= 2 && radix <= 256 && size >= 1, "radix must be from 2 to 256, and group_size 1 or more");
    Dim count = 1;
    for (int64_t digit = 0; digit < size; ++digit) count = count * radix;  // Soon throws if it is too large.
    width = std::bit_width(static_cast<uint64_t>(count.force() - 1));
  }

  int64_t radix;
  int64_t size;
  int64_t width;
};

Results pack(Call& call) {
  const Value x = call.input(0, {uint8});
  const int axis = resolve_axis(call.integer("axis", -1), x.rank());
  const Grouping group(call);
  const DataType type = type_attribute(call, "output_type", uint8);
  check(type == uint8 || type == uint32, "output_type is {}, but must be uint8 or uint32", type);
  const Value bits = digits(numbers(move_axis(x, axis, x.rank() - 1), group.radix, group.size), 2, group.width);
  return move_axis(cast(numbers(bits, 2, bit_width(type)), type), x.rank() - 1, axis);
}

Results unpack(Call& call) {
  const Value x = call.input(0, {uint8, uint32});
  const int axis = resolve_axis(call.integer("axis", -1), x.rank());
  const int last = x.rank() - 1;
  const Grouping group(call);
  const Dim count = call.size(1);
  const Dim length = divide_up(count, group.size) * group.width;
  check(count >= 0 && divide_up(length, bit_width(x.type())) == x.size(axis), "axis {} of {} does not hold {} codes",
        axis, x.tensor_type(), count);
  const Value bits = slice(digits(move_axis(x, axis, last), 2, bit_width(x.type())), last, 0, length);
  return move_axis(cast(slice(digits(numbers(bits, 2, group.width), group.radix, group.size), last, 0, count), uint8),
                   last, axis);
}

// The fields of blocks of bytes [block, byte], each as float32 [block, entry].
class Blocks {
 public:
  explicit Blocks(Value bytes) : bytes_(bytes) {}

  Value signed_bytes(int offset, int length) const {
    return cast(cast(slice(bytes_, 1, offset, length), int8), float32);
  }

  // In each run of `run` bytes, the lowest codes of all come first, then the next lowest, and so on.
  Value codes(int offset, int length, int bits, int run) const {
    const Dim count = bytes_.size(0);
    const Value all =
        reshape(ops::unpack_codes(slice(bytes_, 1, offset, length), bits), {count, length / run, run, 8 / bits});
    return cast(reshape(transpose(all, {0, 1, 3, 2}), {count, length * 8 / bits}), float32);
  }

  Value half(int offset) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const Value high = codes(offset + 1, 1, 8, 1);
    const Value exponent = map(ScalarOp::floor, map(ScalarOp::rem, {high, 128.0}) / 4.0);
    const Value fraction = map(ScalarOp::rem, {high, 4.0}) * 256.0 + codes(offset, 1, 8, 1);
    const Value finite = (fraction + min(exponent, 1.0) * 1024.0) * power_of_two(max(exponent, 1.0) - 25.0);
    const Value magnitude = select(is_equal(exponent, 31.0), (1.0 - min(fraction, 1.0)) * infinity, finite);
    return select(is_less(high, 128.0), magnitude, -magnitude);
  }

  static Value power_of_two(Value exponent) {
    return cast(map(ScalarOp::pow, {2.0, cast(exponent, float64)}), float32);
  }

 private:
  Value bytes_;
};

// Each entry of a block, repeated so that there is one for each of 256 weights.
Value spread(Value entries) {
  return reshape(broadcast(with_new_axis(entries, 2), {entries.size(0), entries.size(1), 256 / entries.size(1)}),
                 {entries.size(0), 256});
}

Value iq4_levels(Value codes) {
  return looked_up(codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}
Value five_bits(const Blocks& b, int offset) {
  return b.codes(offset + 4, 16, 4, 16) + b.codes(offset, 4, 1, 1) * 16.0;
}

// Eight scales and eight minima of six bits share twelve bytes.
Value with_six_bit_scales(const Blocks& b, Value codes) {
  const auto six_bits = [&](int offset, int nibbles) {
    const Value first = b.codes(offset, 4, 8, 1);
    const Value rest = slice(b.codes(12, 4, 4, 4), 1, nibbles, 4) + map(ScalarOp::floor, first / 64.0) * 16.0;
    return ir::concat({map(ScalarOp::rem, {first, 64.0}), rest}, 1);
  };
  return spread(b.half(0) * six_bits(4, 0)) * codes - spread(b.half(2) * six_bits(8, 4));
}

Value q2_k(const Blocks& b) {
  const Value nibbles = b.codes(0, 16, 4, 16);
  return spread(b.half(80) * slice(nibbles, 1, 0, 16)) * b.codes(16, 64, 2, 32) -
         spread(b.half(82) * slice(nibbles, 1, 16, 16));
}

Value q3_k(const Blocks& b) {
  const Value scales = b.codes(96, 8, 4, 8) + b.codes(104, 4, 2, 4) * 16.0 - 32.0;
  return spread(b.half(108) * scales) * (b.codes(32, 64, 2, 32) + b.codes(0, 32, 1, 32) * 4.0 - 4.0);
}

Value q6_k(const Blocks& b) {
  return spread(b.half(208) * b.signed_bytes(192, 16)) *
         (b.codes(0, 128, 4, 64) + b.codes(128, 64, 2, 32) * 16.0 - 32.0);
}

Value iq4_xs(const Blocks& b) {
  return spread(b.half(0) * (b.codes(4, 4, 4, 1) + b.codes(2, 2, 2, 1) * 16.0 - 32.0)) *
         iq4_levels(b.codes(8, 128, 4, 16));
}

Value mxfp4(const Blocks& b) {
  return Blocks::power_of_two(b.codes(0, 1, 8, 1) - 128.0) *
         looked_up(b.codes(1, 16, 4, 16), {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

struct BlockFormat {
  std::string_view name;
  int weights;
  int bytes;
  Value (*decode)(const Blocks&);
};

constexpr auto block_formats = std::to_array<BlockFormat>({
    {"gguf:q4_0", 32, 18, [](const Blocks& b) { return b.half(0) * (b.codes(2, 16, 4, 16) - 8.0); }},
    {"gguf:q4_1", 32, 20, [](const Blocks& b) { return b.half(0) * b.codes(4, 16, 4, 16) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return b.half(0) * (five_bits(b, 2) - 16.0); }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) { return b.half(0) * five_bits(b, 4) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return b.half(0) * b.signed_bytes(2, 32); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return b.half(0) * b.signed_bytes(4, 32); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](const Blocks& b) { return with_six_bit_scales(b, b.codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) { return with_six_bit_scales(b, b.codes(48, 128, 4, 32) + b.codes(16, 32, 1, 32) * 16.0); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:iq4_nl", 32, 18, [](const Blocks& b) { return b.half(0) * iq4_levels(b.codes(2, 16, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:mxfp4", 32, 17, mxfp4},
});

Results dequantize_packed(Call& call) {
  const auto name = call.required<std::string_view>("format");
  const auto* found = std::ranges::find(block_formats, name, &BlockFormat::name);
  if (found == block_formats.end()) fail(ErrorKind::unsupported, "format {} is not supported", quote(name));
  const auto listed = call.required<Integers>("shape");
  const Shape shape(listed.begin(), listed.end());
  check(!listed.empty() && listed.back() % found->weights == 0, "shape is {}, but must end in a multiple of {}", listed,
        found->weights);
  const Dim count = product(shape) / found->weights;
  ops::check_shape({call.input(0, {uint8}), "x"}, {count * found->bytes});
  const Value weights = found->decode(Blocks(reshape(call.input(0), {count, found->bytes})));
  return cast(reshape(weights, shape), type_attribute(call, "output_dtype", float32));
}

}  // namespace

Value looked_up(Value codes, std::initializer_list<double> levels) {
  std::vector<Value> table;
  for (const double level : levels) table.push_back(fill(codes.graph(), Scalar::from_real(float32, level), {1}));
  return ops::gather(ir::concat(std::move(table), 0), 0, cast(codes, int32));
}

Family packing_importers() { return {{"DequantizePacked", dequantize_packed}, {"Pack", pack}, {"Unpack", unpack}}; }

}  // namespace weft::onnx
