"""Writes the files that a release is remembered by: `python tests/releases/write.py build/bin/weft FOLDER`.

Each model `name.*` comes with `name.inputs.npz` and `name.outputs.npz`, the latter from the reference backend.
0.1/network.external.onnx is from the same writer as network.onnx, with its threshold for external data lowered to 0.
"""

import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import weftnn

UNARY = (
    "abs ceil cos erf exp floor gelu hard_swish identity is_infinite is_nan log neg reciprocal relu round_even shape "
    "sigmoid sign sin softplus softsign sqrt tan tanh"
)
BINARY = "add div equal greater greater_or_equal lesser lesser_or_equal matmul max min mul not_equal pow prelu sub"
REDUCTIONS = "l1 l2 log_sum log_sum_exp max mean min product sum sum_square"

random = np.random.default_rng(0)


def numbers(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def windows(b, x):
    image = b.reshape(b.tile(x, [3, 3]), [1, 3, 6, 2])
    filter, bias = b.constant(numbers(2, 2, 2, 2)), b.constant(numbers(2))
    window = {"padding": [1, 0, 0, 1], "strides": [1, 2], "dilations": [2, 1]}
    yield b.conv2d(image, filter, bias=bias, input_layout="nhwc", filter_layout="hwio", **window)
    yield b.conv_transpose2d(image, filter, input_layout="nhwc", filter_layout="ohwi", output_padding=[0, 1], **window)
    for pool in (b.average_pool2d, b.l2_pool2d, b.max_pool2d):
        yield pool(image, window_dimensions=[2, 3], layout="nhwc", output_shape_rounding="ceil", **window)
    yield b.resample2d(image, mode="linear", scales=[0.5, 0.75], axes=[1, 2])
    yield b.instance_normalization(image, scale=bias, bias=bias, epsilon=0.5, layout="nhwc")
    yield b.layer_normalization(x, scale=bias, bias=bias, axes=[0], epsilon=0.5)
    yield b.batch_normalization(x, bias, b.abs(bias), scale=bias, bias=bias, axis=0, epsilon=0.5)


def recurrences(b, x):
    state, steps = b.reshape(b.reduce_mean(x, axes=[1]), [2, 1]), b.reshape(x, [2, 2, 1])
    gru, lstm = b.constant(numbers(3, 1)), b.constant(numbers(4, 1))
    yield b.gru_cell(state, gru, gru, state, 1, bias=numbers(3), layout="rzn")
    yield from b.lstm_cell(state, lstm, lstm, state, state, 1, peephole_weight=numbers(3), layout="ifgo")
    gru, lstm = b.unsqueeze(gru, [0]), b.unsqueeze(lstm, [0])
    yield from b.gru(steps, gru, gru, 2, 1, reset_after=False, direction="backward", activations=["relu", "tanh"])
    yield from b.lstm(steps, lstm, lstm, 2, 1, recurrent_bias=numbers(1, 4), return_sequence=True)


def movement(b, x):
    indices = b.constant([[1, 0], [0, 1]])
    yield from (b.gather(x, indices, axis=1), b.gather_elements(x, indices, axis=1), b.gather_nd(x, indices))
    yield from (b.scatter_elements(x, indices, -x, axis=1), b.scatter_nd(x, indices, numbers(2)))
    yield from (b.pad(x, [1, 0], [0, 1], mode="reflection"), b.pad(x, [0, 1], [0, 0], value=0.25))
    yield from (b.reverse(x, axes=[1]), b.transpose(x, permutation=[1, 0]), b.triangular(x, upper=False, diagonal=-1))
    yield from (b.slice(x, [0, 0], [2, 2], strides=[1, 2]), b.squeeze(b.expand(x, [1, 2, 2, 2]), axes=[0]))
    yield from (*b.split(x, 2), *b.split(x, [1, 1], axis=1))


def arithmetic(b, x):
    other = b.constant(np.float32([[0.5, 1.25], [2, 0.75]]))
    yield from (getattr(b, name)(x) for name in UNARY.split())
    yield from (getattr(b, name)(x, other) for name in BINARY.split())
    yield from (getattr(b, f"reduce_{name}")(x, axes=[1], keep_dimensions=True) for name in REDUCTIONS.split())
    above, below = x > 1, x < other
    yield from (above & below, above | below, above ^ below, ~above, b.where(above, x, other))
    yield from (b.clamp(x, min_value=-np.inf, max_value=1), b.elu(-x, alpha=2), b.leaky_relu(-x, alpha=0.5))
    yield from (b.hard_sigmoid(x, alpha=0.25, beta=0.125), b.linear(x, alpha=2, beta=-1), b.softmax(x, 0))
    yield from (b.arg_max(x, 1, output_data_type="int64"), b.arg_min(x, 0, keep_dimensions=True))
    yield b.cumulative_sum(x, 1, exclusive=True, reversed=True)
    yield b.gemm(x, other, c=x, alpha=2, beta=3, a_transpose=True, b_transpose=True)
    scale, zero = np.float32([[0.125]]), np.int8([[3]])
    yield b.dequantize_linear(b.quantize_linear(x, scale, zero), scale, zero)
    yield b.dequantize_linear(b.constant([[-8, 7], [1, 2]], "int4"), np.float16([[0.5]]), b.constant([[1]], "int4"))


def every_operator():
    b = weftnn.GraphBuilder()
    x = b.input("x", np.float32, [2, 2])
    alike = defaultdict(list)
    for family in (arithmetic, movement, recurrences, windows):
        for result in family(b, x):
            alike[result.dtype, result.shape].append(result)
    rows = [b.reshape(b.cast(b.concat(results, 0), np.float32), [None]) for results in alike.values()]
    return b.build({"y": b.concat(rows, 0)})


def network():
    b = weftnn.GraphBuilder()
    image = b.input("image", np.float32, [("batch", 8), 4, 5, 5])
    x = b.relu(b.conv2d(image, numbers(8, 4, 3, 3), bias=numbers(8), padding=[1, 1, 1, 1], label='stem "é"'))
    x = b.reduce_mean(b.max_pool2d(x, window_dimensions=[2, 2]), axes=[2, 3])
    scores = b.softmax(b.gemm(x, numbers(3, 8), c=numbers(3), b_transpose=True), 1)
    return b.build({"scores": scores, "best": b.arg_max(scores, 1)}, precision="strict", threads=1)


def record_run(weft, model, name, array):
    """The inputs pass through a model too, so that it is weft that writes their file."""
    with tempfile.TemporaryDirectory() as scratch:
        b = weftnn.GraphBuilder()
        b.build({name: b.identity(b.input("given", array.dtype, array.shape))}).save(f"{scratch}/copy.json")
        np.savez(f"{scratch}/given.npz", given=array)
        inputs, outputs = model.with_suffix(".inputs.npz"), model.with_suffix(".outputs.npz")
        for file, source, target in [
            (f"{scratch}/copy.json", f"{scratch}/given.npz", inputs),
            (model, inputs, outputs),
        ]:
            subprocess.run([weft, "run", file, "--backend=reference", "--inputs", source, "-o", target], check=True)


def main(weft, folder):
    folder.mkdir()
    operators, net = every_operator(), network()
    for extension in ("webnn", "json"):
        operators.save(folder / f"operators.{extension}")
    record_run(weft, folder / "operators.webnn", "x", np.float32([[0.3, 1.25], [2.6, 0.9]]))

    for extension in ("webnn", "json", "onnx"):
        net.save(folder / f"network.{extension}")
    net.save(folder / "network.tosa", shapes={"image": [2, 4, 5, 5]})
    record_run(weft, folder / "network.webnn", "image", numbers(2, 4, 5, 5))
    pickled = {
        "built": net,
        "from a path": weftnn.load(
            folder / "network.tosa", "reference", limits={"nodes": 1000}, backend_options={"strict": True}
        ),
        "session": weftnn.InferenceSession((folder / "network.onnx").read_bytes()),
    }
    (folder / "network.pickle").write_bytes(pickle.dumps(pickled))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
