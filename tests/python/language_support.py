"""A made-up language model, and recordings."""

import struct

import numpy as np
from onnx_support import model_of


def summing_model(count, cache="0.key", inputs="", start="start = Constant<value_float=0.0>()"):
    """Its next token is the sum of all before it and of `start`, modulo `count`."""
    return model_of(
        f"""(int64[1,n] input_ids, float[1,1,p,1] "past_key_values.{cache}" {inputs})
            => (float[1,n,{count}] logits, float[1,1,t,1] "present.{cache}") {{
            {start}
            ids = Cast<to=1>(input_ids)   keys = Reshape(ids, as_keys)
            "present.{cache}" = Concat<axis=2>("past_key_values.{cache}", keys)
            old = ReduceSum<keepdims=0>("past_key_values.{cache}")   before = Add(old, start)
            new = CumSum(ids, one)   sums = Add(before, new)   next = Mod<fmod=1>(sums, count)
            column = Unsqueeze(next, last)   offsets = Sub(column, all)
            distances = Abs(offsets)   logits = Neg(distances)
        }}""",
        as_keys=[1, 1, -1, 1],
        one=1,
        last=[2],
        count=float(count),
        all=np.arange(count, dtype=np.float32),
    )


def write_wav(path, samples, rate, kind=1, bits=16, is_extensible=False):
    """`samples` has a column for each channel."""
    if kind == 3:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    else:
        codes = np.round(samples * 2 ** (bits - 1)).astype(int) + (128 if bits == 8 else 0)
        data = b"".join(int(code).to_bytes(bits // 8, "little", signed=bits > 8) for code in codes.flat)
    frame = samples.shape[1] * bits // 8
    header = struct.pack(
        "<HHIIHH", 0xFFFE if is_extensible else kind, samples.shape[1], rate, rate * frame, frame, bits
    )
    header += struct.pack("<HHIH14x", 22, bits, 0, kind) if is_extensible else b""
    chunks = ((b"fmt ", header), (b"LIST", b"odd"), (b"data", data))
    body = b"".join(name + struct.pack("<I", len(part)) + part + b"\0" * (len(part) % 2) for name, part in chunks)
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body)
    return path
