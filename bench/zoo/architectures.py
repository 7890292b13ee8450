"""Each function gives a network with one output, and inputs of the size at which it is usually run."""

from collections.abc import Callable
from typing import Any

import diffusers
import timm
import torch
import transformers
from torchvision import models

from bench.zoo import from_papers

Example = tuple[torch.nn.Module, tuple[torch.Tensor, ...]]


class Calling(torch.nn.Module):
    """A network as `call` uses it."""

    def __init__(self, network: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.network, self.call = network, call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.network, *inputs)


def first_output(network: torch.nn.Module) -> torch.nn.Module:
    return Calling(network, lambda network, *inputs: network(*inputs)[0])


def image(size: int = 224) -> tuple[torch.Tensor]:
    return (torch.randn(1, 3, size, size),)


def mobilenet_v3_small() -> Example:
    return models.mobilenet_v3_small(), image()


def mobilenet_v3_large() -> Example:
    return models.mobilenet_v3_large(), image()


def efficientnet_b0() -> Example:
    return models.efficientnet_b0(), image()


def resnext_50() -> Example:
    return models.resnext50_32x4d(zero_init_residual=True), image()


def regnet_y_400mf() -> Example:
    return models.regnet_y_400mf(), image()


def shufflenet_v2() -> Example:
    return models.shufflenet_v2_x1_0(), image()


def densenet_121() -> Example:
    return models.densenet121(), image()


def googlenet() -> Example:
    return models.googlenet(aux_logits=False, init_weights=True), image()


def convnext_tiny() -> Example:
    return models.convnext_tiny(), image()


def swin_tiny() -> Example:
    return models.swin_t(), image()


def mobilevit_xs() -> Example:
    return timm.create_model("mobilevit_xs"), image(256)


def ghostnet() -> Example:
    return timm.create_model("ghostnet_100"), image()


def distilbert() -> Example:
    network = transformers.DistilBertModel(transformers.DistilBertConfig())
    return first_output(network), (torch.randint(30000, (1, 128)),)


def ssdlite() -> Example:
    """Up to its boxes and scores."""

    def detect(network: torch.nn.Module, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(network.head(list(network.backbone(pixels).values())).values()), 2)

    return Calling(models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None), detect), image(320)


def yolov8_nano() -> Example:
    return from_papers.Yolo(), image(640)


def yolos_tiny() -> Example:
    config = transformers.YolosConfig(
        hidden_size=192, num_attention_heads=3, intermediate_size=768, image_size=[512, 512], num_labels=91
    )
    return first_output(transformers.YolosForObjectDetection(config)), image(512)


def deeplab_v3() -> Example:
    network = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return Calling(network, lambda network, pixels: network(pixels)["out"]), image(512)


def segformer_b0() -> Example:
    network = transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=150))
    return first_output(network), image(512)


def unet() -> Example:
    return from_papers.UNet(), image(256)


def esrgan() -> Example:
    return from_papers.esrgan(), image(64)


def swin2sr() -> Example:
    config = transformers.Swin2SRConfig(embed_dim=60, depths=[6] * 4, num_heads=[6] * 4, upsampler="pixelshuffledirect")
    return first_output(transformers.Swin2SRForImageSuperResolution(config)), image(64)


def style_transfer() -> Example:
    return from_papers.style_transfer(), image()


def diffusion_unet() -> Example:
    """The one of DDPM for CIFAR-10."""
    network = diffusers.UNet2DModel(
        block_out_channels=(128, 256, 256, 256),
        down_block_types=("DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"),
        attention_head_dim=64,
    )
    return first_output(network), (*image(32), torch.tensor([500]))


def vae_decoder() -> Example:
    """Stable Diffusion's, for a tile of 128 by 128 pixels."""
    network = diffusers.AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=2,
    )
    return network.decoder, (torch.randn(1, 4, 16, 16),)


def wav2vec2() -> Example:
    return first_output(transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config())), (torch.randn(1, 32000),)


def whisper_encoder() -> Example:
    return first_output(transformers.WhisperModel(transformers.WhisperConfig()).encoder), (torch.randn(1, 80, 3000),)


def hifigan() -> Example:
    network = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(initializer_range=0.03))
    return network, (torch.randn(1, 50, 80),)


def bilstm() -> Example:
    return first_output(torch.nn.LSTM(80, 256, 2, batch_first=True, bidirectional=True)), (torch.randn(1, 100, 80),)


def r3d_18() -> Example:
    return models.video.r3d_18(), (torch.randn(1, 3, 8, 112, 112),)


def s3d() -> Example:
    return models.video.s3d(), (torch.randn(1, 3, 16, 224, 224),)


def dlrm() -> Example:
    return from_papers.Dlrm(), (torch.randn(128, 13), torch.randint(10000, (128, 26)))
