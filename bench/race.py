"""Checks that rivals agree, then times them in turn, so that a change in the machine's speed touches all alike."""

import gc
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.agreement import DisagreementError, checked_error
from bench.engines import ONNX_RUNTIME, WEFT, Engine, Rival, Run
from bench.job import Job
from bench.record import Record

ROUGH_TOLERANCE = 0.5  # Four-bit weights move the results of an untrained network this far.

Entry = tuple[Rival, int]  # And its number of threads.


@dataclass(frozen=True)
class Result:
    seconds: dict[Entry, list[float]]  # For one run, in each round.
    errors: dict[Entry, float]

    def median(self, entry: Entry) -> float:
        return statistics.median(self.seconds[entry])

    def speed(self, entry: Entry, baseline: Entry) -> float:
        """The baseline's time over the entry's: the median of the rounds' own ratios."""
        return statistics.median(b / a for a, b in zip(self.seconds[entry], self.seconds[baseline], strict=True))

    def weft_speed(self, threads: int) -> float:
        """Against the faster peer. Above 1, weft is faster."""
        peers = [(each, count) for each, count in self.seconds if not each.name.startswith("weft") and count == threads]
        ours = next(entry for entry in self.seconds if entry[0].name == WEFT.name and entry[1] == threads)
        return self.speed(ours, baseline=min(peers, key=self.median))

    def record(self, path: Path | None, group: str, network: str) -> None:
        if path is None:
            return
        for threads in sorted({count for _, count in self.seconds}):
            medians = {engine.name: self.median((engine, count)) for engine, count in self.seconds if count == threads}
            Record(group, network, threads, self.weft_speed(threads), medians).append_to(path)


class Race:
    """Every engine at every thread count, ready to run one job."""

    def __init__(self, job: Job, engines: Sequence[Engine], thread_counts: Sequence[int]) -> None:
        self._jobs = {(engine, threads): job.with_own_outputs() for threads in thread_counts for engine in engines}
        self._runs = {(engine, threads): engine.prepare(own, threads) for (engine, threads), own in self._jobs.items()}
        self._expected = job.exact_outputs or self._jobs[ONNX_RUNTIME, thread_counts[0]].outputs
        self._judged = [engine for engine in engines if engine != ONNX_RUNTIME or not job.exact_outputs or job.is_rough]
        self._is_rough = job.is_rough
        self._tolerance = ROUGH_TOLERANCE if job.is_rough else job.tolerance

    def check(self) -> dict[Entry, float]:
        """Each entry's largest error. Raises DisagreementError unless all agree with the expected outputs."""
        for run in self._runs.values():
            run()
        errors: dict[Entry, float] = {
            (engine, threads): max(
                checked_error(
                    f"{name} from {engine.name} (threads={threads})", job.outputs[name], expected, self._tolerance
                )
                for name, expected in self._expected.items()
            )
            for (engine, threads), job in self._jobs.items()
            if engine in self._judged
        }
        ours = max((error for (engine, _), error in errors.items() if engine.name == WEFT.name), default=0)
        theirs = max((error for (engine, _), error in errors.items() if engine.name != WEFT.name), default=0)
        if self._is_rough and ours > 2 * theirs:
            raise DisagreementError(f"weft is off by {ours:.2g}, and the peers by at most {theirs:.2g}")
        return errors

    def measure(self, rounds: int, burst: float) -> Result:
        """In each round, every entry runs for about `burst` seconds."""
        errors = self.check()
        timers: dict[Entry, Callable[[], float]] = {
            entry: partial(time_burst, run, repeats_to_fill(run, burst)) for entry, run in self._runs.items()
        }
        return Result(interleave(timers, rounds), errors)


def interleave(timers: Mapping[Entry, Callable[[], float]], rounds: int) -> dict[Entry, list[float]]:
    """What each timer gives in each round. The order rotates."""
    seconds: dict[Entry, list[float]] = {entry: [] for entry in timers}
    order = list(timers)
    for _ in range(rounds):
        for entry in order:
            wait_until_idle()
            seconds[entry].append(timers[entry]())
        order.append(order.pop(0))
    return seconds


def repeats_to_fill(run: Run, burst: float) -> int:
    repeats = 1
    while (each := time_burst(run, repeats)) * repeats < burst / 10:
        repeats *= 4
    return math.ceil(burst / each)


def time_burst(run: Run, repeats: int) -> float:
    run()  # Wakes the engine's threads, and fills the caches with its data rather than its rival's.
    gc.disable()
    start = time.perf_counter()
    for _ in range(repeats):
        run()
    elapsed = time.perf_counter() - start
    gc.enable()
    return elapsed / repeats


def wait_until_idle(nap: float = 0.01, patience: float = 10) -> None:
    """Returns once the last engine's threads have stopped spinning, which would take a processor from the next."""
    for _ in range(round(patience / nap)):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return
    raise TimeoutError(f"an engine's threads were still busy {patience} s after its run")
