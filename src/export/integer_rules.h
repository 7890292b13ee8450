// The steps of `use_integers`. Each looks at one node, and gives an equal value or nothing.
//
// They know three conversions, all of them an ops::Quantized of `identity` with one scale: a load takes bytes to
// floats, a store takes floats to bytes within its bounds, and a flip takes uint8 to int8 or back.
#pragma once

#include "export/integers.h"
#include "ir/rewrite.h"
#include "ops/quantized.h"

namespace weft::exporter {

// integer_movement.cc

bool is_load(ir::Value value);
bool is_store(ir::Value value);
// Whether each element of its result is one of an operand's, whatever their order-keeping scale.
bool moves_elements(const ir::Node& node);
// The first operand of an ops::Quantized.
ops::QuantizedValue operand_of(ir::Value value);
// The same real numbers as int8 or uint8.
ops::QuantizedValue as_type(const ops::QuantizedValue& x, DataType type);
// `x` as `store` would have stored it.
ir::Value requantized(const ops::QuantizedValue& x, const ops::Quantized& store);

ir::Value as_load_or_store(ir::Value value);
// move(load(x)) -> load(move(x)), and so for a flip.
ir::Value delay_conversion(ir::Value value);
// store(move(x)) -> move(store(x)), and store(clamp(x)) -> store(x) with those bounds.
extern const ir::Rule hasten_store;
// flip(flip(x)) -> x, load(flip(x)) -> load(x), and flip(store(x)) -> store(x).
ir::Value join_conversions(ir::Value value);
// add(transpose(x), y) -> transpose(add(x, transpose(y))), for quantised operators that are element-wise, and means.
ir::Value sink_quantized_transpose(ir::Value value);

// integer_operators.cc

// resample2d of an image -> ops::ResizeImage, between transposes.
ir::Value as_image_resize(ir::Value value);
// store(operator(load(a), load(b), ...)) -> what integer hardware has for that.
ir::Value raise_operator(ir::Value value, const Target& target, IntegerTarget integers);

}  // namespace weft::exporter
