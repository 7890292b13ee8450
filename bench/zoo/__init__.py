"""Architectures as their own libraries define them and PyTorch exports them, with seeded weights."""

import hashlib
import subprocess
import sys
from pathlib import Path

# The task of each. architectures.py has a function of the same name.
TASKS = {
    "mobilenet_v3_small": "classification",
    "mobilenet_v3_large": "classification",
    "efficientnet_b0": "classification",
    "resnext_50": "classification",
    "regnet_y_400mf": "classification",
    "shufflenet_v2": "classification",
    "densenet_121": "classification",
    "googlenet": "classification",
    "convnext_tiny": "classification",
    "swin_tiny": "classification",
    "mobilevit_xs": "classification",
    "ghostnet": "classification",
    "distilbert": "classification",
    "ssdlite": "detection",
    "yolov8_nano": "detection",
    "yolos_tiny": "detection",
    "deeplab_v3": "segmentation",
    "segformer_b0": "segmentation",
    "unet": "segmentation",
    "esrgan": "super-resolution",
    "swin2sr": "super-resolution",
    "style_transfer": "image to image",
    "diffusion_unet": "diffusion",
    "vae_decoder": "diffusion",
    "wav2vec2": "speech",
    "whisper_encoder": "speech",
    "hifigan": "speech",
    "bilstm": "speech",
    "r3d_18": "video",
    "s3d": "video",
    "dlrm": "recommendation",
}


def exported(name: str, folder: Path) -> Path:
    """The architecture's file, for Job.load. It is written into `folder`, unless today's code has already done so."""
    path, record = folder / f"{name}.onnx", folder / f"{name}.sources"
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    if not (path.exists() and record.exists() and record.read_text() == digest):
        print(f"Writing {path}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        record.unlink(missing_ok=True)  # It is written last, and so vouches for the other files.
        # PyTorch's threads stay out of the process that is timed.
        subprocess.run([sys.executable, "-m", "bench.zoo.export", folder, name], check=True, stdout=sys.stderr)
        record.write_text(digest)
    return path
