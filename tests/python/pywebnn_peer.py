"""Runs in pywebnn's own Python: `run GRAPH` or `save GRAPH`, from x.npy to y.npy. `save` builds NAME.webnn first."""

import sys
from pathlib import Path

import numpy as np
import webnn


def convolution(builder, x):
    random = np.random.default_rng(0)
    kernel, bias = (builder.constant(random.standard_normal(shape, np.float32)) for shape in ((3, 2, 3, 3), 3))
    y = builder.relu(builder.conv2d(x, kernel, strides=[1, 2], pads=[1, 0, 1, 1], bias=bias))
    return builder.transpose(builder.max_pool2d(y, window_dimensions=[2, 2]), permutation=[0, 2, 3, 1])


def arithmetic(builder, x):
    y = builder.matmul(builder.sigmoid(x), builder.constant(np.arange(12, dtype=np.float32).reshape(4, 3)))
    return builder.reduce_mean(builder.leaky_relu(builder.neg(y), alpha=0.25), axes=[1])


def softmax(builder, x):
    return builder.softmax(x, 1)


def main(action, path):
    context = webnn.ML().create_context(accelerated=False)
    x = np.load("x.npy")
    if action == "save":
        builder = context.create_graph_builder()
        graph = builder.build({"y": globals()[Path(path).stem](builder, builder.input("x", list(x.shape), "float32"))})
        graph.save(path)
    else:
        graph = webnn.MLGraph.load(path)
    np.save("y.npy", context.compute(graph, {"x": x})["y"])


if __name__ == "__main__":
    main(*sys.argv[1:])
