"""An engine's memory and time to its first result, from a fresh process that imports no other engine."""

import json
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.engines import ENGINES, Engine
from bench.job import Job

RUNS = 3  # ONNX Runtime plans its arena on the first run and allocates it on the second.


@dataclass(frozen=True)
class Footprint:
    peak_bytes: int  # Resident, for the whole process, mapped files included.
    growth_bytes: int  # The peak, less what was resident just before loading.
    first_result_seconds: float


def measure_footprint(engine: Engine, model: Path, threads: int) -> Footprint:
    command = [sys.executable, "-m", __name__, engine.package, str(model), str(threads)]
    return Footprint(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def _status_bytes(field: str) -> int:
    # Not getrusage: its ru_maxrss starts from the parent's.
    return 1024 * int(re.findall(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)[0])


def _measure_here(engine: Engine, model: Path, threads: int) -> Footprint:
    engine.import_package()
    job = Job.load(model)
    resident = _status_bytes("VmRSS")
    start = time.perf_counter()
    run = engine.prepare(job, threads)
    run()
    seconds = time.perf_counter() - start
    for _ in range(RUNS - 1):
        run()
    peak = _status_bytes("VmHWM")
    return Footprint(peak, peak - resident, seconds)


if __name__ == "__main__":
    package, model, threads = sys.argv[1:]
    [engine] = [engine for engine in ENGINES if engine.package == package]
    print(json.dumps(asdict(_measure_here(engine, Path(model), int(threads)))))
