"""Each family of operators, at sizes taken from real networks."""

from bench.operators import element_wise, float16, movement, products, reductions
from bench.operators.case import Case

FAMILIES: dict[str, list[Case]] = {
    "unary": element_wise.UNARY,
    "activations": element_wise.ACTIVATIONS,
    "binary": element_wise.BINARY,
    "broadcast": element_wise.BROADCAST,
    "comparisons": element_wise.COMPARISONS,
    "casts": element_wise.CASTS,
    "quantisation": element_wise.QUANTISATION,
    "reductions": reductions.REDUCTIONS,
    "argmax": reductions.ARG_EXTREMES,
    "cumsum": reductions.CUMULATIVE_SUMS,
    "softmax": reductions.SOFTMAX,
    "top_k": reductions.TOP_K,
    "normalisations": reductions.NORMALISATIONS,
    "pooling": reductions.POOLING,
    "transposes": movement.TRANSPOSES,
    "copies": movement.COPIES,
    "gathers": movement.GATHERS,
    "scatters": movement.SCATTERS,
    "resampling": movement.RESAMPLING,
    "folds": movement.FOLDS,
    "convolutions": products.CONVOLUTIONS,
    "grouped_convolutions": products.GROUPED_CONVOLUTIONS,
    "transposed_convolutions": products.TRANSPOSED_CONVOLUTIONS,
    "matmul": products.MATRIX_PRODUCTS,
    "float64_matmul": products.FLOAT64_PRODUCTS,
    "attention": products.ATTENTION,
    "recurrent": products.RECURRENT,
    "float16": float16.FLOAT16,
}
