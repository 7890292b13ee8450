"""Times each family of operators on weft and ONNX Runtime, as models of one node."""

import re
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.agreement import DisagreementError
from bench.engines import ONNX_RUNTIME, WEFT
from bench.operators import FAMILIES
from bench.operators.case import Case
from bench.race import Race, Result
from bench.report import duration, option_parser, print_conditions, print_table, thread_count
from weftnn import Error

ENGINES = [WEFT, ONNX_RUNTIME]
BURST_SECONDS = 0.005

Results = dict[str, Result]  # By the case's label.


def measure(case: Case, thread_counts: Sequence[int], rounds: int, keep: Path | None) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        name = re.sub(r"[^\w-]+", "_", case.label).strip("_")
        job = case.write(Path(keep or scratch, f"{name}.onnx"))
        if keep:
            job.save_arrays()
        return Race(job, ENGINES, thread_counts).measure(rounds, BURST_SECONDS)


def print_family(family: str, results: Results, thread_counts: Sequence[int]) -> None:
    header, rows = ["Operator"], [[label] for label in results]
    for threads in thread_counts:
        header += [f"Speed, {thread_count(threads)}", *(engine.name for engine in ENGINES)]
        for row, result in zip(rows, results.values(), strict=True):
            row += [f"{result.weft_speed(threads):.2f}", *(duration(result.median((e, threads))) for e in ENGINES)]
    print_table(family, header, rows)


def print_summary(families: dict[str, Results], thread_counts: Sequence[int]) -> None:
    def spread(results: Results, threads: int) -> str:
        speeds = [result.weft_speed(threads) for result in results.values()]
        return f"{statistics.geometric_mean(speeds):.2f} ({min(speeds):.2f})"

    rows = [
        [family, str(len(results)), *(spread(results, threads) for threads in thread_counts)]
        for family, results in families.items()
    ]
    print_table("Speed: geometric mean (and least)", ["Family", "Cases", *map(thread_count, thread_counts)], rows)


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES), help="default: all")
    parser.add_argument("--match", default="", metavar="TEXT", help="only the cases whose label contains this")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each case's ONNX file and inputs here")
    options = parser.parse_args()
    thread_counts = sorted(set(options.threads))
    chosen = {name: [case for case in FAMILIES[name] if options.match in case.label] for name in options.families}
    if not any(chosen.values()):
        parser.error(f"no case's label contains {options.match!r}")
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)

    print_conditions(ENGINES, options.rounds)
    families: dict[str, Results] = {}
    failures = []
    for family, cases in chosen.items():
        results = {}
        for case in cases:
            try:
                results[case.label] = measure(case, thread_counts, options.rounds, options.keep)
            except (DisagreementError, Error) as error:
                failures.append(f"{case.label}: {error}")
        if results:
            families[family] = results
            print_family(family, results, thread_counts)
    print_summary(families, thread_counts)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
