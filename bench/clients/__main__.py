"""Times other people's programs on ONNX Runtime, and on weft in its place."""

import statistics
from pathlib import Path

from bench.clients.runs import CLIENTS, check_same, run
from bench.dynamic.sessions import ENGINES
from bench.report import duration, option_parser, print_conditions, print_table, thread_count


def row(name: str, folder: Path, threads: int, rounds: int) -> list[str]:
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for turn in range(rounds):
        results = {}
        for on_weft in (turn % 2 == 1, turn % 2 == 0):
            results[on_weft], taken = run(name, folder, on_weft=on_weft, threads=threads, repeats=3)
            seconds[on_weft].append(taken)
        check_same(name, results[True], results[False])
    ours, theirs = statistics.median(seconds[True]), statistics.median(seconds[False])
    return [CLIENTS[name].title, duration(ours), duration(theirs), f"{theirs / ours:.2f}"]


def main() -> None:
    parser = option_parser(__doc__, rounds=2)
    parser.add_argument("--cache", type=Path, required=True, help="where the clients' models are kept")
    parser.add_argument("--only", nargs="+", choices=list(CLIENTS), default=list(CLIENTS), help="default: all")
    options = parser.parse_args()
    print_conditions(ENGINES, options.rounds)
    for threads in options.threads:
        rows = [row(name, options.cache.resolve(), threads, options.rounds) for name in options.only]
        print_table(f"Clients, on {thread_count(threads)}", ["Client", "weft", "ONNX Runtime", "Speed"], rows)


if __name__ == "__main__":
    main()
