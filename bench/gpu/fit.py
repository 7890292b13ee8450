"""Fits the weights of src/backends/gpu/matmul_tilings.cc to the times that `tilings` printed."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

Table = NDArray[np.float64]  # For one layer, a row for each tiling: its time, its estimate, and its costs.


def fitted_weights(layers: list[Table]) -> Table:
    """None is negative. They minimise the relative error, and chiefly how that varies among one layer's tilings."""
    rows, targets = [], []
    for layer in layers:
        shares = layer[:, 2:] / layer[:, :1]
        rows += [shares - shares.mean(0), 0.3 * shares]
        targets += [np.zeros(len(layer)), np.full(len(layer), 0.3)]
    matrix = np.concatenate(rows)
    scales = np.abs(matrix).max(0) + 1e-30
    return np.asarray(nnls(matrix / scales, np.concatenate(targets))[0] / scales)


def describe_losses(layers: list[Table], estimates: list[Table]) -> str:
    losses = [layer[each.argmin(), 0] / layer[:, 0].min() - 1 for layer, each in zip(layers, estimates, strict=True)]
    return f"{np.mean(losses):.1%} on average and {max(losses):.0%} at worst"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path, nargs="+", help="CSV files")
    rows: dict[str, dict[str, list[list[str]]]] = defaultdict(lambda: defaultdict(list))
    for path in parser.parse_args().times:
        for type_name, layer, _tiling, _splits, *numbers in csv.reader(path.read_text().splitlines()):
            rows[type_name][layer].append(numbers)
    for type_name, by_layer in rows.items():
        layers = [np.array(numbers, np.float64) for numbers in by_layer.values()]
        weights = fitted_weights(layers)
        print(f"- {type_name}, {len(layers)} layers. Beside the fastest tiling that was tried, the chosen one loses")
        print(f"  - with the present weights {describe_losses(layers, [layer[:, 1] for layer in layers])}")
        print(f"  - with these {describe_losses(layers, [layer[:, 2:] @ weights for layer in layers])}:")
        print(f"    {{{', '.join(f'{weight:.3g}' for weight in weights)}}}")


if __name__ == "__main__":
    main()
