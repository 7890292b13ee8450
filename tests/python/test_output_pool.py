"""Fresh outputs reuse the memory of dead ones, and never that of live ones."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name
from onnx_support import model_of

import weftnn

MEGABYTE = 1 << 20


def load(text, **options):
    return weftnn.load(model_of(text).SerializeToString(), threads=1, **options)


def filler(**options):
    """Its output has any size, and its inputs are tiny."""
    model = load("(uint8[1] x, int64[1] size) => (uint8[n] y) { y = Expand(x, size) }", **options)
    return lambda value, size: model.run({"x": np.uint8([value]), "size": np.int64([size])})["y"]


def resident_megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def test_a_growing_cache_takes_turns_in_few_blocks():
    model = load("(float[n,256] past, float[1,256] x) => (float[m,256] present) { present = Concat<axis=0>(past, x) }")
    cache, blocks = np.zeros((1000, 256), np.float32), set()
    for step in range(200):
        cache = model.run({"past": cache, "x": np.full((1, 256), step, np.float32)})["present"]
        blocks.add(cache.ctypes.data)
    np.testing.assert_array_equal(cache[1000:, 255], np.arange(200))
    assert get_handler_name(cache) == "weft"
    assert len(blocks) <= 4  # Two that fit exactly, and then two with a margin.


def test_a_dead_outputs_memory_is_kept_until_the_model_goes():
    fill = filler()
    fill(1, 1)
    before = resident_megabytes()
    fill(1, 64 * MEGABYTE)
    assert resident_megabytes() > before + 48
    del fill
    gc.collect()
    assert resident_megabytes() < before + 16


def test_no_more_than_two_runs_are_kept():
    fill = filler()
    fill(1, 1)
    before = resident_megabytes()
    outputs = [fill(1, 16 * MEGABYTE) for _ in range(8)]
    del outputs
    assert resident_megabytes() < before + 40


def test_a_large_block_goes_after_some_small_runs():
    fill = filler()
    fill(1, 1)
    before = resident_megabytes()
    fill(1, 64 * MEGABYTE)
    for _ in range(10):
        fill(1, 1)
    assert resident_megabytes() < before + 16


def test_a_view_keeps_its_memory_even_after_the_model():
    fill = filler()
    view = fill(7, MEGABYTE)[10:]
    others = [fill(value, MEGABYTE) for value in range(3)]
    del fill
    gc.collect()
    assert [(array.min(), array.max()) for array in (view, *others)] == [(7, 7), (0, 0), (1, 1), (2, 2)]


def test_an_output_is_an_ordinary_array():
    output = filler()(5, MEGABYTE)
    assert output.flags.owndata
    assert get_handler_name() == get_handler_name(output.copy()) == "default_allocator"
    output.resize(3 * MEGABYTE, refcheck=False)
    assert (output[:MEGABYTE] == 5).all()
    assert not output[MEGABYTE:].any()
    output.resize(2, refcheck=False)
    assert output.tolist() == [5, 5]


def test_kept_outputs_do_not_count_against_the_models_limit():
    fill = filler(limits={"tensor_bytes": 4 * MEGABYTE})
    outputs = [fill(value, MEGABYTE) for value in range(16)]
    assert [output[-1] for output in outputs] == list(range(16))


def test_an_output_without_room_is_a_memory_error():
    fill = filler(limits={"tensor_bytes": 2**50})
    with pytest.raises(MemoryError):
        fill(1, 2**40)
    assert get_handler_name() == "default_allocator"
    assert (fill(3, MEGABYTE) == 3).all()


def test_threads_never_share_a_block():
    fill = filler()

    def work(value):
        previous = fill(value, 50_000)
        for size in range(50_000, 400_000, 1000):
            latest = fill(value, size)
            assert (previous == value).all()
            previous = latest

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8)))
