"""Random operators: their distributions, their seeds, and callers who draw at the same time."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_support import load, model_of, on_each_backend

import weftnn

ZEROS = {"x": np.zeros(10000, np.float32)}


def assert_unrelated(draws):
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.06


@on_each_backend
def test_noise_is_normal_and_new_in_each_run_and_node(tmp_path, backend):
    model = model_of(
        """(float[N] x) => (float[] y, float[] z, float[] seeded) {
        y = RandomNormalLike<mean=3.0, scale=2.0>(x)  z = RandomNormalLike(x)
        seeded = RandomNormal<seed=7.0, shape=[10000]>() }"""
    )
    one, other = load(tmp_path, model, backend), load(tmp_path, model, backend)
    other.prepare(ZEROS)
    first, second, again = one.run(ZEROS), one.run(ZEROS), other.run(ZEROS)
    np.testing.assert_array_equal(again.pop("seeded"), first["seeded"])
    assert_unrelated([draw for run in (first, second, again) for draw in run.values()])
    np.testing.assert_allclose(
        np.quantile(first["y"], [0.0228, 0.1587, 0.5, 0.8413, 0.9772]), [-1, 1, 3, 5, 7], atol=0.35
    )


@on_each_backend
def test_uniform_numbers_stay_below_the_top(tmp_path, backend):
    text = """(float[N] x) => (float[] y, float16[] half) {
        y = RandomUniformLike<low=-1.0, high=3.0>(x)  half = RandomUniform<dtype=10, shape=[50000]>() }"""
    y, half = load(tmp_path, model_of(text), backend).run(ZEROS).values()
    np.testing.assert_allclose(np.quantile(y, [0, 0.25, 0.5, 0.75, 1]), [-1, 0, 1, 2, 3], atol=0.12)
    assert (half.min(), half.max()) == (0, 1 - 2**-11)
    text = "(float[N] x) => (float16[] y) { h = Cast<to=10>(x)  y = RandomUniformLike<low=100.0, high=101.0>(h) }"
    values, counts = np.unique(load(tmp_path, model_of(text), backend).run(ZEROS)["y"], return_counts=True)
    assert values.tolist() == np.arange(100, 101, 1 / 16).tolist()
    np.testing.assert_allclose(counts, 10000 / 16, rtol=0.2)


@on_each_backend
def test_choices_follow_their_chances(tmp_path, backend):
    text = """(float[4, 10000] p, float[2, 4] logits) => (bool[] coins, int64[] classes) {
        coins = Bernoulli<dtype=9>(p)  classes = Multinomial<dtype=7, sample_size=10000>(logits) }"""
    chances = np.float32([[0, 0.2, 0.8, 0], [0.25, 0, 0.25, 0.5]])
    with np.errstate(divide="ignore"):
        inputs = {"p": np.float32([0, 0.1, 0.7, 1])[:, None].repeat(10000, 1), "logits": np.log(chances) + 500}
    coins, classes = load(tmp_path, model_of(text), backend).run(inputs).values()
    assert coins.mean(1).tolist() == [0, pytest.approx(0.1, abs=0.03), pytest.approx(0.7, abs=0.03), 1]
    shares = np.array([np.bincount(row, minlength=4) for row in classes]) / 10000
    np.testing.assert_allclose(shares, chances, atol=0.03)
    assert not shares[chances == 0].any()


@on_each_backend
@pytest.mark.parametrize("seed", ["", "<seed=1.0>"])
@pytest.mark.parametrize("steps", [3, 40])
def test_each_step_and_branch_draws_anew(tmp_path, backend, seed, steps):
    text = f"""(float[N] x) => (float[] looped, float[] scanned, float[] chosen) {{
        looped = Loop(n, "") <body = a (int64 i, bool c) => (bool d, float[] r) {{
            d = Identity(c)  r = RandomUniformLike{seed}(x) }}>
        scanned = Scan(looped) <num_scan_inputs = 1, body = b (float[] row) => (float[] s) {{
            s = RandomUniformLike(row) }}>
        least = ReduceMin<keepdims=0>(scanned)  low = Less(least, one)
        chosen = If(low) <then_branch = t () => (float[] u) {{ u = RandomUniformLike(scanned) }},
                          else_branch = e () => (float[] v) {{ v = Identity(scanned) }}> }}"""
    model = model_of(text, n=steps, one=1.0)
    one, other = load(tmp_path, model, backend), load(tmp_path, model, backend)
    runs = [one.run(ZEROS), one.run(ZEROS)]
    assert_unrelated([row for run in runs for rows in run.values() for row in rows[:3]])
    assert np.array_equal(other.run(ZEROS)["looped"], runs[0]["looped"]) == bool(seed)


def test_callers_do_not_take_turns_and_never_share_a_draw():
    text = """(int64 n) => (float[] y) { start = RandomUniform<seed=1.0, shape=[4]>()
        y = Loop(n, "", start) <body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
            d = Identity(c)  new = Abs(old) }> }"""
    model = weftnn.load(model_of(text).SerializeToString(), threads=1, limits={"loop_steps": 2**63})
    draws = {model.run({"n": np.array(1)})["y"].tobytes()}
    cancel = threading.Event()
    with ThreadPoolExecutor(3) as pool:
        endless = pool.submit(model.run, {"n": np.array(2**62)}, cancel=cancel)
        try:
            draws |= {run["y"].tobytes() for run in pool.map(model.run, [{"n": np.array(1000)}] * 200, timeout=60)}
        finally:
            cancel.set()
    assert endless.exception().kind == "cancelled"
    assert len(draws) == 201


def test_other_formats_refuse_them(tmp_path):
    model = model_of("(float[2] x) => (float[2] y) { y = Bernoulli(x) }").SerializeToString()
    with pytest.raises(weftnn.Error, match="the model draws random numbers"):
        weftnn.convert(model, tmp_path / "net.tosa")
