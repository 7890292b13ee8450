"""Listing backends and providers is quiet and truthful, and leaves the process as it was."""

import subprocess
import sys

import pytest
from cli_support import output_of, refusal_of
from onnx_support import model_of, save
from stand_in import StandIn

LISTING = """
import ctypes, os, re, sys, weftnn

def state():
    libc, permitted = ctypes.CDLL(None), ctypes.c_uint64()
    variables = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    if os.uname().machine == "x86_64":
        libc.syscall(158, 0x1022, ctypes.byref(permitted))  # Whether AMX's registers were asked for.
    return (
        list(iter(iter(variables).__next__, None)),
        set(re.findall(r"/\\S+\\.so\\S*", open("/proc/self/maps").read())),
        re.findall(r"(?:Threads|SigCgt|SigIgn|SigBlk):.*", open("/proc/self/status").read()),
        os.listdir("/proc/self/fd"),
        permitted.value,
    )

before = state()
print(weftnn.get_device(), *(name.removesuffix("ExecutionProvider") for name in weftnn.get_available_providers()))
assert state() == before
"""


def listed():
    result = subprocess.run([sys.executable, "-c", LISTING], capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def backends():
    return dict(line.split(maxsplit=1) for line in output_of("backends").splitlines())


def make_library(path, source):
    headers = ["-include", "stdio.h", "-include", "stdlib.h"]
    subprocess.run(["cc", "-shared", "-fPIC", *headers, "-xc", "-", "-o", path], input=source, text=True, check=True)


@pytest.fixture
def stand_in(build_dir, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("WEFT_CUDA_LIBRARY", "absent.so")
    return StandIn(build_dir, tmp_path, monkeypatch)


def test_what_works_is_listed_with_telemetry_off_and_no_cache(stand_in, tmp_path):
    assert listed() == "CPU NvTensorRTRTX Tensorrt CANN CoreML CPU\n"
    assert backends()["tensorrt"].startswith("available: gpu 0")
    assert {call for call in stand_in.take_calls() if "telemetry" in call} == {"telemetry off variable=1"}
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(("ending", "reason"), [("", "has no cu"), ("abort();", "it crashes as it starts")])
def test_a_driver_that_prints_or_crashes_is_unavailable(stand_in, tmp_path, monkeypatch, ending, reason):
    body = f'puts("True"); fflush(stdout); perror("driver"); setenv("DRIVER", "1", 1); {ending}'
    make_library(tmp_path / "driver.so", f"__attribute__((constructor)) void start(void) {{ {body} }}")
    monkeypatch.setenv("WEFT_CUDA_LIBRARY", str(tmp_path / "driver.so"))
    assert listed() == "CPU NvTensorRTRTX Tensorrt CANN CoreML CPU\n"
    lines = backends()
    assert lines["cuda"].startswith("unavailable: ")
    assert reason in lines["cuda"]
    assert lines["cann"].startswith("available: ")


ONLY_A_CPU = """
int vkCreateInstance(void* info, void* allocator, void** instance) { return 0; }
int vkEnumeratePhysicalDeviceGroups(void* instance, int* count, void* groups) { *count = 1; return 0; }
void vkGetPhysicalDeviceProperties(void* device, int* properties) { properties[4] = 4; }
void vkDestroyInstance(void* instance, void* allocator) {}
"""


def test_vulkan_without_a_gpu_is_refused_quietly(tmp_path, monkeypatch):
    make_library(tmp_path / "libvulkan.so.1", ONLY_A_CPU)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert backends()["litert"] == "available: cpu"
    model = save(tmp_path / "model.onnx", model_of("(float[2] x) => (float[2] y) { y = Neg(x) }"))
    assert "Vulkan, which LiteRT needs for a GPU, has none" in refusal_of(
        "bench", model, "--backend=litert", "--device=gpu"
    )


def test_a_frozen_program_is_not_started_again(stand_in):
    script = "import sys, weftnn; sys.frozen, sys.executable = True, '/absent/python'; print(weftnn.get_device())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "CPU\n"
