"""Small models that repeat one kind of control flow, to show how time grows with the number of repeats."""

from collections.abc import Callable

import numpy as np
from onnx import ModelProto, numpy_helper, parser

from bench.job import Array, Arrays

WIDTH = 32


def _weights(*shape: int) -> Array:
    return np.random.default_rng(0).normal(0, 0.2, shape).astype(np.float32)


def _model(inputs: str, body: str, **constants: Array) -> ModelProto:
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g ({inputs}) => (float[] y) {{ {body} }}')
    numbers = {"zero": np.array(0), "one": np.array([1]), "go": np.array(True), "none": np.array(0, np.float32)}
    model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in (numbers | constants).items()
    )
    return model


def lstm(count: int) -> tuple[ModelProto, Arrays]:
    gates = _weights(1, 4 * WIDTH, WIDTH)
    body = f"y = LSTM<hidden_size = {WIDTH}>(x, w, w)"
    return _model(f"float[{count}, 1, {WIDTH}] x", body, w=gates), {"x": _weights(count, 1, WIDTH)}


def _loop(count: int, start: str, step: str, end: str) -> tuple[ModelProto, Arrays]:
    body = f"""{start}  last = Loop(n, go, first) <body = step (int64 i, bool c, old) => (bool d, new) {{
        d = Identity(c)  row = Gather(x, i)  {step} }}>  {end}"""
    inputs = {"x": _weights(count, WIDTH)}
    return _model(f"float[{count}, {WIDTH}] x", body, n=np.array(count), w=_weights(WIDTH, WIDTH)), inputs


def recurrent_loop(count: int) -> tuple[ModelProto, Arrays]:
    return _loop(
        count, "first = Gather(x, zero)", "p = MatMul(old, w)  s = Add(p, row)  new = Tanh(s)", "y = Neg(last)"
    )


def growing_list(count: int) -> tuple[ModelProto, Arrays]:
    end = "y = ConcatFromSequence<axis = 0>(last)"
    return _loop(count, "first = SequenceEmpty()", "new = SequenceInsert(old, row)", end)


def growing_tensor(count: int) -> tuple[ModelProto, Arrays]:
    return _loop(count, "first = Gather(x, zero)", "new = Concat<axis = 0>(old, row)", "y = Neg(last)")


def filled_tensor(count: int) -> tuple[ModelProto, Arrays]:
    step = "at = Reshape(i, one)  new = ScatterND(old, at, row)"
    return _loop(count, "first = Neg(x)", step, "y = Neg(last)")


def branches(count: int) -> tuple[ModelProto, Arrays]:
    body = "".join(
        f"""s{n} = ReduceSum<keepdims = 0>(x{n})  c{n} = Less(s{n}, none)  x{n + 1} = If(c{n}) <
            then_branch = a () => (float[] a{n}) {{ p{n} = MatMul(x{n}, w)  a{n} = Tanh(p{n}) }},
            else_branch = b () => (float[] b{n}) {{ b{n} = Neg(x{n}) }}> """
        for n in range(count)
    )
    model = _model(f"float[1, {WIDTH}] x0", f"{body} y = Neg(x{count})", w=_weights(WIDTH, WIDTH))
    return model, {"x0": _weights(1, WIDTH)}


def non_zeros(count: int) -> tuple[ModelProto, Arrays]:
    body = "".join(
        f"""i{n} = Constant<value_int = {n}>()  r{n} = Gather(t, i{n})  c{n} = Less(r{n}, none)
            k{n} = NonZero(c{n})  v{n} = Gather(r{n}, k{n}) """
        for n in range(count)
    )
    parts = ", ".join(f"v{n}" for n in range(count))
    model = _model(f"float[{count}, {WIDTH}] x", f"t = Tanh(x)  {body} y = Concat<axis = 1>({parts})")
    return model, {"x": _weights(count, WIDTH)}


# With the smaller number of repeats.
KINDS: dict[str, tuple[Callable[[int], tuple[ModelProto, Arrays]], int]] = {
    "Steps of an `LSTM`": (lstm, 40_000),
    "Steps of a `Loop`": (recurrent_loop, 10_000),
    "The same, appending to a list": (growing_list, 10_000),
    "The same, appending to a tensor": (growing_tensor, 10_000),
    "The same, scattering into a tensor": (filled_tensor, 10_000),
    "`If` nodes on data": (branches, 200),
    "`NonZero` nodes": (non_zeros, 200),
}
