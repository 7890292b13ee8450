"""Fetches ResNet-50's weights, once, and runs the example on a photograph."""

import argparse
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.

import huggingface_hub

MODEL = "microsoft/resnet-50"


def cached_file(name: str) -> Path:
    """Uses the network only if the user's cache lacks the file."""
    if isinstance(path := huggingface_hub.try_to_load_from_cache(MODEL, name), str):
        return Path(path)
    print(f"Fetching {name} of {MODEL} into {huggingface_hub.constants.HF_HUB_CACHE}", file=sys.stderr)
    try:
        return Path(huggingface_hub.hf_hub_download(MODEL, name))
    except OSError as error:
        sys.exit(f"Could not fetch {name} of {MODEL}: {error}")


def sample_photograph(name: str) -> Path:
    return Path(str(metadata.distribution("scikit-image").locate_file(f"skimage/data/{name}")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="examples/resnet50 in the build folder")
    parser.add_argument("photograph", type=Path, nargs="?", help="default: a cup of coffee, from scikit-image")
    options = parser.parse_args()
    photograph = options.photograph.expanduser() if options.photograph else sample_photograph("coffee.png")
    files = [cached_file("model.safetensors"), cached_file("config.json")]
    print(f"The likeliest subjects of {photograph.name}:", flush=True)
    return subprocess.run([options.program, *files, photograph], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
