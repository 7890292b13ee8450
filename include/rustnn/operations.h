// The operations that take nothing but operands. The enums, the functions and the C++ methods are all made from these
// lists, whose order is part of the ABI.
//
// A row is (enumerator, suffix of the C function, C++ method, WebNN operator). Those in a LABELLED list also have a
// function whose name ends in _with_options.
#pragma once

// clang-format off
#define RUSTNN_LABELLED_UNARY_OPERATIONS(ROW) \
  ROW(Abs,        abs,         abs,        "abs") \
  ROW(RoundEven,  round_even,  roundEven,  "roundEven") \
  ROW(Ceil,       ceil,        ceil,       "ceil") \
  ROW(Cos,        cos,         cos,        "cos") \
  ROW(Exp,        exp,         exp,        "exp") \
  ROW(Floor,      floor,       floor,      "floor") \
  ROW(Gelu,       gelu,        gelu,       "gelu") \
  ROW(Log,        log,         log,        "log") \
  ROW(Neg,        negate,      negate,     "neg") \
  ROW(Relu,       relu,        relu,       "relu") \
  ROW(Sigmoid,    sigmoid,     sigmoid,    "sigmoid") \
  ROW(Sin,        sin,         sin,        "sin") \
  ROW(Sqrt,       sqrt,        sqrt,       "sqrt") \
  ROW(Tan,        tan,         tan,        "tan") \
  ROW(Tanh,       tanh,        tanh,       "tanh") \
  ROW(Erf,        erf,         erf,        "erf") \
  ROW(Reciprocal, reciprocal,  reciprocal, "reciprocal") \
  ROW(Sign,       sign,        sign,       "sign") \
  ROW(LogicalNot, logical_not, logicalNot, "logicalNot") \
  ROW(Identity,   identity,    identity,   "identity") \
  ROW(Softplus,   softplus,    softplus,   "softplus") \
  ROW(Softsign,   softsign,    softsign,   "softsign") \
  ROW(IsNan,      is_nan,      isNaN,      "isNaN") \
  ROW(IsInfinite, is_infinite, isInfinite, "isInfinite") \
  ROW(Shape,      shape,       shape,      "shape")

#define RUSTNN_UNARY_OPERATIONS(ROW) \
  RUSTNN_LABELLED_UNARY_OPERATIONS(ROW) \
  ROW(Elu,                   elu,                    elu,                   "elu") \
  ROW(HardSigmoid,           hard_sigmoid,           hardSigmoid,           "hardSigmoid") \
  ROW(HardSwish,             hard_swish,             hardSwish,             "hardSwish") \
  ROW(LeakyRelu,             leaky_relu,             leakyRelu,             "leakyRelu") \
  ROW(Linear,                linear,                 linear,                "linear") \
  ROW(Clamp,                 clamp,                  clamp,                 "clamp") \
  ROW(InstanceNormalization, instance_normalization, instanceNormalization, "instanceNormalization") \
  ROW(LayerNormalization,    layer_normalization,    layerNormalization,    "layerNormalization") \
  ROW(Resample2d,            resample2d,             resample2d,            "resample2d") \
  ROW(Reverse,               reverse,                reverse,               "reverse") \
  ROW(Triangular,            triangular,             triangular,            "triangular") \
  ROW(AveragePool2d,         average_pool2d,         averagePool2d,         "averagePool2d") \
  ROW(MaxPool2d,             max_pool2d,             maxPool2d,             "maxPool2d") \
  ROW(L2Pool2d,              l2_pool2d,              l2Pool2d,              "l2Pool2d") \
  ROW(ReduceSum,             reduce_sum,             reduceSum,             "reduceSum") \
  ROW(ReduceMean,            reduce_mean,            reduceMean,            "reduceMean") \
  ROW(ReduceMax,             reduce_max,             reduceMax,             "reduceMax") \
  ROW(ReduceMin,             reduce_min,             reduceMin,             "reduceMin") \
  ROW(ReduceProduct,         reduce_product,         reduceProduct,         "reduceProduct") \
  ROW(ReduceL1,              reduce_l1,              reduceL1,              "reduceL1") \
  ROW(ReduceL2,              reduce_l2,              reduceL2,              "reduceL2") \
  ROW(ReduceLogSum,          reduce_log_sum,         reduceLogSum,          "reduceLogSum") \
  ROW(ReduceLogSumExp,       reduce_log_sum_exp,     reduceLogSumExp,       "reduceLogSumExp") \
  ROW(ReduceSumSquare,       reduce_sum_square,      reduceSumSquare,       "reduceSumSquare") \
  ROW(Transpose,             transpose,              transpose,             "transpose") \
  ROW(Squeeze,               squeeze,                squeeze,               "squeeze") \
  ROW(Unsqueeze,             unsqueeze,              unsqueeze,             "unsqueeze")

#define RUSTNN_LABELLED_BINARY_OPERATIONS(ROW) \
  ROW(Add,            add,              add,            "add") \
  ROW(Sub,            subtract,         subtract,       "sub") \
  ROW(Mul,            multiply,         multiply,       "mul") \
  ROW(Div,            divide,           divide,         "div") \
  ROW(Pow,            power,            power,          "pow") \
  ROW(Max,            maximum,          maximum,        "max") \
  ROW(Min,            minimum,          minimum,        "min") \
  ROW(Equal,          equal,            equal,          "equal") \
  ROW(Greater,        greater,          greater,        "greater") \
  ROW(GreaterOrEqual, greater_or_equal, greaterOrEqual, "greaterOrEqual") \
  ROW(Lesser,         lesser,           lesser,         "lesser") \
  ROW(LesserOrEqual,  lesser_or_equal,  lesserOrEqual,  "lesserOrEqual") \
  ROW(NotEqual,       not_equal,        notEqual,       "notEqual") \
  ROW(LogicalAnd,     logical_and,      logicalAnd,     "logicalAnd") \
  ROW(LogicalOr,      logical_or,       logicalOr,      "logicalOr") \
  ROW(LogicalXor,     logical_xor,      logicalXor,     "logicalXor") \
  ROW(Matmul,         matmul,           matmul,         "matmul")

#define RUSTNN_BINARY_OPERATIONS(ROW) \
  RUSTNN_LABELLED_BINARY_OPERATIONS(ROW) \
  ROW(Gemm,            gemm,             gemm,            "gemm") \
  ROW(Conv2d,          conv2d,           conv2d,          "conv2d") \
  ROW(ConvTranspose2d, conv_transpose2d, convTranspose2d, "convTranspose2d") \
  ROW(Gather,          gather,           gather,          "gather") \
  ROW(GatherElements,  gather_elements,  gatherElements,  "gatherElements") \
  ROW(GatherNd,        gather_nd,        gatherND,        "gatherND") \
  ROW(Prelu,           prelu,            prelu,           "prelu")

#define RUSTNN_TERNARY_OPERATIONS(ROW) \
  ROW(BatchNormalization, batch_normalization, batchNormalization, "batchNormalization") \
  ROW(Where,              where,               where,              "where") \
  ROW(ScatterElements,    scatter_elements,    scatterElements,    "scatterElements") \
  ROW(ScatterNd,          scatter_nd,          scatterND,          "scatterND")
// clang-format on
