"""Exports torchvision's detectors, whole, with their resizing, proposals, NMS and loops over boxes.

Their weights are random, and scaled so that an image has some tens of detections and a blank one has none.
"""

import argparse
import warnings
from pathlib import Path

import torch
from torchvision.models import detection

from bench.dynamic.inputs import DETECTORS, image
from bench.zoo.export import imitate_training

DETECTIONS = 30  # Of the sample image, before NMS.
SCORE_THRESHOLD = 0.5


def build(name: str, min_size: int) -> torch.nn.Module:
    untrained = {"weights": None, "weights_backbone": None}
    if name == "ssdlite":
        return detection.ssdlite320_mobilenet_v3_large(**untrained, score_thresh=SCORE_THRESHOLD)
    sizes = {"min_size": min_size, "max_size": min_size * 5 // 3}
    return getattr(detection, f"{name}_resnet50_fpn")(**untrained, **sizes, box_score_thresh=SCORE_THRESHOLD)


def calibrate(network: torch.nn.Module, sample: torch.Tensor) -> None:
    """Spreads the logits, or all scores would be nearly tied, and raises the background's until few boxes beat it."""
    images = network.transform([sample])[0].tensors
    if isinstance(network, detection.ssd.SSD):
        heads = torch.nn.ModuleList([network.backbone, network.head])
        heads.forward = lambda batch: network.head(list(network.backbone(batch).values()))
        imitate_training(heads, (images,))
        classifier = network.head.classification_head
        layers, classes = [block[-1] for block in classifier.module_list], classifier.num_columns
    else:
        imitate_training(network.backbone, (images,))
        classifier = network.roi_heads.box_predictor.cls_score
        layers, classes = [classifier], classifier.out_features
    seen: list[torch.Tensor] = []
    hook = classifier.register_forward_hook(lambda _, __, logits: seen.append(logits.reshape(-1, classes)))
    network([sample])
    for layer in layers:
        layer.weight.mul_(4 / seen[0].std())
    network([sample])
    hook.remove()
    logits = seen[1]
    best = logits[:, 1:].max(1).values
    others = (logits[:, 1:].logsumexp(1).exp() - best.exp()).clamp(min=0)
    # A score is above 1/2 where the best class outweighs all the others and the background together.
    margins = (best.exp() - others).clamp(min=1e-30).log() - logits[:, 0]
    for layer in layers:
        layer.bias[::classes] += margins.topk(DETECTIONS).values[-1]


@torch.no_grad()  # type: ignore[untyped-decorator]
def export(name: str, path: Path, min_size: int) -> None:
    torch.manual_seed(0)
    network, sample = build(name, min_size).eval(), torch.from_numpy(image(0))
    calibrate(network, sample)
    names = list(network([sample])[0])
    with warnings.catch_warnings(action="ignore"):  # torchvision exports only through the older, tracing exporter.
        torch.onnx.export(
            network,
            ([sample],),
            path,
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=names,
            dynamic_axes={"image": [1, 2], **{output: [0] for output in names}},
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=DETECTORS)
    parser.add_argument("path", type=Path)
    parser.add_argument("min_size", type=int)
    options = parser.parse_args()
    export(options.name, options.path, options.min_size)
