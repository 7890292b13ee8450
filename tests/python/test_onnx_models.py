"""Published models, unmodified."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_support import SHARED, assert_agree, in_float64, load, on_each_backend, oracle
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

import weftnn

needs_samples = pytest.mark.skipif(not SHARED.is_dir(), reason=f"the published samples are not in {SHARED}")


@pytest.fixture(scope="module")
def minilm():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def sentences(batch, length):
    """Random tokens, with padding after a random length."""
    random = np.random.default_rng([batch, length])
    return {
        "input_ids": random.integers(0, 30522, (batch, length)),
        "attention_mask": (np.arange(length) <= random.integers(0, length, (batch, 1))).astype(np.int64),
        "token_type_ids": random.integers(0, 2, (batch, length)),
    }


@pytest.mark.parametrize(
    ("backend", "sizes"),
    [
        ("reference", [(1, 1), (2, 3)]),
        ("cpu", [(1, 1), (1, 512), (2, 2), (3, 129), (4, 1), (5, 33), (6, 12), (7, 64), (8, 511), (1, 384), (8, 8)]),
    ],
    ids=["reference", "cpu"],
)
def test_minilm_at_changing_sizes(minilm, backend, sizes):
    model, expected = weftnn.load(minilm, backend=backend), oracle(minilm)
    derived = set()
    for size in sizes:
        assert_agree(model.run(sentences(*size)), expected(sentences(*size)), atol=1e-4)
        derived.add(model._statistics()["derived_constants"])
    assert model._statistics()["traces"] == 1
    assert len(derived) == 1, "weights were packed again after the first run"
    assert backend == "reference" or derived.pop() > 0


def test_minilm_refuses_more_tokens_than_it_has_positions(minilm):
    with pytest.raises(weftnn.Error, match=r'Add "/embeddings/Add_1": .*\[1,512,384\].*\[1,513,384\]'):
        weftnn.load(minilm, backend="reference").run(sentences(1, 513))


def samples(folder, **tolerances):
    """Each tolerance, absolute and relative, is the one that the folder's README states."""
    return [pytest.param(SHARED / folder / name, *tolerance, id=name) for name, tolerance in tolerances.items()]


@needs_samples
@on_each_backend
@pytest.mark.parametrize(
    ("folder", "atol", "rtol"),
    samples(
        "models",
        basic_pitch=(1e-3, 1e-3),
        gtcrn=(1e-4, 1e-4),
        mnist=(1e-4, 1e-4),
        ppocr_v3_det=(1e-3, 1e-3),
        silero_vad=(1e-4, 1e-4),
        swift_f0=(1e-4, 1e-4),
        yunet=(1e-4, 1e-4),
    )
    + samples(
        "conformance/reports",
        avgpool_ceil_divisor=(1e-5, 0),
        empty_batch=(0, 0),
        int8_matmul_saturation=(0, 0),
        layernorm_fp16_range=(2e-3, 2e-3),
        pad_then_pool=(1e-5, 0),
        quantize_ties=(0, 0),
        resize_fractional_scale=(1e-5, 0),
        slice_negative_step=(0, 0),
    ),
)
def test_published_samples(backend, folder, atol, rtol):
    with np.load(folder / "inputs.npz") as inputs, np.load(folder / "expected.npz") as expected:
        outputs = weftnn.load(folder / "model.onnx", backend=backend).run(dict(inputs))
        assert_agree(outputs, {name: expected[name] for name in outputs}, atol=atol, rtol=rtol)


def resized(array, shape):
    """Repeats or cuts a sample, so that it stays like real data."""
    return array[np.ix_(*(np.arange(new) % old for new, old in zip(shape, array.shape, strict=True)))]


@needs_samples
@pytest.mark.parametrize(
    ("name", "tolerance", "shapes"),
    [
        ("basic_pitch", 1e-3, [(2, 43844, 1), (3, 43844, 1)]),
        ("ppocr_v3_det", 1e-3, [(1, 3, 32, 32), (1, 3, 96, 224), (1, 3, 160, 64)]),
        ("swift_f0", 1e-4, [(1, 256), (1, 3001), (1, 20000)]),
        ("yunet", 1e-4, [(1, 3, 32, 64), (2, 3, 160, 96), (3, 3, 64, 64)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_published_models_at_other_sizes(name, tolerance, shapes):
    folder = SHARED / "models" / name
    model, expected = weftnn.load(folder / "model.onnx"), oracle(folder / "model.onnx")
    with np.load(folder / "inputs.npz") as sample:
        for shape in shapes:
            inputs = {port: resized(array, shape) for port, array in sample.items()}
            assert_agree(model.run(inputs), expected(inputs), atol=tolerance, rtol=tolerance)
    assert model._statistics()["traces"] == 1


@needs_samples
@on_each_backend
def test_silero_streams_at_both_rates(backend):
    """The state goes back and forth between two arrays, so no run allocates or copies one."""
    folder = SHARED / "models/silero_vad"
    model, expected = weftnn.load(folder / "model.onnx", backend=backend), oracle(folder / "model.onnx")
    with np.load(folder / "inputs.npz") as sample:
        sound = sample["input"]
    for rate, batch, length in [(16000, 1, 576), (8000, 3, 288), (16000, 4, 576)]:
        state, spare = np.zeros((2, 2, batch, 128), np.float32)
        wanted = {"stateN": state.copy()}
        for step in range(4):
            inputs = {"input": resized(np.roll(sound, 50 * step), (batch, length)), "sr": np.array(rate)}
            out = {"output": np.empty((batch, 1), np.float32), "stateN": spare}
            wanted = expected(inputs | {"state": wanted["stateN"]})
            assert_agree(model.run(inputs | {"state": state}, out=out), wanted, atol=1e-4, rtol=1e-4)
            state, spare = spare, state
    assert model._statistics()["traces"] <= 3


@needs_samples
@on_each_backend
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_a_detector_as_onnx_runtime_quantises_it(tmp_path, backend, form):
    folder, path = SHARED / "models/yunet", tmp_path / "model.onnx"
    with np.load(folder / "inputs.npz") as sample:
        inputs = dict(sample)
    samples = iter([inputs])
    quantize_static(
        onnx.version_converter.convert_version(onnx.load(folder / "model.onnx"), 13),
        path,
        SimpleNamespace(get_next=lambda: next(samples, None)),
        form,
        per_channel=True,
        reduce_range=True,  # Or ONNX Runtime's own sums saturate on AVX2.
        activation_type=QuantType.QUInt8,
    )
    runs = (weftnn.load(path, backend=backend).run, oracle(path), oracle(folder / "model.onnx"))
    ours, theirs, exact = (np.concatenate(list(run(inputs).values()), axis=None) for run in runs)
    assert np.linalg.norm(ours - exact) <= 2 * np.linalg.norm(theirs - exact) < 0.2 * np.linalg.norm(exact)


@needs_samples
@on_each_backend
def test_magika_with_onnx_runtimes_first_two_sums(tmp_path, backend):
    """Their rounding is all that keeps weft from the recorded outputs."""
    folder = SHARED / "models/magika"
    inputs, model = dict(np.load(folder / "inputs.npz")), onnx.load(folder / "model.onnx")
    sums = [node for node in model.graph.node if node.op_type == "ReduceSum"][:2]
    model.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in sums)
    theirs = oracle(model)(inputs)
    del model.graph.output[1:]
    for node in sums:
        model.graph.initializer.append(numpy_helper.from_array(theirs[node.output[0]], node.output[0]))
        model.graph.node.remove(node)
    assert_agree(load(tmp_path, model, backend).run(inputs), {"target_label": theirs["target_label"]}, atol=1e-5)


@needs_samples
@on_each_backend
def test_magika(backend):
    folder = SHARED / "models/magika"
    with np.load(folder / "inputs.npz") as inputs, np.load(folder / "expected.npz") as expected:
        actual = weftnn.load(folder / "model.onnx", backend=backend).run(dict(inputs))["target_label"]
        (exact,) = ReferenceEvaluator(in_float64(onnx.load(folder / "model.onnx"))).run(None, dict(inputs))
        np.testing.assert_allclose(actual, exact, atol=1e-4, rtol=1e-4)
        if not np.allclose(actual, expected["target_label"], atol=1e-4, rtol=1e-4):
            pytest.xfail("the recorded outputs are ONNX Runtime's, which lie 1.5e-4 from the float64 result")
