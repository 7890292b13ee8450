"""What the tests of .webnn files share."""

import json
import struct

import numpy as np
import pytest

import weftnn


def graph(nodes, consts="", inputs="x: f32[2, 3];", outputs="y"):
    """The first node is on line 5."""
    return (
        f'webnn_graph "test" v2 {{\n  inputs {{ {inputs} }}\n  consts {{ {consts} }}\n'
        f"  nodes {{\n    {nodes}\n  }}\n  outputs {{ {outputs} }}\n}}\n"
    )


def load(folder, text, name="net.webnn"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return weftnn.load(folder / name, threads=1)


def refusal(folder, text, name="net.webnn"):
    with pytest.raises(weftnn.Error) as error:
        load(folder, text, name)
    return str(error.value).replace(f"{folder}/", "")


def write_safetensors(path, tensors):
    """`tensors` maps each key to the format's name for its type, and an array."""
    header, data = {}, b""
    for key, (dtype, array) in tensors.items():
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def random_inputs(model, free=2):
    random = np.random.default_rng(0)
    return {
        name: random.random([size if isinstance(size, int) else free for size in port.shape]).astype(port.dtype)
        for name, port in model.inputs.items()
    }
