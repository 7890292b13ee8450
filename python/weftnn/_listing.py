"""Which backends work here, as a child process finds out.

Only starting a backend shows that it works, and that loads drivers for good. They start threads, set signal handlers,
take memory on the GPU, print, and may crash.
"""

import functools
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from weftnn import _core

CHILD = "import sys; sys.path[:] = sys.argv[2:]; from weftnn._listing import answer; answer(sys.argv[1].split())"
READY = "ready"


def _works(backend: str) -> bool:
    try:
        _core.check_backend(backend)
    except _core.Error:
        return False
    return True


def answer(backends: Iterable[str]) -> None:
    """The child's work: a line for each, on a stream that no driver prints to."""
    with os.fdopen(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)
        print(f"\n{READY}", file=answers)
        for backend in backends:
            print(_works(backend), file=answers)


def _ask(backends: tuple[str, ...]) -> Iterator[bool]:
    folders = [*map(str, sys.path), str(Path(__file__).parent.parent)]
    while backends:
        command = [sys.executable, "-c", CHILD, " ".join(backends), *folders]
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        _, is_ready, lines = child.stdout.decode(errors="replace").rpartition(f"\n{READY}\n")
        if not is_ready:
            raise _core.Error(f"{sys.executable} cannot list the backends: {child.stderr.decode(errors='replace')}")
        # If there are too few, the next backend has crashed the child.
        answers = [*(line == "True" for line in lines.split()), False][: len(backends)]
        yield from answers
        backends = backends[len(answers) :]


@functools.lru_cache(maxsize=8)
def _remembered(backends: tuple[str, ...], _environment: frozenset[tuple[str, str]]) -> frozenset[str]:
    # In a frozen or embedding program, sys.executable would start that program again.
    has_interpreter = not hasattr(sys, "frozen") and Path(sys.executable or "").name.lower().startswith("python")
    answers = _ask(backends) if has_interpreter else map(_works, backends)
    return frozenset(backend for backend, works in zip(backends, answers, strict=True) if works)


def working(backends: Iterable[str]) -> frozenset[str]:
    """They are tried again only once the environment has changed, since that says where the libraries are."""
    return _remembered(tuple(sorted(set(backends))), frozenset(os.environ.items()))
