"""weft inside another program: what it links, what a run asks of the process, and what it leaves behind."""

import re
import subprocess
import sys

import numpy as np
import pytest
from onnx_support import SHARED, model_of, save, weights

import weftnn
from weftnn import tosa

FOLDERS = {"weft": "src", "rustnn": "src/capi/rustnn"}
BUNDLED = re.compile(r"(?!.*4weft)_Z\w*(11flatbuffers|3fmt|8nlohmann|9protozero|4utf8|3hwy)\w*")
PUBLISHED = ["basic_pitch", "gtcrn", "magika", "mnist", "ppocr_v3_det", "silero_vad", "swift_f0", "yunet"]


def run(*command, **options):
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=120, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def symbols(path, *options):
    """Each name, with nm's letter for its kind."""
    lines = [line.split() for line in run("nm", "--portability", "--defined-only", *options, path).splitlines()]
    return {words[0]: words[1] for words in lines if len(words) > 2}


@pytest.fixture
def product(tmp_path):
    """Large enough to be shared among threads."""
    builder = weftnn.GraphBuilder()
    return builder.build({"y": builder.exp(builder.input("x", "float32", [256, 256]) @ weights(256, 256))})


@pytest.mark.parametrize("name", FOLDERS)
def test_an_archive_shows_only_what_the_shared_library_does(build_dir, name):
    archive = build_dir / FOLDERS[name] / f"lib{name}.a"
    exported = symbols(archive.with_suffix(".so"), "--dynamic")
    assert "u" not in exported.values(), "a unique symbol keeps the library loaded: make it local in exports.map"
    assert symbols(archive, "--extern-only").keys() == exported.keys()
    assert "COMDAT" not in run("readelf", "--section-groups", archive)


def test_a_programs_own_copies_of_the_bundled_libraries_are_not_called(build_dir, source_dir, product, tmp_path):
    archive = build_dir / "src/libweft.a"
    names = [name for name, kind in symbols(archive).items() if BUNDLED.fullmatch(name) and kind in "tTW"]
    assert all(any(library in name for name in names) for library in ("flatbuffers", "fmt", "nlohmann", "protozero"))
    (tmp_path / "own.c").write_text("".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in names))
    sources = [source_dir / "examples/run_model.c", "own.c"]
    run("cc", "-I", source_dir / "include", *sources, archive, "-lstdc++", "-lm", cwd=tmp_path)
    for file in "model.tosa", "model.onnx", "model.json":
        product.save(tmp_path / file)
        assert run("./a.out", file, cwd=tmp_path).endswith("y: float32[256,256], starting with 1\n")


HOST = """
import _ctypes, ctypes, os, sys, threading

def is_loaded():
    return any(name in open("/proc/self/maps").read() for name in ("plugin.so", "libweft.so", "librustnn.so"))

def work():
    outcomes.append(plugin.main(2, (ctypes.c_char_p * 2)(b"plugin", b"model.tosa")))
    outcomes.append(getattr(plugin, sys.argv[1])(None, None, None) != 0)  # This leaves a message for the thread.
    steps.wait()
    steps.wait()

for _ in range(2):
    plugin, outcomes, steps = ctypes.CDLL("./plugin.so"), [], threading.Barrier(2)
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    steps.wait()
    assert outcomes == [0, True] and is_loaded()
    _ctypes.dlclose(plugin._handle)
    assert not is_loaded()
    steps.wait()
    worker.join()  # Neither the end of a thread nor a fork may call into what has gone.
    assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0
"""


@pytest.mark.parametrize("suffix", [".so", ".a"])
@pytest.mark.parametrize(
    ("name", "source"), [("weft", "examples/run_model.c"), ("rustnn", "tests/install/consumer/use_rustnn.c")]
)
def test_a_plugin_that_has_run_a_model_is_unloaded(build_dir, source_dir, product, tmp_path, name, source, suffix):
    product.save(tmp_path / "model.tosa")
    library = build_dir / FOLDERS[name] / f"lib{name}{suffix}"
    flags = [f"-I{source_dir}/include", f"-I{source_dir}/include/rustnn", f"-Wl,-rpath,{library.parent}"]
    run("cc", "-shared", "-fPIC", *flags, source_dir / source, library, "-lstdc++", "-lm", "-oplugin.so", cwd=tmp_path)
    run(sys.executable, "-c", HOST, f"{name}_context_create", cwd=tmp_path)


def assert_repeats_freely(build_dir, *arguments):
    first, others = run(build_dir / "tests/capi/repeat_test", *arguments).splitlines()
    assert "0" not in first.split(), "loading allocates and locks, which shows that both are counted"
    assert others == "0 0", "allocations, and locks"


def assert_model_repeats_freely(build_dir, folder, path, inputs):
    arguments = []
    for position, name in enumerate(weftnn.load(path, threads=1).inputs):
        (file := folder / f"{position}.bin").write_bytes(inputs[name].tobytes())
        arguments += [",".join(map(str, inputs[name].shape)), file]
    for threads in 1, 3:
        assert_repeats_freely(build_dir, threads, path, *arguments)


def test_rustnn_repeats_a_run_without_allocating_or_locking(build_dir):
    assert_repeats_freely(build_dir)


@pytest.mark.skipif(not SHARED.is_dir(), reason=f"the published models are not in {SHARED}")
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_repeats_a_run_without_allocating_or_locking(build_dir, tmp_path, name):
    folder = SHARED / "models" / name
    assert_model_repeats_freely(build_dir, tmp_path, folder / "model.onnx", np.load(folder / "inputs.npz"))


BRANCHES = "then_branch = a () => (float[] p) { p = Neg(x) }, else_branch = b () => (float[] q) { q = Abs(x) }"
STEP = (
    "step (int64 i, bool go, float[] v) => (bool on, float[] w, float[] z) { on = Identity(go) w = Neg(v) z = Abs(v) }"
)
SUM = "add (float[] total, float[] row) => (float[] next, float[] item) { next = Add(total, row) item = Neg(row) }"
ONNX_CASES = {
    "plain": ((2, 3), "y = Relu(x)", {}),
    "If": ((1,), f"c = Less(x, x) y = If<{BRANCHES}>(c)", {}),
    "Loop": ((3,), f"n = Size(x) c = Less(zero, n) u, y = Loop<body = {STEP}>(many, c, x)", {"zero": 0, "many": 1001}),
    "Scan": ((1001, 2), f"u, y = Scan<body = {SUM}, num_scan_inputs = 1>(zeros, x)", {"zeros": [0.0, 0.0]}),
    "DFT": ((2, 12, 2), "y = DFT(x)", {}),
    "DFT of a prime length": ((2, 67, 2), "y = DFT(x)", {}),
    "Det": ((2, 3, 3), "y = Det(x)", {}),
    "TopK": ((2, 9), "y, i = TopK(x, k)", {"k": [3]}),
    "NonZero": ((2, 9), "i = NonZero(x) y = Cast<to = 1>(i)", {}),
    "Unique": ((40,), "r = Round(x) y = Unique(r)", {}),
    "NonMaxSuppression": (
        (1, 1, 5),
        "i = NonMaxSuppression(boxes, x, most) y = Cast<to = 1>(i)",
        {"boxes": weights(1, 5, 4), "most": [3]},
    ),
    "RoiAlign": (
        (1, 2, 8, 8),
        "y = RoiAlign<output_height = 2, output_width = 3>(x, regions, owners)",
        {"regions": [[0.0, 0.0, 3.0, 3.0], [1.0, 0.0, 7.0, 7.0]], "owners": [0, 0]},
    ),
}


@pytest.mark.parametrize("name", ONNX_CASES)
def test_a_routine_repeats_without_allocating_or_locking(build_dir, tmp_path, name):
    shape, body, constants = ONNX_CASES[name]
    model = model_of(f"(float{list(shape)} x) => (float[] y) {{ {body} }}", **constants)
    assert_model_repeats_freely(build_dir, tmp_path, save(tmp_path / "model.onnx", model), {"x": weights(*shape)})


def tosa_transform(builder):
    builder.add("RFFT2D", ["x"], [("y", "float32", [1, 1, 1]), ("imaginary", "float32", [1, 1, 1])])


def tosa_variable(builder):
    builder.variable("last", np.zeros((1, 1, 1), np.float32))
    builder.add("VARIABLE_READ", ["last"], [("y", "float32", [1, 1, 1])])
    builder.add("VARIABLE_WRITE", ["x"], [("last", "float32", [1, 1, 1])])


def tosa_loop(builder):
    builder.add("WHILE_LOOP", ["x"], [("y", "float32", [1, 1, 1])], cond_graph="below", body_graph="rise")
    for region, op, dtype, value in ("below", "GREATER", "bool", 5), ("rise", "ADD", "float32", 1):
        builder.region(region)
        operands = [
            builder.constant("k", np.full((1, 1, 1), value, np.float32)),
            builder.input("v", "float32", [1] * 3),
        ]
        builder.add(op, operands, [("w", dtype, [1, 1, 1])])
        builder.output("w")
    builder.region("main")


@pytest.mark.parametrize("add", [tosa_transform, tosa_variable, tosa_loop])
def test_tosa_repeats_without_allocating_or_locking(build_dir, tmp_path, add):
    builder = tosa.Builder()
    builder.input("x", "float32", [1, 1, 1])
    add(builder)
    builder.output("y")
    path = save(tmp_path / "model.tosa", builder.build())
    assert_model_repeats_freely(build_dir, tmp_path, path, {"x": np.zeros((1, 1, 1), np.float32)})


FORKING = """
import os, signal, sys, time, numpy as np, weftnn
builder = weftnn.GraphBuilder()
x = builder.input("x", "float32", [256, 256])
model = builder.build({"y": x @ x}, backend=sys.argv[1], threads=int(sys.argv[2]))
inputs = {"x": np.ones((256, 256), np.float32)}
model.run(inputs)
time.sleep(0.2)  # The runtime's threads go to sleep.
if os.fork() == 0:
    signal.alarm(20)
    try:
        print(model.run(inputs)["y"][0, 0])
    except weftnn.Error as error:
        print(error.kind, error)
    del model
else:
    assert os.wait()[1] == 0 and model.run(inputs)["y"][0, 0] == 256
"""


@pytest.mark.parametrize("backend", ["onnxruntime", "litert", "opencl"])
def test_a_backend_that_does_not_survive_a_fork_says_so(backend):
    assert run(sys.executable, "-c", FORKING, backend, 4).startswith(
        f'invalid_state backend "{backend}" does not survive a fork'
    )


@pytest.mark.parametrize("backend", ["onnxruntime", "litert"])
def test_a_vendors_runtime_on_one_thread_survives_a_fork(backend):
    assert run(sys.executable, "-c", FORKING, backend, 1) == "256.0\n"
