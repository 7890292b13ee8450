"""The command's reading and writing of NumPy's files, with NumPy itself on the other side."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from cli_support import output_of, refusal_of, weft
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from onnx import helper
from onnx_support import model_of, save

X = np.float32([[1, 2, 3]])
COPY = ("run", "copy.onnx", "--backend=reference", "-o", "y.npz")
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(X.dtype)


def write_model(dtype):
    model = model_of("(float[] x) => (float[] y) { y = Identity(x) }")
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(dtype)
    save(Path("copy.onnx"), model)


def copied(*arguments):
    output_of(*COPY, *arguments)
    with np.load("y.npz") as outputs:
        return outputs["y"]


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), **options)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + X.tobytes()


def archive(*entries, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as writer:
        for name, content in entries:
            writer.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    array=hnp.arrays(
        hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes() | hnp.floating_dtypes(),
        hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4),
    ),
    order=st.sampled_from("CF"),
    form=st.sampled_from([(1, 0), (2, 0), (3, 0), np.savez, np.savez_compressed]),
)
def test_arrays_come_back_as_they_went(array, order, form):
    native = array.astype(array.dtype.newbyteorder("="))
    write_model(native.dtype)
    array = array.copy(order)
    if callable(form):
        form("x.npz", x=array)
    else:
        Path("x.npy").write_bytes(npy(array, version=form))
    np.testing.assert_array_equal(copied("--inputs=x.npz" if callable(form) else "-ix=x.npy"), native, strict=True)


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(1,3),"fortran_order":False,"descr":"<f4"}',
        "{'descr': '=f4', 'fortran_order': False, 'shape': (1L, 3L,), }   \r\n",
    ],
)
def test_headers_from_other_writers(header):
    Path("X.NPY").write_bytes(with_header(header))
    assert (copied("-i", "x=X.NPY") == X).all()


@pytest.mark.parametrize("name", ["x.npy", "x.NPY", "x"])
def test_an_archive_made_by_hand(name):
    Path("x.npz").write_bytes(archive(("__MACOSX/", b""), ("__MACOSX/._x.npy", b"\0\5"), (name, npy(X))))
    assert (copied("--inputs", "x.npz") == X).all()


def test_equal_outputs_give_equal_files():
    np.save("x.npy", X)
    copied("-i", "x=x.npy")
    with zipfile.ZipFile("y.npz") as written:
        assert [entry.date_time for entry in written.infolist()] == [(1980, 1, 1, 0, 0, 0)]
        assert written.read("y.npy") == npy(X)


def by_message(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected a NumPy array (.npy), or a PNG, JPEG, WAV or FLAC file, but found an empty file"),
        (
            b"1,2,3\r\n",
            'expected a NumPy array (.npy), or a PNG, JPEG, WAV or FLAC file, but found text that begins "1,2,3"',
        ),
        (
            archive(("x.npy", npy(X))),
            "expected a NumPy array (.npy), or a PNG, JPEG, WAV or FLAC file, but found a zip archive",
        ),
        (npy(X)[:-1], "the file is cut short: it has 139 bytes, and float32[1,3] needs 140"),
        (npy(X) * 2, "expected one array, but 140 more bytes follow float32[1,3]"),
        (npy([{}]), "expected an array of numbers, but found pickled objects"),
        (npy(np.zeros(1, "f4,f4")), "expected an array of numbers, but found one of records"),
        (npy(["word"]), 'expected an array of bools, integers or floats, but its type is "<U4"'),
        (npy(np.zeros([1] * 9)), "the array has more than 8 axes"),
        (npy(X).replace(b"Y\1", b"Y\4"), "expected .npy version 1, 2 or 3, but found 4"),
        (with_header("{'descr': '<f4'}"), 'the header lacks "fortran_order"'),
        (with_header(HEADER.replace("1,", "one,")), 'the header is damaged: expected a size at "one, 3), }"'),
        (with_header(HEADER.replace("1,", "-1,")), "float32[-1,3]"),
        (with_header(HEADER.replace("1,", f"{2**62},")), f"float32[{2**62},3]"),
    ],
    ids=by_message,
)
def test_a_bad_array(content, message):
    Path("x.npy").write_bytes(content)
    assert refusal_of(*COPY, "-i", "x=x.npy").startswith(f"x.npy: {message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(X), "expected NumPy arrays (.npz), but found a NumPy array"),
        (archive(("x.npy", npy(X)))[:-30], "the archive is cut short or damaged"),
        (archive(("x.npy", npy(X))).replace(X.tobytes(), bytes(12)), 'array "x": the archive is damaged'),
        (archive(("x.npy", npy(X)), ("x", npy(X))), 'array "x": the archive holds it twice'),
        (archive(("x.npy", npy(X)), method=zipfile.ZIP_BZIP2), 'array "x": it is compressed by method 12'),
        (
            archive(("notes.txt", b"Hello")),
            'array "notes.txt": expected a NumPy array (.npy), but found text',
        ),
    ],
    ids=by_message,
)
def test_a_bad_archive(content, message):
    Path("x.npz").write_bytes(content)
    assert refusal_of(*COPY, "--inputs", "x.npz").startswith(f"x.npz: {message}")


def test_an_empty_archive_holds_no_input():
    np.savez("x.npz")
    assert refusal_of(*COPY, "--inputs", "x.npz").startswith('missing input "x"')


@pytest.mark.parametrize(
    ("option", "whole", "unchecked"),
    [
        ("-ix=file", with_header(HEADER), X.nbytes),  # Nothing can tell that an element has changed.
        ("--inputs=file", archive(("x.npy", npy(X)), method=zipfile.ZIP_DEFLATED), 0),
    ],
    ids=["npy", "npz"],
)
def test_a_damaged_file_is_refused_or_read_right(option, whole, unchecked):
    cut = [whole[:length] for length in range(len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole) - unchecked)]
    for content in cut + flipped:
        Path("file").write_bytes(content)
        result = weft("run", "copy.onnx", "--backend=reference", option)
        outcome = result.returncode, result.stdout, len(result.stderr.splitlines())
        assert outcome in [(1, "", 1), (0, '"y"  float32[1,3]  [1, 2, 3]\n', 0)], content
