"""That the benchmarks run and refuse wrong results. Nothing here depends on a time."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from language_support import summing_model
from onnx_support import save

from bench.agreement import DisagreementError, checked_error
from bench.engines import ONNX_RUNTIME, WEFT, Engine
from bench.job import Job
from bench.language import decoders
from bench.language import race as language
from bench.language.decoders import Network
from bench.language.perplexity import perplexity
from bench.networks import NETWORKS, cached_network
from bench.operators import FAMILIES
from bench.operators.case import Case, normal
from bench.race import Race, Result

CASES = [case for cases in FAMILIES.values() for case in cases]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_operators_agree_with_onnx_runtime(tmp_path, case):
    Race(case.write(tmp_path / "case.onnx"), [WEFT, ONNX_RUNTIME], [1, 2]).check()


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_agree_with_onnx_runtime(build_dir, name):
    model, _ = cached_network(name, build_dir / "networks")
    Race(Job.load(model), [WEFT, ONNX_RUNTIME], [2]).check()


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.float32([1.001]), np.float32([1])),
        (np.float32([np.nan]), np.float32([1])),
        (np.int32([1_000_001]), np.int32([1_000_000])),
        (np.array([True]), np.array([False])),
    ],
)
def test_a_difference_is_refused(actual, expected):
    with pytest.raises(DisagreementError, match="y is off by"):
        checked_error("y", actual, expected)


def test_an_engine_that_writes_nothing_is_not_timed(tmp_path):
    idle = Engine("idle", "sys", lambda job, threads: lambda: None)
    job = Case("IsNaN", normal(4)).write(tmp_path / "case.onnx")
    with pytest.raises(DisagreementError, match="from idle"):
        Race(job, [idle, ONNX_RUNTIME], [1]).measure(rounds=1, burst=1e-4)


def test_an_exact_result_overrules_onnx_runtime(tmp_path):
    job = Case("Neg", normal(4), exact=np.abs).write(tmp_path / "case.onnx")
    with pytest.raises(DisagreementError, match="from weft"):
        Race(job, [ONNX_RUNTIME, WEFT], [1]).check()


def test_speed_is_the_median_ratio_to_the_faster_peer():
    slow = Engine("slow", "sys", WEFT.prepare)
    result = Result({(WEFT, 1): [1, 2, 10], (slow, 1): [9, 9, 9], (ONNX_RUNTIME, 1): [3, 4, 5]}, errors={})
    assert result.weft_speed(1) == 2


def run_module(*arguments):
    command = [sys.executable, "-m", *arguments, "--rounds=1", "--threads", "1", "2"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_benchmark_of_networks_prints_its_tables(build_dir):
    report = run_module("bench.whole_networks", "--models=two_nodes", f"--build={build_dir}")
    assert re.search(r"Peak.*: [1-9]\d* GFLOP/s on 1 thread, [1-9]\d* GFLOP/s on 2 threads", report)
    assert report.count("| two_nodes ") == report.count("###") == 5


def test_the_benchmark_of_narrow_types_prints_its_tables(build_dir):
    report = run_module("bench.other_networks", "--groups=narrow", "--match=minilm", f"--cache={build_dir}/networks")
    assert report.count("| minilm_l6 int8 ") == 2


def test_the_benchmark_of_vendors_prints_its_tables(build_dir):
    report = run_module("bench.vendor_backends", "--models=two_nodes", f"--build={build_dir}")
    assert report.count("| two_nodes on ONNX Runtime ") == report.count("| two_nodes on LiteRT ") == 2


def test_the_benchmark_of_operators_prints_its_tables(tmp_path):
    report = run_module("bench.single_operators", "--match=Floor", f"--keep={tmp_path}")
    assert Job.load(tmp_path / "Floor_1_64_56_56.onnx").inputs["operand_0"].shape == (1, 64, 56, 56)
    assert "| Floor [1,64,56,56] |" in report
    assert "| unary " in report


def test_records_make_one_table_and_a_chart(tmp_path):
    records, chart = tmp_path / "bench.jsonl", tmp_path / "speed.svg"
    for network, ours in (("a < b", 1.0), ("slow", 4.0)):
        seconds = {
            (engine, threads): [time] for threads in (1, 2) for engine, time in ((WEFT, ours), (ONNX_RUNTIME, 2.0))
        }
        Result(seconds, {}).record(records, "sizes", network)
    table = subprocess.check_output([sys.executable, "-m", "bench.summary", records, chart], text=True)
    assert re.search(r"\| slow +\| +0.50 \| +0.50 \| +4000.0 ms \| +2000.0 ms \|", table)
    assert {"a < b", "2.00", "slow", "0.50"} <= {element.text for element in ElementTree.parse(chart).iter()}


@pytest.fixture
def summing_network(tmp_path):
    return Network(save(tmp_path / "model.onnx", summing_model(31)), capacity=600, head_size=1)


def test_decoders_agree_after_their_caches_are_copied_and_cut(summing_network):
    engines = [decoders.WEFT, decoders.WEFT_BY_HAND, decoders.ONNX_RUNTIME]
    race = language.Race(summing_network, [index % 31 for index in range(600)], engines, [1, 2])
    for result in (race.prompt(20, rounds=2), race.generation(600, rounds=2), race.generation(30, rounds=2)):
        assert [len(seconds) for seconds in result.seconds.values()] == [2] * 6
        assert list(result.errors.values()) == [0] * 6


def test_a_decoder_that_loses_its_cache_is_not_timed(summing_network):
    def forgetful(network, threads):
        decoder = decoders.weft_by_hand(network, threads)
        decoder._growing = []
        return decoder

    engines = [decoders.Engine("forgetful", "sys", forgetful), decoders.ONNX_RUNTIME]
    with pytest.raises(DisagreementError, match=r"forgetful .* of its probability elsewhere"):
        language.Race(summing_network, range(30), engines, [1]).generation(30, rounds=1)


@pytest.mark.parametrize("is_exact", [False, True])
def test_perplexity_counts_each_token_once(summing_network, is_exact):
    tokens = np.random.default_rng(0).integers(0, 31, 701)
    likeliest = np.concatenate([tokens[:600].cumsum(), tokens[600:700].cumsum()]) % 31
    odds = np.exp(-np.abs(likeliest[:, None] - np.arange(31)))
    expected = np.exp(-np.log(odds[np.arange(700), tokens[1:]] / odds.sum(axis=1)).mean())
    assert perplexity(summing_network, tokens.tolist(), is_exact=is_exact) == pytest.approx(expected, rel=1e-4)
