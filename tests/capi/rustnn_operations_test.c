// Every operation of rustnn.h: its result, and its status for each null argument. The cases are in the order of the
// enums, and so pin their values. Expected values are the specification's formulas in double precision.
#include <stddef.h>

#include "rustnn_fixture.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PLAIN(kind, enumerator, name) #name, Rustnn##kind##Operation_##enumerator, rustnn_graph_builder_##name, NULL
#define LABELLED(kind, enumerator, name) \
  #name, Rustnn##kind##Operation_##enumerator, rustnn_graph_builder_##name, rustnn_graph_builder_##name##_with_options

typedef const RustnnOperand* In;
typedef RustnnOperand** Out;
typedef const RustnnOperatorOptions* Options;

static const char mixed[] = "f32[3] -1.5 0.25 2.5";
static const char positive[] = "f32[3] 0.25 2 9";
static const char left[] = "f32[3] 1 2 3";
static const char right[] = "f32[3] 4 2 -1";
static const char matrix[] = "f32[2,2] 1 2 3 4";
static const char image[] = "f32[1,1,2,2] 1 2 3 6";
static const RustnnOperatorOptions label = {"étiquette"};

static const struct UnaryCase {
  const char* name;
  RustnnUnaryOperation operation;
  RustnnStatus (*plain)(RustnnGraphBuilder*, In, Out);
  RustnnStatus (*labelled)(RustnnGraphBuilder*, In, Options, Out);
  const char *input, *expected;
} unary_cases[] = {
    {LABELLED(Unary, Abs, abs), mixed, "f32[3] 1.5 0.25 2.5"},
    {LABELLED(Unary, RoundEven, round_even), mixed, "f32[3] -2 0 2"},
    {LABELLED(Unary, Ceil, ceil), mixed, "f32[3] -1 1 3"},
    {LABELLED(Unary, Cos, cos), mixed, "f32[3] 0.0707372 0.9689124 -0.8011436"},
    {LABELLED(Unary, Exp, exp), mixed, "f32[3] 0.2231302 1.284025 12.18249"},
    {LABELLED(Unary, Floor, floor), mixed, "f32[3] -2 0 2"},
    {LABELLED(Unary, Gelu, gelu), mixed, "f32[3] -0.1002108 0.1496766 2.484476"},
    {LABELLED(Unary, Log, log), positive, "f32[3] -1.386294 0.6931472 2.197225"},
    {LABELLED(Unary, Neg, negate), mixed, "f32[3] 1.5 -0.25 -2.5"},
    {LABELLED(Unary, Relu, relu), mixed, "f32[3] 0 0.25 2.5"},
    {LABELLED(Unary, Sigmoid, sigmoid), mixed, "f32[3] 0.1824255 0.5621765 0.9241418"},
    {LABELLED(Unary, Sin, sin), mixed, "f32[3] -0.997495 0.247404 0.5984721"},
    {LABELLED(Unary, Sqrt, sqrt), positive, "f32[3] 0.5 1.414214 3"},
    {LABELLED(Unary, Tan, tan), positive, "f32[3] 0.2553419 -2.18504 -0.4523157"},
    {LABELLED(Unary, Tanh, tanh), mixed, "f32[3] -0.9051483 0.2449187 0.9866143"},
    {LABELLED(Unary, Erf, erf), mixed, "f32[3] -0.9661051 0.2763264 0.999593"},
    {LABELLED(Unary, Reciprocal, reciprocal), mixed, "f32[3] -0.6666667 4 0.4"},
    {LABELLED(Unary, Sign, sign), mixed, "f32[3] -1 1 1"},
    {LABELLED(Unary, LogicalNot, logical_not), "u8[3] 0 1 7", "u8[3] 1 0 0"},
    {LABELLED(Unary, Identity, identity), mixed, mixed},
    {LABELLED(Unary, Softplus, softplus), mixed, "f32[3] 0.2014133 0.8259394 2.57889"},
    {LABELLED(Unary, Softsign, softsign), mixed, "f32[3] -0.6 0.2 0.7142857"},
    {LABELLED(Unary, IsNan, is_nan), "f32[3] nan -inf 1", "u8[3] 1 0 0"},
    {LABELLED(Unary, IsInfinite, is_infinite), "f32[3] nan -inf 1", "u8[3] 0 1 0"},
    {LABELLED(Unary, Shape, shape), image, "i64[4] 1 1 2 2"},
    {PLAIN(Unary, Elu, elu), mixed, "f32[3] -0.7768698 0.25 2.5"},
    {PLAIN(Unary, HardSigmoid, hard_sigmoid), mixed, "f32[3] 0.2 0.55 1"},
    {PLAIN(Unary, HardSwish, hard_swish), mixed, "f32[3] -0.375 0.1354167 2.291667"},
    {PLAIN(Unary, LeakyRelu, leaky_relu), mixed, "f32[3] -0.015 0.25 2.5"},
    {PLAIN(Unary, Linear, linear), mixed, mixed},
    {PLAIN(Unary, Clamp, clamp), mixed, mixed},
    {PLAIN(Unary, InstanceNormalization, instance_normalization), "f32[1,2,1,2] 1 2 3 6",
     "f32[1,2,1,2] -0.99998 0.99998 -0.9999978 0.9999978"},
    {PLAIN(Unary, LayerNormalization, layer_normalization), image, "f32[1,1,2,2] -1.069043 -0.5345217 0 1.603565"},
    {PLAIN(Unary, Resample2d, resample2d), image, image},
    {PLAIN(Unary, Reverse, reverse), image, "f32[1,1,2,2] 6 3 2 1"},
    {PLAIN(Unary, Triangular, triangular), image, "f32[1,1,2,2] 1 2 0 6"},
    {PLAIN(Unary, AveragePool2d, average_pool2d), image, "f32[1,1,1,1] 3"},
    {PLAIN(Unary, MaxPool2d, max_pool2d), image, "f32[1,1,1,1] 6"},
    {PLAIN(Unary, L2Pool2d, l2_pool2d), image, "f32[1,1,1,1] 7.071068"},
    {PLAIN(Unary, ReduceSum, reduce_sum), mixed, "f32[] 1.25"},
    {PLAIN(Unary, ReduceMean, reduce_mean), image, "f32[] 3"},
    {PLAIN(Unary, ReduceMax, reduce_max), image, "f32[] 6"},
    {PLAIN(Unary, ReduceMin, reduce_min), image, "f32[] 1"},
    {PLAIN(Unary, ReduceProduct, reduce_product), image, "f32[] 36"},
    {PLAIN(Unary, ReduceL1, reduce_l1), mixed, "f32[] 4.25"},
    {PLAIN(Unary, ReduceL2, reduce_l2), image, "f32[] 7.071068"},
    {PLAIN(Unary, ReduceLogSum, reduce_log_sum), image, "f32[] 2.484907"},
    {PLAIN(Unary, ReduceLogSumExp, reduce_log_sum_exp), image, "f32[] 6.072172"},
    {PLAIN(Unary, ReduceSumSquare, reduce_sum_square), image, "f32[] 50"},
    {PLAIN(Unary, Transpose, transpose), image, "f32[2,2,1,1] 1 3 2 6"},
    {PLAIN(Unary, Squeeze, squeeze), image, "f32[2,2] 1 2 3 6"},
    {PLAIN(Unary, Unsqueeze, unsqueeze), image, image},
};

static const struct BinaryCase {
  const char* name;
  RustnnBinaryOperation operation;
  RustnnStatus (*plain)(RustnnGraphBuilder*, In, In, Out);
  RustnnStatus (*labelled)(RustnnGraphBuilder*, In, In, Options, Out);
  const char *lhs, *rhs, *expected;
} binary_cases[] = {
    {LABELLED(Binary, Add, add), left, right, "f32[3] 5 4 2"},
    {LABELLED(Binary, Sub, subtract), left, right, "f32[3] -3 0 4"},
    {LABELLED(Binary, Mul, multiply), left, right, "f32[3] 4 4 -3"},
    {LABELLED(Binary, Div, divide), left, right, "f32[3] 0.25 1 -3"},
    {LABELLED(Binary, Pow, power), left, right, "f32[3] 1 4 0.3333333"},
    {LABELLED(Binary, Max, maximum), left, right, "f32[3] 4 2 3"},
    {LABELLED(Binary, Min, minimum), left, right, "f32[3] 1 2 -1"},
    {LABELLED(Binary, Equal, equal), left, right, "u8[3] 0 1 0"},
    {LABELLED(Binary, Greater, greater), left, right, "u8[3] 0 0 1"},
    {LABELLED(Binary, GreaterOrEqual, greater_or_equal), left, right, "u8[3] 0 1 1"},
    {LABELLED(Binary, Lesser, lesser), left, right, "u8[3] 1 0 0"},
    {LABELLED(Binary, LesserOrEqual, lesser_or_equal), left, right, "u8[3] 1 1 0"},
    {LABELLED(Binary, NotEqual, not_equal), left, right, "u8[3] 1 0 1"},
    {LABELLED(Binary, LogicalAnd, logical_and), "u8[4] 0 0 1 1", "u8[4] 0 1 0 1", "u8[4] 0 0 0 1"},
    {LABELLED(Binary, LogicalOr, logical_or), "u8[4] 0 0 1 1", "u8[4] 0 1 0 1", "u8[4] 0 1 1 1"},
    {LABELLED(Binary, LogicalXor, logical_xor), "u8[4] 0 0 1 1", "u8[4] 0 1 0 1", "u8[4] 0 1 1 0"},
    {LABELLED(Binary, Matmul, matmul), image, "f32[2,1] 1 10", "f32[1,1,2,1] 21 63"},
    {PLAIN(Binary, Gemm, gemm), matrix, "f32[2,1] 1 10", "f32[2,1] 21 43"},
    {PLAIN(Binary, Conv2d, conv2d), image, "f32[1,1,1,2] 1 10", "f32[1,1,2,1] 21 63"},
    {PLAIN(Binary, ConvTranspose2d, conv_transpose2d), image, "f32[1,1,1,2] 1 10", "f32[1,1,2,3] 1 12 20 3 36 60"},
    {PLAIN(Binary, Gather, gather), matrix, "i32[2] 1 0", "f32[2,2] 3 4 1 2"},
    {PLAIN(Binary, GatherElements, gather_elements), matrix, "i32[1,2] 1 0", "f32[1,2] 3 2"},
    {PLAIN(Binary, GatherNd, gather_nd), matrix, "i32[1,2] 1 0", "f32[1] 3"},
    {PLAIN(Binary, Prelu, prelu), mixed, right, "f32[3] -6 0.25 2.5"},
};

static const struct TernaryCase {
  const char* name;
  RustnnTernaryOperation operation;
  RustnnStatus (*plain)(RustnnGraphBuilder*, In, In, In, Out);
  const void* labelled;
  const char *first, *second, *third, *expected;
} ternary_cases[] = {
    {PLAIN(Ternary, BatchNormalization, batch_normalization), matrix, "f32[2] 1 0", "f32[2] 3.99999 15.99999",
     "f32[2,2] 0 0.5 1 1"},
    {PLAIN(Ternary, Where, where), "u8[3] 1 1 0", left, right, "f32[3] 1 2 -1"},
    {PLAIN(Ternary, ScatterElements, scatter_elements), matrix, "i32[1,2] 1 0", "f32[1,2] 8 9", "f32[2,2] 1 9 8 4"},
    {PLAIN(Ternary, ScatterNd, scatter_nd), matrix, "i32[1,2] 1 0", "f32[1] 8", "f32[2,2] 1 2 8 4"},
};

static void test_unary(const struct UnaryCase* it, RustnnUnaryOperation number) {
  begin(it->name);
  CHECK(it->operation == number);
  In x = input(it->input);
  RustnnOperand* y[4] = {0};
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_unary(P(0, builder), number, P(1, x), P(2, &y[0])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_unary_with_options(P(0, builder), number, P(1, x), &label, P(2, &y[1])));
  EACH_NULL_THEN_OK(3, it->plain(P(0, builder), P(1, x), P(2, &y[2])));
  if (it->labelled) {
    FAILS(InvalidUtf8, it->labelled(builder, x, &(RustnnOperatorOptions){"\xff"}, &y[3]));
    EACH_NULL_THEN_OK(3, it->labelled(P(0, builder), P(1, x), &label, P(2, &y[3])));
  }
  expect_all(it->labelled ? 4 : 3, y, (const char*[]){it->expected, it->expected, it->expected, it->expected});
}

static void test_binary(const struct BinaryCase* it, RustnnBinaryOperation number) {
  begin(it->name);
  CHECK(it->operation == number);
  In a = input(it->lhs), b = input(it->rhs);
  RustnnOperand* y[4] = {0};
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_binary(P(0, builder), number, P(1, a), P(2, b), P(3, &y[0])));
  EACH_NULL_THEN_OK(
      4, rustnn_graph_builder_binary_with_options(P(0, builder), number, P(1, a), P(2, b), NULL, P(3, &y[1])));
  EACH_NULL_THEN_OK(4, it->plain(P(0, builder), P(1, a), P(2, b), P(3, &y[2])));
  if (it->labelled) {
    FAILS(InvalidUtf8, it->labelled(builder, a, b, &(RustnnOperatorOptions){"\xff"}, &y[3]));
    EACH_NULL_THEN_OK(4, it->labelled(P(0, builder), P(1, a), P(2, b), &(RustnnOperatorOptions){NULL}, P(3, &y[3])));
  }
  expect_all(it->labelled ? 4 : 3, y, (const char*[]){it->expected, it->expected, it->expected, it->expected});
}

static void test_ternary(const struct TernaryCase* it, RustnnTernaryOperation number) {
  begin(it->name);
  CHECK(it->operation == number);
  In a = input(it->first), b = input(it->second), c = input(it->third);
  RustnnOperand* y[2] = {0};
  EACH_NULL_THEN_OK(5, rustnn_graph_builder_ternary(P(0, builder), number, P(1, a), P(2, b), P(3, c), P(4, &y[0])));
  EACH_NULL_THEN_OK(5, it->plain(P(0, builder), P(1, a), P(2, b), P(3, c), P(4, &y[1])));
  expect_all(2, y, (const char*[]){it->expected, it->expected});
}

static void test_axes_and_cast(void) {
  begin("axes and cast");
  In x = input("f32[1,3] 1 2 3");
  RustnnOperand* y[5] = {0};
  FAILS(Error, rustnn_graph_builder_softmax(builder, x, UINT32_MAX, &y[0]));
  FAILS(InvalidArgument, rustnn_graph_builder_cast(builder, x, 12, &y[0]));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_arg_min(P(0, builder), P(1, x), 1, P(2, &y[0])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_arg_max(P(0, builder), P(1, x), 1, P(2, &y[1])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_cumulative_sum(P(0, builder), P(1, x), 1, P(2, &y[2])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_softmax(P(0, builder), P(1, x), 1, P(2, &y[3])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_cast(P(0, builder), P(1, x), RustnnDataType_Int8, P(2, &y[4])));
  expect_all(5, y,
             (const char*[]){"i32[1] 0", "i32[1] 2", "f32[1,3] 1 3 6", "f32[1,3] 0.09003057 0.2447285 0.665241",
                             "i8[1,3] 1 2 3"});
}

static void test_movement(void) {
  begin("movement");
  In x = input(left), parts[] = {x, input(right)}, scalars[] = {input("f32[] 5"), input("f32[] 6")};
  const uint32_t one[] = {1}, two[] = {2}, rows[] = {2, 3}, column[] = {3, 1};
  RustnnOperand* y[7] = {0};
  FAILS(Error, rustnn_graph_builder_reshape(builder, x, rows, 2, &y[0]));
  NULL_POINTER(rustnn_graph_builder_concat(builder, (In[]){x, NULL}, 2, 0, &y[0]));
  FAILS(Error, rustnn_graph_builder_concat(builder, NULL, 0, 0, &y[0]));
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_expand(P(0, builder), P(1, x), P(2, rows), 2, P(3, &y[0])));
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_reshape(P(0, builder), P(1, x), P(2, column), 2, P(3, &y[1])));
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_tile(P(0, builder), P(1, x), P(2, two), 1, P(3, &y[2])));
  EACH_NULL_THEN_OK(5, rustnn_graph_builder_pad(P(0, builder), P(1, x), P(2, one), 1, P(3, two), 1, P(4, &y[3])));
  EACH_NULL_THEN_OK(5, rustnn_graph_builder_slice(P(0, builder), P(1, x), P(2, one), 1, P(3, two), 1, P(4, &y[4])));
  EACH_NULL_THEN_OK(3, rustnn_graph_builder_concat(P(0, builder), P(1, parts), 2, 0, P(2, &y[5])));
  OK(rustnn_graph_builder_concat(builder, scalars, 2, 0, &y[6]));
  expect_all(7, y,
             (const char*[]){"f32[2,3] 1 2 3 1 2 3", "f32[3,1] 1 2 3", "f32[6] 1 2 3 1 2 3", "f32[6] 0 1 2 3 0 0",
                             "f32[2] 2 3", "f32[6] 1 2 3 4 2 -1", "f32[2] 5 6"});
}

static void test_quantization(void) {
  begin("quantization");
  In x = input(right), q = input("i8[3] -4 0 6"), scale = input("f32[1] 0.5"), zero = input("i8[1] 2");
  In scalar_scale = input("f32[] 0.25"), scalar_zero = input("i8[] 1");
  RustnnOperand* y[5] = {0};
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_quantize_linear(P(0, builder), P(1, x), P(2, scale), zero, P(3, &y[0])));
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_dequantize_linear(P(0, builder), P(1, q), P(2, scale), zero, P(3, &y[1])));
  OK(rustnn_graph_builder_quantize_linear(builder, x, scale, NULL, &y[2]));
  OK(rustnn_graph_builder_dequantize_linear(builder, q, scalar_scale, NULL, &y[3]));
  OK(rustnn_graph_builder_quantize_linear(builder, x, scalar_scale, scalar_zero, &y[4]));
  expect_all(5, y,
             (const char*[]){"i8[3] 10 6 0", "f32[3] -3 -1 2", "u8[3] 8 4 0", "f32[3] -1 0 1.5", "i8[3] 17 9 -3"});
}

static void test_split(void) {
  begin("split");
  In x = input(left);
  const uint32_t sizes[] = {1, 2};
  RustnnOperand* const stale = (RustnnOperand*)x;
  RustnnOperand* y[5] = {stale, stale, stale};
  uintptr_t count = 9;
  FAILS(InvalidArgument, rustnn_graph_builder_split(builder, x, sizes, 2, y, 1, &count));
  CHECK(y[0] == stale && count == 9);
  FAILS(Error, rustnn_graph_builder_split_equal(builder, x, 2, y, 3, &count));
  CHECK(!y[0] && !y[1] && !y[2] && count == 0);
  FAILS(Error, rustnn_graph_builder_split_equal(builder, x, 0, y, 3, &count));
  EACH_NULL_THEN_OK(5, rustnn_graph_builder_split(P(0, builder), P(1, x), P(2, sizes), 2, P(3, y), 5, P(4, &count)));
  CHECK(count == 2);
  EACH_NULL_THEN_OK(4, rustnn_graph_builder_split_equal(P(0, builder), P(1, x), 3, P(2, &y[2]), 3, P(3, &count)));
  CHECK(count == 3);
  expect_all(5, y, (const char*[]){"f32[1] 1", "f32[2] 2 3", "f32[1] 1", "f32[1] 2", "f32[1] 3"});
}

// With two units, the results show on which side of the recurrent weights the reset gate acts.
#define GRU_WEIGHTS " 0.1 0.2 0.3 -0.4 0.5 0.6"
#define GRU_RECURRENT_WEIGHTS " 0.5 -0.5 0.25 0.5 1 -1 0.5 0.25 1 2 -1 0.5"
#define LSTM_WEIGHTS GRU_WEIGHTS " 0.7 -0.8"
#define LSTM_RECURRENT_WEIGHTS GRU_RECURRENT_WEIGHTS " 0.25 -0.5 0.5 1"

static void test_gru(void) {
  RustnnOperand* y = NULL;
  uintptr_t count = 0;
  begin("gru");
  In x = input("f32[2,1,1] 1 2"), w = input("f32[1,6,1]" GRU_WEIGHTS), r = input("f32[1,6,2]" GRU_RECURRENT_WEIGHTS);
  FAILS(InvalidArgument, rustnn_graph_builder_gru(builder, x, w, r, 2, 2, &y, 0, &count));
  EACH_NULL_THEN_OK(
      6, rustnn_graph_builder_gru(P(0, builder), P(1, x), P(2, w), P(3, r), 2, 2, P(4, &y), 1, P(5, &count)));
  CHECK(count == 1);
  expect(y, "f32[1,1,2] 0.5113869 0.4430371");

  begin("gru_cell");
  x = input("f32[1,1] 2"), w = input("f32[6,1]" GRU_WEIGHTS), r = input("f32[6,2]" GRU_RECURRENT_WEIGHTS);
  In h = input("f32[1,2] 0.5 -1");
  EACH_NULL_THEN_OK(6, rustnn_graph_builder_gru_cell(P(0, builder), P(1, x), P(2, w), P(3, r), P(4, h), 2, P(5, &y)));
  expect(y, "f32[1,2] 0.5496411 -0.2412445");
}

static void test_lstm(void) {
  RustnnOperand* y[2] = {0};
  uintptr_t count = 0;
  begin("lstm");
  In x = input("f32[2,1,1] 1 2"), w = input("f32[1,8,1]" LSTM_WEIGHTS), r = input("f32[1,8,2]" LSTM_RECURRENT_WEIGHTS);
  FAILS(InvalidArgument, rustnn_graph_builder_lstm(builder, x, w, r, 2, 2, y, 1, &count));
  EACH_NULL_THEN_OK(
      6, rustnn_graph_builder_lstm(P(0, builder), P(1, x), P(2, w), P(3, r), 2, 2, P(4, y), 2, P(5, &count)));
  CHECK(count == 2);
  expect_all(2, y, (const char*[]){"f32[1,1,2] 0.4577991 -0.2159753", "f32[1,1,2] 0.7595974 -0.8139756"});

  begin("lstm_cell");
  x = input("f32[1,1] 2"), w = input("f32[8,1]" LSTM_WEIGHTS), r = input("f32[8,2]" LSTM_RECURRENT_WEIGHTS);
  In h = input("f32[1,2] 0.5 -1"), c = input("f32[1,2] 1 2");
  FAILS(InvalidArgument, rustnn_graph_builder_lstm_cell(builder, x, w, r, h, c, 2, y, 1, &count));
  EACH_NULL_THEN_OK(8, rustnn_graph_builder_lstm_cell(P(0, builder), P(1, x), P(2, w), P(3, r), P(4, h), P(5, c), 2,
                                                      P(6, y), 2, P(7, &count)));
  CHECK(count == 2);
  expect_all(2, y, (const char*[]){"f32[1,2] 0.7046582 0.1670596", "f32[1,2] 1.073959 0.6025443"});
}

void test_operations(void) {
  CHECK(COUNT(unary_cases) == 52 && COUNT(binary_cases) == 24 && COUNT(ternary_cases) == 4);
  for (size_t number = 0; number < COUNT(unary_cases); ++number) test_unary(&unary_cases[number], number);
  for (size_t number = 0; number < COUNT(binary_cases); ++number) test_binary(&binary_cases[number], number);
  for (size_t number = 0; number < COUNT(ternary_cases); ++number) test_ternary(&ternary_cases[number], number);
  test_axes_and_cast();
  test_movement();
  test_quantization();
  test_split();
  test_gru();
  test_lstm();
}
