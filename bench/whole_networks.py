"""Times whole networks on weft, ONNX Runtime, OpenVINO and LiteRT, and measures their memory."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.agreement import DisagreementError
from bench.engines import ENGINES, WEFT, Engine, write_tflite
from bench.footprint import Footprint, measure_footprint
from bench.job import Job
from bench.networks import NETWORKS, cached_network
from bench.peak import measure_peak
from bench.race import Race, Result
from bench.report import duration, option_parser, print_conditions, print_table, thread_count
from weftnn import Error

BURST_SECONDS = 0.05
NAMES = [engine.name for engine in ENGINES]


@dataclass(frozen=True)
class Measurement:
    network: str
    operations: int
    result: Result
    footprints: dict[Engine, Footprint]


def print_times(measurements: Sequence[Measurement], threads: int, peak_flops: float) -> None:
    def row(measured: Measurement) -> list[str]:
        result, entries = measured.result, [(engine, threads) for engine in ENGINES]
        shares = [f"{measured.operations / result.median(entry) / peak_flops:.0%}" for entry in entries]
        return [
            measured.network,
            f"{result.weft_speed(threads):.2f}",
            *(f"{duration(result.median(entry))} ({duration(min(result.seconds[entry]))})" for entry in entries),
            " / ".join(shares) if measured.operations else "",
            f"{result.errors[WEFT, threads]:.0e}",
        ]

    header = ["Network", "Speed", *NAMES, "Share of peak", "weft's error"]
    print_table(f"{thread_count(threads)}: median (and least) time", header, map(row, measurements))


def print_speed_ups(measurements: Sequence[Measurement], fewest: int, threads: int) -> None:
    rows = [
        [measured.network, *(f"{measured.result.speed((e, threads), baseline=(e, fewest)):.2f}" for e in ENGINES)]
        for measured in measurements
    ]
    print_table(f"Speed-up from {fewest} to {threads} threads", ["Network", *NAMES], rows)


def print_footprints(measurements: Sequence[Measurement], threads: int) -> None:
    memory, times = [], []
    for measured in measurements:
        footprints = [measured.footprints[engine] for engine in ENGINES]
        memory.append(
            [measured.network, *(f"{f.peak_bytes / 1e6:.0f} ({f.growth_bytes / 1e6:.0f})" for f in footprints)]
        )
        times.append([measured.network, *(duration(f.first_result_seconds) for f in footprints)])
    header, setting = ["Network", *NAMES], thread_count(threads)
    print_table(f"Peak resident MB of a fresh process (and its growth since before loading), {setting}", header, memory)
    print_table(f"Time from the file to the first result, once, {setting}", header, times)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=list(NETWORKS), help="default: all")
    parser.add_argument("--no-memory", action="store_true", help="skip the fresh processes that measure memory")
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="FOLDER", help="default: build")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="for the ONNX files; default: networks in --build")
    parser.add_argument("--record", type=Path, metavar="FILE", help="add the outcomes to it, for bench.summary")
    options = parser.parse_args()
    fewest, *more = thread_counts = sorted(set(options.threads))

    print_conditions(ENGINES, options.rounds)
    measurements, failures, peaks = [], [], dict.fromkeys(thread_counts, 0.0)
    for name in options.models:
        model, operations = cached_network(name, options.cache or options.build / "networks")
        print(f"Measuring {name}", file=sys.stderr)
        peaks = {threads: max(best, measure_peak(options.build, threads)) for threads, best in peaks.items()}
        job = Job.load(model)
        write_tflite(job, options.build / "bin/weft")
        try:
            result = Race(job, ENGINES, thread_counts).measure(options.rounds, BURST_SECONDS)
        except (DisagreementError, Error) as error:
            failures.append(f"{name}: {error}")
            continue
        result.record(options.record, "networks", name)
        footprints = {} if options.no_memory else {e: measure_footprint(e, model, fewest) for e in ENGINES}
        measurements.append(Measurement(name, operations, result, footprints))

    rates = (f"{peak / 1e9:.0f} GFLOP/s on {thread_count(threads)}" for threads, peak in peaks.items())
    print(f"- Peak of float32 multiply-adds, times 1.5 where terms can be paired: {', '.join(rates)}")
    print("- Shares of peak follow the engines' order, and count convolutions as if computed directly")
    print("- LiteRT runs each network as `weft convert` writes it")
    print("- Errors are the largest difference from ONNX Runtime, over the output's largest value")
    for threads in thread_counts:
        print_times(measurements, threads, peaks[threads])
    for threads in more:
        print_speed_ups(measurements, fewest, threads)
    if not options.no_memory:
        print_footprints(measurements, fewest)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
