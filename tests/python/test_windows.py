"""The Windows build, under Wine. `make test-windows` makes it, and names its folder in WEFT_WINDOWS_BUILD."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_support import model_of, save, with_custom_operator
from test_onnxruntime_library import STATE
from tflite_support import with_signatures

pytestmark = pytest.mark.skipif("WEFT_WINDOWS_BUILD" not in os.environ, reason="`make test-windows` runs these")

BUILD = Path(os.environ.get("WEFT_WINDOWS_BUILD", ""))
MODELS = Path(os.environ.get("WEFT_SHARED", Path(__file__).parents[3] / "shared"), "models")
PUBLISHED = sorted(path.parent.name for path in MODELS.glob("*/model.onnx"))
NEGATION = "(float[2] x) => (float[2] y) { y = Neg(x) }"


def wine(program, *arguments, status=0, **options):
    command = ["wine", BUILD / program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def exports_of(library):
    table = subprocess.check_output(["objdump", "--private-headers", BUILD / library], text=True)
    return re.findall(r"\] (\S+)$", table.split("[Ordinal/Name Pointer] Table\n")[1].split("\n\n")[0], re.MULTILINE)


@pytest.mark.parametrize("program", ["rustnn_test", "rustnn_wrapper_test", "weft_test"])
def test_a_program_in_c_passes(tmp_path, program):
    save(tmp_path / "custom", with_custom_operator())
    save(tmp_path / "lite", with_signatures())
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", wine(f"bin/{program}.exe", cwd=tmp_path).stdout)


def test_a_program_for_onnxruntime_passes(tmp_path):
    save(tmp_path / "state.onnx", STATE)
    result = wine("bin/onnxruntime_test.exe", BUILD / "onnxruntime/onnxruntime.dll", cwd=tmp_path)
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", result.stdout)


def test_a_program_in_cpp_catches_the_errors_of_the_dll():
    assert wine("bin/use_weft.exe").stdout == "2 -4\n"


def test_each_dll_exports_only_its_api():
    assert exports_of("onnxruntime/onnxruntime.dll")[:2] == [
        "OrtGetApiBase",
        "OrtSessionOptionsAppendExecutionProvider_CPU",
    ]
    assert len(exports_of("onnxruntime/onnxruntime.dll")) == 3
    assert [name.split("_")[0] for name in exports_of("bin/rustnn.dll")] == ["rustnn"] * 172
    assert [
        name for name in exports_of("bin/weft.dll") if not re.match(r"weft_|_Z(T[ISV])?NK?4weft(?!3cpu)", name)
    ] == []


@pytest.mark.parametrize("instruction_set", ["", "sse4", "portable"])
@pytest.mark.parametrize("name", PUBLISHED or [pytest.param("", marks=pytest.mark.skip(f"{MODELS} is absent"))])
def test_a_published_model_gives_the_bits_that_it_does_on_linux(tmp_path, name, instruction_set):
    folder = MODELS / name
    arguments = ["run", folder / "model.onnx", "--inputs", folder / "inputs.npz"]
    arguments += ["--backend-option", f"instruction_set={instruction_set}", "-o"]
    wine("bin/weft.exe", *arguments, tmp_path / "windows.npz")
    subprocess.run([os.environ["WEFT"], *arguments, tmp_path / "linux.npz"], check=True)
    windows, linux = np.load(tmp_path / "windows.npz"), np.load(tmp_path / "linux.npz")
    assert windows.files == linux.files
    for output in linux.files:
        np.testing.assert_array_equal(windows[output], linux[output], strict=True)


@pytest.mark.parametrize("folder_name", ["Mes modèles 模型", "/".join(["d" * 100] * 3)], ids=["letters", "long"])
@pytest.mark.parametrize("extension", [".onnx", ".webnn", ".tflite", ".tosa"])
def test_any_path_works(tmp_path, folder_name, extension):
    (folder := tmp_path / folder_name).mkdir(parents=True)
    source, copy = save(folder / "négation.onnx", model_of(NEGATION)), folder / f"复制{extension}"
    np.savez(folder / "entrée.npz", x=np.float32([1, -2]))
    wine("bin/weft.exe", "convert", source, copy)
    wine("bin/weft.exe", "run", copy, "--inputs", folder / "entrée.npz", "-o", folder / "输出.npz")
    assert np.load(folder / "输出.npz")["y"].tolist() == [-1, 2]
    assert f"复制{extension}: nothing is invalid" in wine("bin/weft.exe", "check", copy).stdout
    assert "缺.onnx: cannot open: No such file" in wine("bin/weft.exe", "run", folder / "缺.onnx", status=1).stderr


def test_backends_are_looked_for_under_their_names_on_windows():
    listing = wine("bin/weft.exe", "backends").stdout
    assert "nvcuda.dll" in listing
    assert "onnxruntime.dll" in listing
    assert "libLiteRt.dll" in listing
