"""Times weft's onnxruntime and litert backends beside the same runtimes called directly."""

from functools import partial
from pathlib import Path

from bench.engines import LITERT, ONNX_RUNTIME, Engine, prepare_weft, write_tflite
from bench.job import Job
from bench.networks import NETWORKS, cached_network
from bench.race import Race
from bench.report import duration, option_parser, print_conditions, print_table, thread_count

BURST_SECONDS = 0.1
THROUGH_WEFT = {
    direct: Engine(f"weft on {direct.name}", "weftnn", partial(prepare_weft, backend=backend))
    for direct, backend in ((ONNX_RUNTIME, "onnxruntime"), (LITERT, "litert"))
}


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=["resnet_50", "minilm_l6"])
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="FOLDER", help="default: build")
    options = parser.parse_args()

    print_conditions(list(THROUGH_WEFT), options.rounds)
    print("- ONNX Runtime is given the original file, and LiteRT what `weft convert` makes of it")
    print("- Errors are the largest difference from ONNX Runtime, over the output's largest value")
    rows: dict[int, list[list[str]]] = {threads: [] for threads in options.threads}
    for name in options.models:
        job = Job.load(cached_network(name, options.build / "networks")[0])
        write_tflite(job, options.build / "bin/weft")
        race = Race(job, [*THROUGH_WEFT, *THROUGH_WEFT.values()], list(rows))
        result = race.measure(options.rounds, BURST_SECONDS)
        for threads, table in rows.items():
            for direct, through in THROUGH_WEFT.items():
                theirs, ours = (direct, threads), (through, threads)
                times = [duration(result.median(entry)) for entry in (ours, theirs)]
                speed = f"{result.speed(ours, baseline=theirs):.3f}"
                table.append([f"{name} on {direct.name}", speed, *times, f"{result.errors[ours]:.0e}"])
    for threads, table in rows.items():
        print_table(thread_count(threads), ["Network", "Speed", "Through weft", "Directly", "weft's error"], table)


if __name__ == "__main__":
    main()
