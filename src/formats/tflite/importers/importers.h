// The functions that turn one operator of a .tflite file into nodes, by family, and what they share.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/tflite/tracer.h"
#include "ops/check.h"
#include "ops/elementwise.h"
#include "ops/lowering.h"
#include "ops/shaping.h"

namespace weft::tflite {

using ir::Combiner;
using ir::ScalarOp;
using ops::Axes;
using ops::check;
using ops::splice;

// A complex result takes two values.
struct Results {
  Results(Value value) : values{value} {}
  Results(Values all) : values(std::move(all)) {}

  Values values;
};

using Importer = std::function<Results(const Call&)>;
// By the operator's type.
using Family = std::vector<std::pair<std::string_view, Importer>>;

Family arithmetic_importers();
Family control_importers();
Family detection_importers();
Family indexing_importers();
Family layer_importers();
Family recurrent_importers();
Family shaping_importers();

// Null if there is none.
const Importer* find_importer(const Operator& op);

using ops::apply_named;
// Unlike ir::reshape, it checks its operand.
inline Value reshaped(Value x, Shape shape) { return ir::apply(ops::Reshape{std::move(shape)}, {x}); }

// layers.cc
// `operation`, a sum of products, of floats by weights that may be quantised. Those that are make it "hybrid": each
// item along x's first `batch_axes` is rounded to int8 with a scale of its own, as the reference kernels do.
Value float_product(const ir::Operation& operation, Value x, const QuantizedValue& weights, bool is_asymmetric,
                    int batch_axes = 1);

// gates.cc
// The sigmoid of int16 with 3 bits before the point, and the tanh with any number from 0 to 6. Both give 15 bits of
// fraction, as gemmlowp's fixed point does.
Value fixed_sigmoid(Value x);
Value fixed_tanh(Value x, int integer_bits);

}  // namespace weft::tflite
