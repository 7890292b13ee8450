"""Whatever stops a writer, the old files stay whole; and converting a file onto itself loses nothing."""

import json
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft

import weftnn

WIDTH = 64
X = np.arange(WIDTH, dtype=np.float32)[None]
FORMATS = ["webnn", "json", "onnx", "tosa"]


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_graph(name, key="w"):
    Path(name).write_text(f"""webnn_graph "net" v1 {{
      inputs {{ x: f32[1, {WIDTH}]; }}
      consts {{ w: f32[{WIDTH}, {WIDTH}] @weights("{key}"); }}
      nodes {{ y = matmul(x, w); }}
      outputs {{ y; }}
    }}""")


def scaling(factor):
    return (factor * np.eye(WIDTH, dtype=np.float32)).tobytes()


def write_safetensors(name, factors):
    size = len(scaling(1))
    entries = {
        key: {"dtype": "F32", "shape": [WIDTH, WIDTH], "data_offsets": [number * size, (number + 1) * size]}
        for number, key in enumerate(factors)
    }
    header = json.dumps(entries).encode()
    Path(name).write_bytes(len(header).to_bytes(8, "little") + header + b"".join(map(scaling, factors.values())))


def model_that_scales(stem, factor):
    write_graph(f"{stem}.webnn")
    write_safetensors(f"{stem}.safetensors", {"w": factor})
    return f"{stem}.webnn"


def assert_scales(name, factor):
    np.testing.assert_array_equal(weftnn.load(name).run({"x": X})["y"], factor * X)


def contents(pattern="*"):
    return {path.name: path.read_bytes() for path in Path().glob(pattern)}


def with_room_for(size, on_excess):
    def prepare():
        signal.signal(signal.SIGXFSZ, on_excess)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return prepare


@pytest.mark.parametrize(
    ("command", "options"),
    [
        *[("convert", f"out.{extension}") for extension in [*FORMATS, "tflite", "mlir"]],
        ("run", "-o out.npz"),
        ("inspect", "--html out.html"),
    ],
)
def test_a_full_disk_or_a_killed_writer_changes_nothing(command, options):
    old, new = ([command, model_that_scales(stem, n), *options.split()] for stem, n in [("old", 2), ("renewed", 3)])
    assert weft(*old).returncode == 0
    before = contents("out.*")
    # At once, halfway through each file, and near its end.
    for size in sorted({size for data in before.values() for size in (0, len(data) // 2, len(data) - 16)}):
        files = set(Path().iterdir())
        full = weft(*new, preexec_fn=with_room_for(size, signal.SIG_IGN))
        assert full.returncode == 1
        assert full.stderr.endswith("cannot write: File too large\n")
        assert set(Path().iterdir()) == files
        assert weft(*new, preexec_fn=with_room_for(size, signal.SIG_DFL)).returncode == -signal.SIGXFSZ
        assert contents("out.*") == before
    assert weft(*new).returncode == 0
    assert contents("out.*") != before


@pytest.mark.parametrize("extension", FORMATS)
def test_a_file_is_converted_onto_itself(extension):
    name = f"net.{extension}"
    output_of("convert", model_that_scales("source", 2), name)
    loaded_before = weftnn.load(name)
    output_of("convert", name, name)
    assert_scales(name, 2)
    np.testing.assert_array_equal(loaded_before.run({"x": X})["y"], 2 * X)


def test_weights_that_the_graph_does_not_read_are_not_lost():
    write_graph("net.webnn")
    write_safetensors("net.safetensors", {"w": 2, "another_graphs": 3})
    before = contents()
    assert "net.safetensors holds other weights" in refusal_of("convert", "net.webnn", "net.webnn")
    assert contents() == before


def test_new_weights_do_not_hide_those_of_the_source():
    write_graph("net.webnn", key="layer.weight")
    Path("net.weights").write_bytes(scaling(2))
    entry = {"byteOffset": 0, "byteLength": len(scaling(2))}
    Path("net.manifest.json").write_text(json.dumps({"tensors": {"layer.weight": entry}}))
    assert "in place of the weights of net.webnn" in refusal_of("convert", "net.webnn", "net.json")
    assert_scales("net.webnn", 2)
    output_of("convert", "net.webnn", "net.webnn")
    assert_scales("net.webnn", 2)
