"""Which files a model may take its weights from, and which a writer may replace."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import output_of, refusal_of, weft
from onnx_support import model_of, save
from webnn_support import graph, write_safetensors

import weftnn

X = np.arange(32, dtype=np.float32)
FILES = {"net.onnx": "net.onnx.data", "net.webnn": "net.safetensors", "net.json": "net.safetensors"}
on_each_form = pytest.mark.parametrize("name", FILES)


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scaling(factor):
    return model_of("(float[32] x) => (float[32] y) { y = Mul(x, w) }", w=np.full(32, factor, np.float32))


def write(path, factor=2, location=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".onnx":
        model = scaling(factor)
        tensor, data = model.graph.initializer[0], path.parent / (location or f"{path.name}.data")
        data.parent.mkdir(exist_ok=True)
        data.write_bytes(tensor.raw_data)
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location or data.name)
        save(path, model)
    else:
        weftnn.load(scaling(factor).SerializeToString()).save(path)
    return path


def assert_scales(model, factor):
    model = model if isinstance(model, weftnn.Model) else weftnn.load(model)
    np.testing.assert_array_equal(model.run({"x": X})["y"], factor * X)


def assert_refused(path, cause):
    with pytest.raises(weftnn.Error, match=cause):
        weftnn.load(path)


def move_and_link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))
    return target


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


# Links


def in_hub_cache(name, shared):
    """As huggingface_hub 2.8 lays it out. Small files stay among the repository's blobs, and large ones are shared."""
    hub = Path(".cache/huggingface/hub")
    repository = hub / "models--someone--net"
    model = write(repository / "snapshots/0123abcd/exported" / name)
    for file, digit, is_shared in zip([model, model.with_name(FILES[name])], "ab", shared, strict=True):
        blob = move_and_link(file, repository / "blobs" / (64 * digit))
        if is_shared:
            move_and_link(blob, hub / "blobs" / (2 * digit) / (64 * digit)).chmod(0o444)
    return model


@on_each_form
@pytest.mark.parametrize("shared", [(False, True), (True, False), (True, True)])
def test_a_model_in_hugging_faces_cache_loads(name, shared):
    model = in_hub_cache(name, shared)
    assert_scales(model, 2)
    assert_scales(pickle.loads(pickle.dumps(weftnn.load(model))), 2)
    Path(name).symlink_to(model)
    assert_scales(name, 2)


@on_each_form
@pytest.mark.parametrize(
    "secret", ["secret", ".cache/huggingface/token", ".cache/huggingface/hub/models--b--c/blobs/d"]
)
def test_an_archive_that_poses_as_that_cache_reads_nothing_outside_it(name, secret):
    model = in_hub_cache(name, (True, True))
    move_and_link(model.with_name(FILES[name]).resolve(), Path(secret).absolute())
    assert_refused(model, "expected a file inside the model's folder")


def test_the_store_of_blobs_may_lie_on_another_disk():
    model = in_hub_cache("net.onnx", (False, True))
    move_and_link(Path(".cache/huggingface/hub/blobs"), Path("disk/store"))
    assert_scales(model, 2)
    move_and_link(model.with_suffix(".onnx.data").resolve(), Path("disk/store/secret").absolute())
    assert_refused(model, "expected a file inside the model's folder")


def test_a_model_outside_the_cache_reads_none_of_its_blobs():
    blob = in_hub_cache("net.onnx", (True, True)).with_suffix(".onnx.data").resolve()
    model = write("models--a--b/snapshots/c/net.onnx")
    model.with_suffix(".onnx.data").unlink()
    model.with_suffix(".onnx.data").symlink_to(blob)
    assert_refused(model, "expected a file inside the model's folder")


@on_each_form
def test_a_link_finds_the_weights_beside_its_target(name):
    write("model.webnn", 3)  # A neighbour of the link, with weights under the name that any graph may use.
    link = Path(name).with_stem("latest")
    link.symlink_to(write(Path("v2", name)))
    assert_scales(link, 2)


def test_a_link_finds_raw_weights_and_their_manifest():
    Path("v2").mkdir()
    Path("v2/net.webnn").write_text(graph("y = mul(x, w);", "w: f32[32];", "x: f32[32];"))
    Path("v2/net.weights").write_bytes(np.full(32, 2, np.float32).tobytes())
    Path("v2/net.manifest.json").write_text(json.dumps({"tensors": {"w": {"byteOffset": 0, "byteLength": 128}}}))
    Path("latest.webnn").symlink_to("v2/net.webnn")
    assert_scales("latest.webnn", 2)
    assert json.loads(output_of("inspect", "--json", "latest.webnn"))["side_files"] == [
        "v2/net.weights",
        "v2/net.manifest.json",
    ]


def test_saving_through_a_link_replaces_the_targets_weights():
    Path("latest.webnn").symlink_to(write("v2/net.webnn"))
    write("latest.webnn", 3)
    assert_scales("latest.webnn", 3)
    assert_scales("v2/net.webnn", 3)


# Hidden files


@pytest.mark.parametrize("location", [".env", ".git/config", "a/.netrc", "a/../.env"])
def test_a_hidden_file_is_no_weights(location):
    Path("a").mkdir()
    write("net.onnx", location=location)
    assert "is hidden" in refusal_of("convert", "net.onnx", "copy.onnx")
    assert not Path("copy.onnx").exists()


@pytest.mark.parametrize("location", [".weights", "./.data/w.bin", f".{130 * 'w'}"], ids=["file", "folder", "long"])
def test_a_pickle_that_holds_hidden_weights_opens(location):
    unpickle, (_, *options) = weftnn.load(write("plain.onnx")).__reduce__()
    files = {"net.onnx": write("net.onnx", 3, location).read_bytes(), str(Path(location)): Path(location).read_bytes()}
    assert_scales(pickle.loads(pickle.dumps(unpickle(files, *options))), 3)


@on_each_form
@pytest.mark.parametrize("hidden", [".env", ".ssh/key"])
def test_nor_is_a_link_to_one(name, hidden):
    write(name)
    move_and_link(Path(FILES[name]), Path(hidden))
    assert_refused(name, f'"{hidden}" is hidden')


@on_each_form
def test_a_hidden_model_has_hidden_weights_of_its_own_name(name):
    assert_scales(write(f".models/.{name}"), 2)
    assert_refused(write(".env.onnx", location=".env"), "is hidden")


@on_each_form
def test_check_and_inspect_list_the_side_files(name):
    model, side = write(Path("models", name)), f"models/{FILES[name]}"
    assert output_of("check", model).splitlines()[0] == f'{model}: reads "{side}"'
    assert f'side file     "{side}"' in output_of("inspect", model).splitlines()
    assert json.loads(output_of("inspect", "--json", model))["side_files"] == [side]
    target = move_and_link(Path(side), Path("models/diary.txt"))
    assert f'reads "{target.resolve()}"' in output_of("check", model)


# A graph and its weights


@pytest.mark.parametrize("name", ["net.webnn", "net.json"])
def test_a_graph_refuses_weights_that_were_saved_with_another(name):
    """As a writer leaves them if it is killed between its two renames."""
    write(name, 2)
    shutil.copy(write(Path("new", name), 3).with_suffix(".safetensors"), ".")
    assert_refused(name, "net.safetensors: it was not saved with this graph")
    assert_scales(write(name, 4), 4)


def test_a_graph_refuses_a_neighbours_weights():
    write("model.webnn", 3)
    write("net.webnn", 2).with_suffix(".safetensors").rename("kept")
    assert_refused("net.webnn", "model.safetensors: it was not saved with this graph")
    Path("kept").replace("model.safetensors")
    assert_scales("net.webnn", 2)


def test_old_and_new_graphs_refuse_each_others_weights(source_dir):
    old = shutil.copytree(source_dir / "tests/releases/0.1", Path("old"))
    output_of("convert", old / "network.webnn", "network.webnn")
    new_weights = Path("network.safetensors").read_bytes()
    shutil.copy(old / "network.safetensors", ".")
    (old / "network.safetensors").write_bytes(new_weights)
    for path in ["network.webnn", old / "network.webnn", old / "network.json"]:
        assert_refused(path, "it was not saved with this graph")


def test_weights_that_another_tool_has_edited_still_open():
    data = write("net.webnn").with_suffix(".safetensors").read_bytes()
    (key,) = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    write_safetensors(Path("net.safetensors"), {key: ("F32", np.full(32, 5, np.float32))})
    assert_scales("net.webnn", 5)


def stamped(stamp_of_model, header):
    """As weft writes ONNX with external data, which it does only from 1 GiB."""
    model = onnx.load(write("net.onnx"), load_external_data=False)
    model.graph.initializer[0].external_data.add(key="offset", value="4096")
    model.metadata_props.add(key="weft.external_data", value=stamp_of_model)
    data = Path("net.onnx.data")
    data.write_bytes(header.ljust(4096, b"\0") + data.read_bytes())
    return save(Path("net.onnx"), model)


@pytest.mark.parametrize("header", [b"weft external data " + 16 * b"b", b""])
def test_an_onnx_model_refuses_data_that_was_saved_with_another(header):
    assert_refused(stamped(16 * "a", header), 'external data "net.onnx.data": it was not saved with this model')


def test_a_stamped_model_opens_once_it_is_saved_again():
    assert_scales(stamped(16 * "a", b"weft external data " + 16 * b"a"), 2)
    onnx.save(onnx.load("net.onnx"), "again.onnx", save_as_external_data=True, location="again.bin", size_threshold=0)
    assert_scales("again.onnx", 2)
    output_of("convert", "net.onnx", "copy.onnx")
    assert not onnx.load("copy.onnx").metadata_props


# Write protection


@pytest.mark.parametrize(
    ("line", "protected"),
    [
        *[
            (f"convert net.onnx out.{form}", f"out.{form}")
            for form in ["onnx", "webnn", "json", "tosa", "tflite", "mlir"]
        ],
        ("convert net.onnx out.webnn", "out.safetensors"),
        ("run net.onnx -o out.npz", "out.npz"),
        ("inspect net.onnx --html out.html", "out.html"),
        ("bench net.onnx --trace out.json", "out.json"),
    ],
)
def test_a_write_protected_file_is_not_replaced(line, protected):
    write("net.onnx", 2)
    assert weft(*line.split()).returncode == 0
    write("net.onnx", 3)
    Path(protected).chmod(0o444)
    before = contents()
    result = weft(*line.split())
    assert result.returncode == 1
    assert result.stderr.endswith(f"{protected}: cannot write: the file is write-protected\n")
    assert contents() == before


def test_a_blob_that_repositories_share_is_not_replaced():
    model, before = in_hub_cache("net.onnx", (True, True)), contents()
    with pytest.raises(weftnn.Error, match="the file is write-protected"):
        weftnn.load(scaling(3).SerializeToString()).save(model)
    assert contents() == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_group():
    os.chown(write("net.webnn"), 1234, 5678)
    status = write("net.webnn", 3).stat()
    assert (status.st_uid, status.st_gid) == (1234, 5678)
