"""Writes architectures as ONNX files, with their inputs and PyTorch's outputs."""

import argparse
from pathlib import Path

import torch

from bench.job import Job
from bench.zoo import TASKS, architectures


def imitate_training(network: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
    """Fresh parameters would let an exporter drop biases of 0 and scales of 1, and let activations fade to nothing."""
    for parameter in network.parameters():
        if parameter.min() == parameter.max():
            parameter.add_(0.1 * torch.randn_like(parameter))
    for module in network.modules():
        if getattr(module, "track_running_stats", False):
            module.momentum = 1
            module.train()
    network(*(torch.cat([each, torch.randn_like(each) if each.is_floating_point() else each]) for each in inputs))
    network.eval()


@torch.no_grad()  # type: ignore[untyped-decorator]
def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    network, inputs = getattr(architectures, name)()
    imitate_training(network.eval(), inputs)
    names = [f"input_{number}" for number in range(len(inputs))]
    torch.onnx.export(
        network, inputs, path, input_names=names, output_names=["output"], external_data=False, verbose=False
    )
    arrays = {name: each.numpy() for name, each in zip(names, inputs, strict=True)}
    Job(path, arrays, {"output": network(*inputs).contiguous().numpy()}).save_arrays()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=TASKS)
    options = parser.parse_args()
    for name in options.names:
        export(name, options.folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
