"""An engine's memory and time to its first result, from a fresh process that imports no other engine."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from bench.engines import ENGINES, Engine, Run
from bench.job import Job

RUNS = 3  # ONNX Runtime plans its arena on the first run and allocates it on the second.


@dataclass(frozen=True)
class Footprint:
    peak_bytes: int  # Resident, for the whole process, mapped files included.
    growth_bytes: int  # The peak, less what was resident just before loading.
    first_result_seconds: float


def measure_footprint(engine: Engine, model: Path, threads: int) -> Footprint:
    return from_fresh_process(__name__, engine.package, model, threads)


def from_fresh_process(module: str, *arguments: object) -> Footprint:
    """The module must call `print_footprint`."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return Footprint(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _status_bytes(field: str) -> int:
    # Not getrusage: its ru_maxrss starts from the parent's.
    return 1024 * int(re.findall(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)[0])


def print_footprint(start: Callable[[], Run]) -> None:
    """`start` loads a model and gets its first result. It returns the rest, which counts only for memory."""
    resident = _status_bytes("VmRSS")
    began = time.perf_counter()
    finish = start()
    seconds = time.perf_counter() - began
    finish()
    peak = _status_bytes("VmHWM")
    print(json.dumps(asdict(Footprint(peak, peak - resident, seconds))))


def _start(engine: Engine, job: Job, threads: int) -> Run:
    run = engine.prepare(job, threads)
    run()
    return lambda: [run() for _ in range(RUNS - 1)]


if __name__ == "__main__":
    package, model, threads = sys.argv[1:]
    [engine] = [engine for engine in ENGINES if engine.package == package]
    engine.import_package()
    print_footprint(partial(_start, engine, Job.load(Path(model)), int(threads)))
