#include "ops/block_codes.h"

#include "ops/conversion.h"
#include "ops/define.h"
#include "ops/lowering.h"

namespace weft::ops {

Value unpack_codes(Value bytes, int bits) {
  if (bits == 8) return bytes;
  Shape shape = bytes.shape();
  shape.emplace_back(8 / bits);
  const Value shifts = cast(iota(bytes.graph(), {8 / bits}, 0) * static_cast<double>(bits), uint8);
  const Value shifted = map(ir::ScalarOp::shift_right, {broadcast(bytes, shape, axis_range(0, bytes.rank())), shifts});
  const Value codes = map(ir::ScalarOp::bit_and, {shifted, Scalar::from_integer(uint8, (1 << bits) - 1)});
  shape.pop_back();
  shape.back() = shape.back() * (8 / bits);
  return reshape(codes, shape);
}

TensorType DequantizeBlocks::infer(Argument codes, Argument scales, Argument zeros) const {
  check(bits == 4 || bits == 8, "bits is {}; expected 4 or 8", bits);
  const Dim count = codes.size(1) * (8 / bits);
  check(scales.size(0) == codes.size(0) && scales.size(1) > 0 && count % max(scales.size(1), 1) == 0,
        "{} does not divide the rows of {} into equal blocks", scales, codes);
  check(length <= count && length > count - count / scales.size(1),
        "length is {}, which is not within the last block of {}", length, codes);
  check_shape(zeros, scales.shape());
  return {float32, {codes.size(0), length}};
}

Value DequantizeBlocks::lower(Value codes, Value scales, Value zeros) const {
  const Value all = unpack_codes(codes, bits);
  if (zeros && zeros.type() != uint8) {
    const Shape blocks{scales.size(0), scales.size(1), all.size(1) / scales.size(1)};
    const auto spread = [&](Value parameter) { return broadcast(cast(parameter, float32), blocks, {0, 1}); };
    const Value weights = (cast(reshape(all, blocks), float32) - spread(zeros)) * spread(scales);
    return slice(reshape(weights, all.shape()), 1, 0, length);
  }
  const DataType type = bits == 8 ? uint8 : uint4;
  zeros = zeros ? cast(zeros, type) : fill(codes.graph(), Scalar::from_integer(type, 1 << (bits - 1)), scales.shape());
  return slice(ir::apply(DequantizeLinear{}, {cast(all, type), cast(scales, float32), zeros}), 1, 0, length);
}

constinit const Definition DequantizeBlocks::definition = define<DequantizeBlocks>();

}  // namespace weft::ops
