"""What the command tells a user along the way: help, the manual page, suggestions and progress."""

import contextlib
import os
import pty
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, save
from PIL import Image

COMMANDS = ["run", "bench", "inspect", "diff", "convert", "quantize", "check", "backends"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "(float[n,3] x) => (float[n,3] y) { hidden = MatMul(x, w)  y = Relu(hidden) }"
    save(Path("model.onnx"), model_of(text, w=2 * np.eye(3, dtype=np.float32)))
    np.save("x.npy", np.float32([[1, 2, 3]]))
    save(Path("other.onnx"), model_of(text, w=2.0001 * np.eye(3, dtype=np.float32)))
    save(Path("vision.onnx"), model_of("(float[1,3,8,8] image) => (float[] y) { y = GlobalAveragePool(image) }"))
    Image.new("RGB", (20, 10)).save("photo.jpg")
    np.savez("inputs.npz", x=np.load("x.npy"))


def test_help_and_version():
    text = output_of("--help")
    assert re.findall(r"^  weft (\w+)", text, re.M) == COMMANDS
    assert re.fullmatch(r"weft \d+\.\d+\.\d+\n", output_of("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_run(command):
    examples = re.findall(r"^  weft (.+)", output_of(command, "--help"), re.M)
    assert examples
    for example in examples:
        result = weft(*shlex.split(example))
        assert result.returncode == 0, result.stderr


def test_the_readme(source_dir):
    text = "(float[1,3] x) => (float[1,3] y) { y = MatMul(x, w) }"
    save(Path("model.onnx"), model_of(text, w=np.eye(3, dtype=np.float32)))
    np.savez("samples.npz", x=np.load("x.npy"))
    examples = re.findall(r"^weft ([a-z]+ model\..+)", (source_dir / "README.md").read_text(), re.M)
    assert [weft(*shlex.split(example, comments=True)).returncode for example in examples] == [0] * 5


@pytest.mark.parametrize("command", COMMANDS)
def test_both_manuals_have_every_option(command, source_dir, build_dir):
    page = output_of("--manual")
    assert page == (build_dir / "weft.1").read_text()
    section = re.search(rf"^\.SS weft {command}\n(.*?)^\.S", page, re.M | re.S)[1]
    shared = re.search(r"^\.SH BACKEND OPTIONS\n(.*?)^\.S", page, re.M | re.S)[1]
    for option in re.findall(r"^  (?:-\w, ?)?(--?[\w-]+)", output_of(command, "--help"), re.M):
        assert option in (source_dir / "docs/cli.md").read_text()
        assert option == "--help" or option.replace("-", r"\-") in section + shared


@pytest.mark.parametrize(
    ("command", "status", "meant"),
    [
        ("inpsect model.onnx", 2, "inspect"),
        ("Run model.onnx", 2, "run"),
        ("bench model.onnx --profiel", 2, "--profile"),
        ("run model.onnx --thread=2", 2, "--threads"),
        ("run model.onnx --precision stirct", 2, "strict"),
        ("run model.onnx --backend refrence", 1, "reference"),
        ("diff model.onnx --against onnx", 1, "onnxruntime"),
        ("run model.onnx -i X=x.npy", 1, "x"),
        ("convert model.onnx model.tosa --shape X=1x3", 1, "x"),
        ("run model.onnx -i x=x.npy --output hiden", 1, "hidden"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(command, status, meant):
    assert refusal_of(*command.split(), status=status).endswith(f'; did you mean "{meant}"?')


def test_a_name_like_no_other_gets_none():
    assert refusal_of("run", "model.onnx", "--fast", status=2).endswith("--fast; see weft run --help")
    assert refusal_of("run", "model.onnx", "-i", "z=x.npy").endswith('it has "x"')


def test_progress_shows_on_a_terminal_alone():
    bench = ("bench", "model.onnx", "--shape", "x=999999x3", "--threads", "1")  # Its runs are repeated for a second.
    output_of(*bench)
    reader, terminal = pty.openpty()
    assert weft(*bench, stderr=terminal).stdout.startswith("model ")
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # How a terminal ends.
        while chunk := os.read(reader, 4096):
            shown += chunk
    os.close(reader)
    assert re.fullmatch(rb"(\r[^\r\n]*)*\r +\d+ s  timing runs\.\.\.\r +\r", shown)
