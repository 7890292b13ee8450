#include "formats/tosa/signatures.h"

#include <array>

namespace weft::tosa {
namespace {

constexpr Parameter ranked(std::string_view name, int rank, Slot slot = Slot::in) { return {name, slot, rank, rank}; }
constexpr Parameter known(std::string_view name, Slot slot) { return {name, slot, 1, 1, Role::constant}; }
constexpr Parameter zero_point(std::string_view name, Slot slot) { return {name, slot, 1, 1, Role::zero_point}; }
constexpr Parameter shape(std::string_view name) { return {name, Slot::fixed, 1, 1, Role::shape, DType::shape}; }
constexpr Parameter list(std::string_view name) { return {.name = name, .slot = Slot::any, .role = Role::list}; }
constexpr Parameter of_type(DType type, Parameter parameter) {
  parameter.slot = Slot::fixed;
  parameter.fixed = type;
  return parameter;
}

// Operands

constexpr Parameter with_axes{"input", Slot::in, 1};
constexpr Parameter input_zp = zero_point("input_zp", Slot::in);
constexpr Parameter output_zp = zero_point("output_zp", Slot::out);
constexpr Parameter shift = of_type(DType::int8, known("shift", Slot::fixed));
constexpr Parameter indices = of_type(DType::int32, ranked("indices", 2));
constexpr Parameter condition = of_type(DType::boolean, {"condition"});

template <int rank>
constexpr std::array convolved{ranked("input", rank), ranked("weight", rank, Slot::weight),
                               ranked("bias", 1, Slot::out), input_zp, zero_point("weight_zp", Slot::weight)};
template <int rank>
constexpr std::array result_of_rank{ranked("output", rank, Slot::out)};

constexpr std::span<const Parameter> nothing;
constexpr Parameter result[]{{"output", Slot::out}};
constexpr Parameter unary[]{{"input"}};
constexpr Parameter binary[]{{"input1"}, {"input2"}};
constexpr Parameter along_axis[]{with_axes};
constexpr Parameter image[]{ranked("input", 4)};
constexpr Parameter averaged[]{ranked("input", 4), input_zp, output_zp};
constexpr Parameter real_input[]{ranked("input_real", 3)};
constexpr Parameter complex_input[]{ranked("input_real", 3), ranked("input_imag", 3)};
constexpr Parameter complex_output[]{ranked("output_real", 3), ranked("output_imag", 3)};
constexpr Parameter matrices[]{ranked("A", 3), ranked("B", 3), zero_point("A_zp", Slot::in),
                               zero_point("B_zp", Slot::in)};
constexpr Parameter factors[]{{"input1"}, {"input2"}, shift};
constexpr Parameter looked_up[]{{"input"}, known("table", Slot::in)};
constexpr Parameter negated[]{{"input"}, input_zp, output_zp};
constexpr Parameter choices[]{condition, {"input2"}, {"input3"}};
constexpr Parameter parts[]{with_axes, {.name = "input", .min_rank = 1, .role = Role::list}};
constexpr Parameter padded[]{with_axes, shape("padding"), known("pad_const", Slot::in)};
constexpr Parameter reshaped[]{{"input"}, shape("shape")};
constexpr Parameter sliced[]{with_axes, shape("start"), shape("size")};
constexpr Parameter tiled[]{with_axes, shape("multiples")};
constexpr Parameter gathered[]{ranked("values", 3), indices};
constexpr Parameter scattered[]{ranked("values_in", 3), indices, ranked("input", 3)};
constexpr Parameter resized[]{ranked("input", 4), shape("scale"), shape("offset"), shape("border")};
constexpr Parameter rescaled[]{{"input"}, known("multiplier", Slot::weight), shift, input_zp, output_zp};
constexpr Parameter stored[]{{"output"}};
constexpr Parameter stored_shape[]{shape("output")};
constexpr Parameter input_list[]{list("input")};
constexpr Parameter output_list[]{list("output")};
constexpr Parameter branched[]{condition, list("input")};

// Types

constexpr DType i8 = DType::int8;
constexpr DType i16 = DType::int16;
constexpr DType i32 = DType::int32;
constexpr DType i48 = DType::int48;
constexpr DType fp16 = DType::fp16;
constexpr DType bf16 = DType::bf16;
constexpr DType fp32 = DType::fp32;
constexpr DType truth = DType::boolean;
constexpr DTypes ints = i8 | i16 | i32;
constexpr DTypes reals = fp16 | bf16 | fp32;
constexpr DTypes fp8 = DType::fp8e4m3 | DType::fp8e5m2;
constexpr DTypes same;

constexpr Mode extended_int16{.in = i16, .extension = Extension::int16};
constexpr Mode shared_int32{.in = i32, .in_either_profile = true};

constexpr std::span<const Mode> any_types;
constexpr Mode booleans[]{{truth}};
constexpr Mode integers[]{{ints}};
constexpr Mode floats[]{{reals}};
constexpr Mode numbers[]{{ints | reals}};
constexpr Mode wide_numbers[]{{i32 | reals}};
constexpr Mode argmax_types[]{{i8 | reals | fp8, same, i32}, {i16, same, i32, {}, Extension::int16}};
constexpr Mode average_types[]{{i8, same, same, i32},
                               {i16, same, same, i32, Extension::int16},
                               {fp16 | fp8, same, same, fp16},
                               {reals, same, same, fp32}};
constexpr Mode convolution_types[]{
    {i8, i8 | DType::int4, i32, i32}, {i16, i8, i48, i48}, {fp16 | fp8, same, fp16, fp16}, {reals, same, same, fp32}};
constexpr Mode fourier_types[]{{.in = fp32, .extension = Extension::fft}};
constexpr Mode matmul_types[]{{i8, same, i32}, {i16, same, i48}, {fp16 | fp8, same, fp16}, {reals, same, fp32}};
constexpr Mode max_pool_types[]{{i8 | reals | fp8}, extended_int16};
constexpr Mode clamp_types[]{{i8 | reals}, extended_int16};
constexpr Mode sum_types[]{shared_int32, {reals}};
constexpr Mode quotient_types[]{shared_int32};
constexpr Mode logical_shift_types[]{{.in = ints, .in_either_profile = true}};
constexpr Mode product_types[]{{i8 | i16, same, i32}, shared_int32, {reals}};
constexpr Mode table_types[]{{i8}, {i16, same, i32, {}, Extension::int16}};
constexpr Mode clz_types[]{{i32}};
constexpr Mode select_types[]{{truth | ints | reals}};
constexpr Mode comparison_types[]{{i32 | reals, same, truth}};
constexpr Mode concat_types[]{{truth | i8 | i32 | reals | fp8}, extended_int16};
constexpr Mode movement_types[]{{truth | ints | reals | fp8}};
constexpr Mode indexing_types[]{{ints | reals | fp8}};
constexpr Mode resize_types[]{{i8 | reals}, {i8, same, i32}, extended_int16, {i16, same, i48}};
constexpr Mode cast_types[]{{truth, same, ints},
                            {i8, same, truth | i16 | i32 | reals},
                            {i16, same, truth | i8 | i32 | reals},
                            {i32, same, truth | i8 | i16 | reals},
                            {fp16 | bf16, same, ints | fp8 | fp32},
                            {fp32, same, ints | fp8 | fp16 | bf16},
                            {fp8, same, reals}};
constexpr Mode rescale_types[]{{ints | i48, i16 | i32, ints}};
constexpr Mode stored_types[]{{.in = ints, .in_either_profile = true}, {truth | DType::int4 | i48 | reals | fp8}};
constexpr Mode variable_types[]{{.in = i8 | fp16 | fp32, .extension = Extension::variable}};

using enum Family;

// In wire order.
constexpr auto signatures = std::to_array<Signature>({
    {"ARGMAX", reduction, along_axis, result, argmax_types},
    {"AVG_POOL2D", pooling, averaged, result_of_rank<4>, average_types},
    {"CONV2D", convolution, convolved<4>, result_of_rank<4>, convolution_types},
    {"CONV3D", convolution, convolved<5>, result_of_rank<5>, convolution_types},
    {"DEPTHWISE_CONV2D", convolution, convolved<4>, result_of_rank<4>, convolution_types},
    {"FFT2D", fourier, complex_input, complex_output, fourier_types},
    {"MATMUL", matrix, matrices, result_of_rank<3>, matmul_types},
    {"MAX_POOL2D", pooling, image, result_of_rank<4>, max_pool_types},
    {"RFFT2D", fourier, real_input, complex_output, fourier_types},
    {"TRANSPOSE_CONV2D", convolution, convolved<4>, result_of_rank<4>, convolution_types},
    {"CLAMP", elementwise, unary, result, clamp_types},
    {"ERF", elementwise, unary, result, floats},
    {"SIGMOID", elementwise, unary, result, floats},
    {"TANH", elementwise, unary, result, floats},
    {"ADD", elementwise, binary, result, sum_types},
    {"ARITHMETIC_RIGHT_SHIFT", elementwise, binary, result, integers},
    {"BITWISE_AND", elementwise, binary, result, integers},
    {"BITWISE_OR", elementwise, binary, result, integers},
    {"BITWISE_XOR", elementwise, binary, result, integers},
    {"INTDIV", elementwise, binary, result, quotient_types},
    {"LOGICAL_AND", elementwise, binary, result, booleans},
    {"LOGICAL_LEFT_SHIFT", elementwise, binary, result, logical_shift_types},
    {"LOGICAL_RIGHT_SHIFT", elementwise, binary, result, logical_shift_types},
    {"LOGICAL_OR", elementwise, binary, result, booleans},
    {"LOGICAL_XOR", elementwise, binary, result, booleans},
    {"MAXIMUM", elementwise, binary, result, wide_numbers},
    {"MINIMUM", elementwise, binary, result, wide_numbers},
    {"MUL", elementwise, factors, result, product_types},
    {"POW", elementwise, binary, result, floats},
    {"SUB", elementwise, binary, result, sum_types},
    {"TABLE", elementwise, looked_up, result, table_types},
    {"ABS", elementwise, unary, result, wide_numbers},
    {"BITWISE_NOT", elementwise, unary, result, integers},
    {"CEIL", elementwise, unary, result, floats},
    {"CLZ", elementwise, unary, result, clz_types},
    {"COS", elementwise, unary, result, floats},
    {"EXP", elementwise, unary, result, floats},
    {"FLOOR", elementwise, unary, result, floats},
    {"LOG", elementwise, unary, result, floats},
    {"LOGICAL_NOT", elementwise, unary, result, booleans},
    {"NEGATE", elementwise, negated, result, numbers},
    {"RECIPROCAL", elementwise, unary, result, floats},
    {"RSQRT", elementwise, unary, result, floats},
    {"SIN", elementwise, unary, result, floats},
    {"SELECT", elementwise, choices, result, select_types},
    {"EQUAL", elementwise, binary, result, comparison_types},
    {"GREATER", elementwise, binary, result, comparison_types},
    {"GREATER_EQUAL", elementwise, binary, result, comparison_types},
    {"REDUCE_ALL", reduction, along_axis, result, booleans},
    {"REDUCE_ANY", reduction, along_axis, result, booleans},
    {"REDUCE_MAX", reduction, along_axis, result, numbers},
    {"REDUCE_MIN", reduction, along_axis, result, numbers},
    {"REDUCE_PRODUCT", reduction, along_axis, result, floats},
    {"REDUCE_SUM", reduction, along_axis, result, wide_numbers},
    {"CONCAT", movement, parts, result, concat_types},
    {"PAD", movement, padded, result, movement_types},
    {"RESHAPE", movement, reshaped, result, movement_types},
    {"REVERSE", movement, along_axis, result, movement_types},
    {"SLICE", movement, sliced, result, movement_types},
    {"TILE", movement, tiled, result, movement_types},
    {"TRANSPOSE", movement, along_axis, result, movement_types},
    {"GATHER", indexing, gathered, result_of_rank<3>, indexing_types},
    {"SCATTER", indexing, scattered, result_of_rank<3>, indexing_types},
    {"RESIZE", resize, resized, result_of_rank<4>, resize_types},
    {"CAST", elementwise, unary, result, cast_types},
    {"RESCALE", rescale, rescaled, result, rescale_types},
    {"CONST", constant, nothing, stored, stored_types},
    {"IDENTITY", elementwise, unary, result, stored_types},
    {"CUSTOM", control, input_list, output_list, any_types},
    {"COND_IF", control, branched, output_list, any_types},
    {"WHILE_LOOP", control, input_list, output_list, any_types},
    {"VARIABLE", variable, nothing, nothing, any_types},
    {"VARIABLE_WRITE", variable, unary, nothing, variable_types},
    {"VARIABLE_READ", variable, nothing, stored, variable_types},
    {"CONST_SHAPE", constant, nothing, stored_shape, any_types},
});
static_assert(signatures.size() == Op::ALL.size());

std::pair<size_t, std::optional<size_t>> count_range(std::span<const Parameter> parameters) {
  if (!parameters.empty() && parameters.back().role == Role::list) return {parameters.size() - 1, std::nullopt};
  return {parameters.size(), parameters.size()};
}

}  // namespace

const Signature& signature_of(Op op) { return signatures.at(op.get() - 1); }

std::optional<std::string_view> Op::name() const {
  return is_tosa_1_0() ? std::optional(signature_of(*this).name) : std::nullopt;
}

std::optional<Arity> Op::arity() const {
  if (!is_tosa_1_0()) return std::nullopt;
  const auto [min_inputs, max_inputs] = count_range(signature_of(*this).inputs);
  const auto [min_outputs, max_outputs] = count_range(signature_of(*this).outputs);
  return Arity{min_inputs, max_inputs, min_outputs, max_outputs};
}

}  // namespace weft::tosa
