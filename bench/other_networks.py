"""Times what differs from the plain networks: the zoo, published models, narrow types, other sizes, AVX2, ncnn."""

import os
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from bench.agreement import DisagreementError
from bench.engines import ONNX_RUNTIME, OPENVINO, WEFT, Engine, Run, prepare_openvino, prepare_weft
from bench.job import Job, aligned_copies
from bench.ncnn_peer import NCNN
from bench.networks import OTHER_SIZES, cached_network, narrowing
from bench.race import Race, Result
from bench.report import duration, option_parser, print_conditions, print_table, thread_count
from bench.zoo import TASKS, exported

BURST_SECONDS = 0.05
PEERS = [ONNX_RUNTIME, OPENVINO]
PLAIN = ["mobilenet_v2", "resnet_18", "resnet_50", "minilm_l6", "vit_b_16", "gpt2_step"]
NARROWINGS: dict[tuple[str, str], narrowing.Narrowing] = {
    ("minilm_l6", "int8"): narrowing.dynamic_int8,
    ("gpt2_step", "float16"): partial(narrowing.compressed_weights, bits=16),
    ("gpt2_step", "int8"): partial(narrowing.compressed_weights, bits=8),
    ("gpt2_step", "int4"): partial(narrowing.compressed_weights, bits=4),
}
ZOO_INT8 = {
    "mobilenet_v3_large": narrowing.calibrated_int8,
    "efficientnet_b0": narrowing.calibrated_int8,
    "googlenet": narrowing.calibrated_int8,
    "yolov8_nano": narrowing.calibrated_int8,
    "unet": narrowing.calibrated_int8,
    "bilstm": narrowing.dynamic_int8,
}


def prepare_on_float32(job: Job, threads: int) -> Run:
    return prepare_weft(replace(job, model=job.model.with_stem(job.model.stem.removesuffix("_int8"))), threads)


WEFT_ON_FLOAT32 = Engine("weft on float32", WEFT.package, prepare_on_float32)


@dataclass(frozen=True)
class Contest:
    label: str
    job: Callable[[], Job]  # Called only if the contest is run.
    engines: list[Engine]  # weft is the first.


def network(name: str, folder: Path) -> Job:
    return Job.load(cached_network(name, folder)[0])


def judged_by_float32(job: Job) -> Job:
    ONNX_RUNTIME.prepare(job, 1)()
    return replace(job, exact_outputs=job.outputs, is_rough=True)


def with_expected_outputs(name: str, folder: Path) -> Job:
    """For a race without ONNX Runtime."""
    return replace(judged_by_float32(network(name, folder)), is_rough=False)


def published(_: Path) -> Iterator[Contest]:
    def job(folder: Path) -> Job:
        with np.load(folder / "inputs.npz") as inputs, np.load(folder / "expected.npz") as outputs:
            return Job(folder / "model.onnx", aligned_copies(inputs), aligned_copies(outputs), tolerance=1e-3)

    models = Path(os.environ.get("WEFT_SHARED", "../shared"), "models")
    if not models.is_dir():
        print(f"The published models are skipped: there is no {models}", file=sys.stderr)
    for model in sorted(models.glob("*/model.onnx")):
        yield Contest(model.parent.name, partial(job, model.parent), [WEFT, *PEERS])


def narrowed(plain: Job, kind: str, method: narrowing.Narrowing) -> Job:
    path = plain.model.with_stem(f"{plain.model.stem}_{kind}")
    if not path.exists() or path.stat().st_mtime < plain.model.stat().st_mtime:
        method(plain, path.with_suffix(".draft"))
        path.with_suffix(".draft").replace(path)
    return replace(judged_by_float32(plain), model=path)


def zoo_job(name: str, folder: Path) -> Job:
    return replace(Job.load(exported(name, folder / "zoo")), tolerance=1e-3)


def zoo(folder: Path) -> Iterator[Contest]:
    for name in TASKS:
        yield Contest(name, partial(zoo_job, name, folder), [WEFT, *PEERS])


def zoo_int8(folder: Path) -> Iterator[Contest]:
    def job(name: str) -> Job:
        plain = zoo_job(name, folder) if name in TASKS else network(name, folder)
        return narrowed(plain, "int8", ZOO_INT8.get(name, narrowing.calibrated_int8))

    for name in [*ZOO_INT8, "resnet_50"]:
        yield Contest(name, partial(job, name), [WEFT, *PEERS, WEFT_ON_FLOAT32])


def narrow(folder: Path) -> Iterator[Contest]:
    def job(name: str, kind: str) -> Job:
        return narrowed(network(name, folder), kind, NARROWINGS[name, kind])

    for name, kind in NARROWINGS:
        yield Contest(f"{name} {kind}", partial(job, name, kind), [WEFT, *PEERS])


def bf16(folder: Path) -> Iterator[Contest]:
    engines = [
        replace(WEFT, prepare=partial(prepare_weft, precision="bf16")),
        replace(OPENVINO, prepare=partial(prepare_openvino, precision="bf16")),
    ]
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        print("bf16 is skipped: this processor does not multiply it", file=sys.stderr)
        return
    for name in PLAIN:
        yield Contest(name, partial(lambda name: judged_by_float32(network(name, folder)), name), engines)


def ncnn(folder: Path) -> Iterator[Contest]:
    for name in ("mobilenet_v2", "resnet_18", "resnet_50"):
        yield Contest(name, partial(with_expected_outputs, name, folder), [WEFT, NCNN])


def sizes(folder: Path) -> Iterator[Contest]:
    for name in OTHER_SIZES:
        yield Contest(name, partial(network, name, folder), [WEFT, *PEERS])


def avx2(folder: Path) -> Iterator[Contest]:
    """ONNX Runtime cannot be held back. OpenVINO can be only for a whole process."""
    if os.environ.get("ONEDNN_MAX_CPU_ISA") != "AVX2":
        raise SystemExit("Run this group alone, with ONEDNN_MAX_CPU_ISA=AVX2")
    held = replace(WEFT, prepare=partial(prepare_weft, backend_options={"instruction_set": "avx2"}))
    for name in PLAIN:
        yield Contest(name, partial(with_expected_outputs, name, folder), [held, OPENVINO])


GROUPS = {group.__name__: group for group in (zoo, zoo_int8, published, narrow, bf16, ncnn, sizes, avx2)}
USUAL_GROUPS = ["published", "narrow", "bf16", "ncnn", "sizes"]


def able_engines(job: Job, engines: list[Engine]) -> list[Engine]:
    """A peer that cannot run a model, or gets it wrong, is left out of that race, and is named."""
    able = []
    for engine in engines:
        try:
            if engine.name == OPENVINO.name and ONNX_RUNTIME in engines:
                Race(job, [ONNX_RUNTIME, engine], [1]).check()
            able.append(engine)
        except (RuntimeError, DisagreementError) as error:
            print(f"- {engine.name} is left out of {job.model}: {str(error).strip().splitlines()[-1]}")
    return able


def print_group(title: str, results: list[tuple[Contest, Result]], threads: int) -> None:
    engines = results[0][0].engines
    ours = (engines[0], threads)

    def cells(result: Result, engine: Engine) -> str:
        if (engine, threads) not in result.seconds:
            return "not run"
        error = result.errors.get((engine, threads))
        return duration(result.median((engine, threads))) + (f" ({error:.0e})" if error else "")

    rows = [
        [contest.label, f"{result.weft_speed(threads):.2f}", *(cells(result, engine) for engine in engines)]
        for contest, result in results
    ]
    print_table(
        f"{title}, {thread_count(threads)}: time (and error)", ["Network", "Speed", *(e.name for e in engines)], rows
    )
    speeds = [result.weft_speed(threads) for _, result in results]
    over_first = statistics.geometric_mean(result.speed(ours, baseline=(engines[1], threads)) for _, result in results)
    print(f"\nThe geometric mean is {statistics.geometric_mean(speeds):.2f}, and the least {min(speeds):.2f}.", end=" ")
    print(f"Over {engines[1].name} alone, the mean is {over_first:.2f}.")


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=USUAL_GROUPS, help=f"default: {USUAL_GROUPS}")
    parser.add_argument("--match", default="", metavar="REGEX", help="only the networks whose label has a match")
    parser.add_argument("--cache", type=Path, default=Path("build/networks"), metavar="FOLDER", help="for ONNX files")
    parser.add_argument("--record", type=Path, metavar="FILE", help="add the outcomes to it, for bench.summary")
    options = parser.parse_args()

    print_conditions([*PEERS, NCNN] if "ncnn" in options.groups else PEERS, options.rounds)
    for title in options.groups:
        results = []
        for contest in GROUPS[title](options.cache):
            if re.search(options.match, contest.label):
                print(f"Measuring {contest.label}", file=sys.stderr)
                job = contest.job()
                race = Race(job, able_engines(job, contest.engines), options.threads)
                result = race.measure(options.rounds, BURST_SECONDS)
                result.record(options.record, title, contest.label)
                results.append((contest, result))
        for threads in options.threads if results else []:
            print_group(title, results, threads)


if __name__ == "__main__":
    main()
