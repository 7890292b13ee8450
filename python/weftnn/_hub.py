"""Fetching hf://owner/repo[@revision]/file, and the files that it reads, into the Hugging Face cache."""

import glob
import mmap
import os
import posixpath
import re
from pathlib import Path

from weftnn._core import Error
from weftnn._external_data import external_locations

PREFIX = "hf://"
_ADDRESS = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>refs/pr/\d+|[^/]+))?(?:/(?P<file>.*))?")
_LISTED = 12


def _external_files(path: Path) -> set[str]:
    if path.stat().st_size == 0:
        return set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as model:
        return {os.fsdecode(model[location]) for location in external_locations(model)}


def _error(address: str, cause: str, kind: str) -> Error:
    error = Error(f"{address}: {cause}")
    error.kind = kind
    return error


def _ask_for_file(repo: str, files: list[str]) -> str:
    models = sorted((name for name in files if name.endswith((".onnx", ".tflite", ".tosa", ".webnn"))), key=len)
    if not models:
        return f"{repo} has no model that weft reads; export one with `optimum-cli export onnx --model {repo} FOLDER`"
    more = f" and {len(models) - _LISTED} more" if len(models) > _LISTED else ""
    return f"name one of its models: {', '.join(models[:_LISTED])}{more}"


def fetch(address: str) -> Path:
    parts = _ADDRESS.fullmatch(address)
    if parts is None:
        raise _error(address, "expected hf://owner/repo/file", "invalid_argument")
    try:
        import huggingface_hub as hub
    except ImportError:
        raise _error(address, 'fetching a model needs: pip install "weftnn[hub]"', "unsupported") from None
    repo, revision, name = parts["repo"], parts["revision"], parts["file"]
    try:
        if not name:
            raise _error(address, _ask_for_file(repo, hub.list_repo_files(repo, revision=revision)), "invalid_argument")
        try:
            path = Path(hub.hf_hub_download(repo, name, revision=revision))
        except Exception:
            if name in (files := hub.list_repo_files(repo, revision=revision)):
                raise
            raise _error(address, f"there is no such file; {_ask_for_file(repo, files)}", "io") from None
        folder = posixpath.dirname(name)
        if path.suffix.lower() == ".onnx":
            # The reader refuses a location that leads out of the model's folder, and says why.
            for side in _external_files(path):
                if not posixpath.isabs(side) and ".." not in side.split("/"):
                    hub.hf_hub_download(repo, posixpath.normpath(posixpath.join(folder, side)), revision=revision)
        elif path.suffix.lower() in (".webnn", ".json"):
            stems = [posixpath.join(folder, stem) for stem in (path.stem, "model")]
            sides = [stem + end for stem in stems for end in (".safetensors", ".weights", ".manifest.json")]
            sides.append(posixpath.join(folder, "manifest.json"))
            hub.snapshot_download(repo, revision=revision, allow_patterns=[glob.escape(side) for side in sides])
    except Error:
        raise
    except Exception as error:  # The hub's own errors share no base with those of its HTTP client.
        raise _error(address, f"cannot be fetched: {' '.join(str(error).split())}", "io") from error
    return path
