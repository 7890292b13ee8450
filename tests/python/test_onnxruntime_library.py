"""The replacement for libonnxruntime, beside the real library and its header."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest
from onnx import parser
from onnx_support import save

STATE = parser.parse_model("""<ir_version: 10, opset_import: ["": 21], metadata_props: ["labels": "cat dog"]>
    g (float[n] x, float[2] h, float[2] bias) => (float[n] y, float[2] next) <float[2] bias = {1, 2}> {
        y = Neg(x)  next = Add(h, bias) }""")
(REAL,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
HEADER = os.environ.get("WEFT_ONNXRUNTIME_HEADER")


@pytest.mark.parametrize("library", ["sanitized", "replacement", "real"])
def test_a_program_passes(build_dir, tmp_path, library):
    save(tmp_path / "state.onnx", STATE)
    path = {"sanitized": [], "replacement": [build_dir / "onnxruntime/libonnxruntime.so.1"], "real": [REAL]}[library]
    environment = os.environ | {"ASAN_OPTIONS": f"detect_leaks={int(library != 'real')}"}
    command = [build_dir / "tests/capi/onnxruntime_test", *path]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", result.stdout), result.stdout + result.stderr
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("release", ["1.16.3", "1.28.2", "1.32.0"])
def test_a_program_that_is_linked_to_a_release_runs(build_dir, tmp_path, release):
    """Each release gives OrtGetApiBase a symbol version of its own."""
    (tmp_path / "exports").write_text(f"VERS_{release} {{ global: OrtGetApiBase; }};")
    (tmp_path / "old.c").write_text("void* OrtGetApiBase(void) { return 0; }")
    (tmp_path / "main.c").write_text("void* OrtGetApiBase(void); int main(void) { return OrtGetApiBase() ? 0 : 3; }")
    link = "-Wl,--version-script=exports,-soname,libonnxruntime.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "old.c", link, "-o", "libonnxruntime.so.1"], cwd=tmp_path, check=True)
    subprocess.run(
        ["cc", "main.c", "libonnxruntime.so.1", f"-Wl,-rpath,{tmp_path}", "-o", "main"], cwd=tmp_path, check=True
    )
    program = tmp_path / "main"
    assert subprocess.run([program], check=False).returncode == 3
    by_path = subprocess.run(
        [program], env={"LD_LIBRARY_PATH": build_dir / "onnxruntime"}, capture_output=True, check=False
    )
    assert (by_path.returncode, by_path.stderr) == (0, b"")

    # LD_LIBRARY_PATH does not win over the older kind of path, which sherpa-onnx has.
    (tmp_path / "libonnxruntime.so").symlink_to("libonnxruntime.so.1")
    older = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    subprocess.run(["cc", "main.c", "libonnxruntime.so.1", older, "-o", "main"], cwd=tmp_path, check=True)
    shutil.copytree(build_dir / "python/weftnn", tmp_path / "my packages/weftnn", symlinks=True)
    for packages in (build_dir / "python", tmp_path / "my packages"):
        environment = os.environ | {"PYTHONPATH": str(packages), "TMPDIR": str(tmp_path)}
        subprocess.run([sys.executable, "-m", "weftnn.launch", program], env=environment, check=True)


def declarations(header):
    """Each slot's name, its number of parameters, and whether it gives a status."""
    text = subprocess.check_output(["cc", "-E", "-P", "-xc", header], text=True)
    table = re.search(r"struct OrtApi \{(.*?)\n\};", text, re.DOTALL)[1]
    for result, name, parameters in re.findall(
        r"([^;(]*)\(\s*\*\s*(\w+)\)\s*\(([^;]*)", re.sub(r"__attribute__\(\(.*?\)\)+", "", table)
    ):
        plain = re.sub(r"\([^()]*\)", "", parameters).partition(")")[0].strip()
        yield name, 0 if plain in ("", "void") else plain.count(",") + 1, "OrtStatus" in result


@pytest.mark.skipif(not HEADER, reason="needs ONNX Runtime's header, which make test-clients fetches")
def test_the_table_is_the_headers(build_dir, source_dir):
    real = list(declarations(HEADER))
    slots = re.findall(r"\b(STATUS|OTHER)\((\w+)\)", (source_dir / "src/capi/onnxruntime/slots.inc").read_text())
    assert len(real) > 380
    assert [(name, kind == "STATUS") for kind, name in slots[: len(real)]] == [
        (row[0], row[2]) for row in real[: len(slots)]
    ]
    arities = {name: arity for name, arity, _ in real}
    for line in subprocess.check_output([build_dir / "tests/capi/onnxruntime_test", "--list"], text=True).splitlines():
        name, arity, gives_status = line.split()
        assert arities.get(name, int(arity)) == int(arity), name
        assert ("STATUS" if gives_status == "1" or name == "CreateStatus" else "OTHER", name) in slots
