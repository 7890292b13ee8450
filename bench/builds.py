"""Times one model on several builds of the command, in turns. The first is the one that the others are compared with.

python -m bench.builds resnet_50.onnx build/bin/weft 'wine build/platforms/windows/bin/weft.exe'
"""

import argparse
import json
import shlex
import statistics
import subprocess


def milliseconds(command: str, model: str, threads: int) -> float:
    report = subprocess.check_output([*shlex.split(command), "bench", model, "--json", "--threads", str(threads)])
    return float(json.loads(report)["median_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("commands", nargs="+")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| Command | Threads | ms | Speed |\n| --- | ---: | ---: | ---: |")
    for threads in options.threads:
        rounds = [
            [milliseconds(each, options.model, threads) for each in options.commands] for _ in range(options.rounds)
        ]
        for at, command in enumerate(options.commands):
            speed = statistics.median(times[0] / times[at] for times in rounds)
            print(f"| `{command}` | {threads} | {statistics.median(times[at] for times in rounds):.2f} | {speed:.2f} |")


if __name__ == "__main__":
    main()
