"""Exports torchvision's detectors, whole, with their resizing, proposals, NMS and loops over boxes.

Their weights are random, and scaled so that an image has some tens of detections and a blank one has none.
"""

import argparse
import warnings
from pathlib import Path

import torch
from torchvision.models import detection

from bench.dynamic.inputs import BLANK, COUNT, DETECTORS, image
from bench.zoo.export import imitate_training

DETECTIONS = 60  # Of an average image, before NMS.
SCORE_THRESHOLD = 0.05  # torchvision's own for R-CNNs.


def build(name: str, min_size: int) -> torch.nn.Module:
    untrained = {"weights": None, "weights_backbone": None}
    if name == "ssdlite":
        return detection.ssdlite320_mobilenet_v3_large(**untrained, score_thresh=SCORE_THRESHOLD)
    sizes = {"min_size": min_size, "max_size": min_size * 5 // 3}
    return getattr(detection, f"{name}_resnet50_fpn")(**untrained, **sizes, box_score_thresh=SCORE_THRESHOLD)


def calibrate(network: torch.nn.Module, samples: list[torch.Tensor]) -> None:
    """Untrained, a detector scores all boxes nearly alike, and which it keeps is then up to the last bit."""
    heads = network.backbone
    if isinstance(network, detection.ssd.SSD):
        heads = torch.nn.ModuleList([network.backbone, network.head])
        heads.forward = lambda batch: network.head(list(network.backbone(batch).values()))
        classifier = network.head.classification_head
        layers, classes = [block[-1] for block in classifier.module_list], classifier.num_columns
    else:
        classifier = network.roi_heads.box_predictor.cls_score
        layers, classes = [classifier], classifier.out_features
    for module in heads.modules():  # Most units then stay active, so that rounding errors do not grow layer by layer.
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.fill_(0.5)
            module.bias.fill_(0.5)
    imitate_training(heads, (network.transform(samples)[0].tensors,))

    def outputs(module: torch.nn.Module, images: list[torch.Tensor]) -> torch.Tensor:
        seen: list[torch.Tensor] = []
        with module.register_forward_hook(lambda _, __, output: seen.append(output.movedim(1, -1).flatten(0, -2))):
            for each in images:
                network([each])
        return torch.cat(seen)

    blank = [torch.from_numpy(image(BLANK))]
    if isinstance(classifier, torch.nn.Linear):  # The borders of a blank image would pass for objects.
        features = outputs(network.roi_heads.box_head, blank)
        directions = torch.linalg.svd(features - features.mean(0), full_matrices=False).Vh[:100]
        classifier.weight -= classifier.weight @ directions.T @ directions
    for layer in layers:  # The logits get a spread of 1 around those of a blank image.
        centre = outputs(layer, blank).mean(0)
        spread = (outputs(layer, samples) - centre).square().mean().sqrt()
        layer.weight /= spread
        layer.bias.sub_(centre).div_(spread)

    def margins(images: list[torch.Tensor]) -> torch.Tensor:
        """By how much the background's logit could rise before each box's best class fell below the threshold."""
        logits = torch.cat([outputs(layer, images).reshape(-1, classes) for layer in layers])
        powers = logits[:, 1:].exp()
        return (powers.max(1).values / SCORE_THRESHOLD - powers.sum(1)).clamp(min=1e-30).log() - logits[:, 0]

    rise = max(margins(samples).topk(DETECTIONS * len(samples)).values[-1], margins(blank).max() + 0.01)
    for layer in layers:
        layer.bias[::classes] += rise


@torch.no_grad()  # type: ignore[untyped-decorator]
def export(name: str, path: Path, min_size: int) -> None:
    torch.manual_seed(0)
    network = build(name, min_size).eval()
    samples = [torch.from_numpy(image(COUNT + number)) for number in range(4)]
    calibrate(network, samples)
    sample = max(samples, key=lambda each: len(network([each])[0]["boxes"]))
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
