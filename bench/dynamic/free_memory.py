"""Puts the machine's free memory in a known state, so that a first result does not depend on what ran before.

A hypervisor may take back what has been free for two seconds. A page of that then costs ten times as much to touch.
"""

import mmap
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

_RECLAIM_SECONDS = 2.5


def _touched(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE)


@contextmanager
def backed(size: int) -> Iterator[None]:
    """As on a machine of one's own: `size` bytes have just been freed, so they are still there."""
    time.sleep(_RECLAIM_SECONDS)  # After which no reclaiming is due, and the next is two seconds off.
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS) as ballast:
        ballast.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, size, mmap.PAGESIZE):
            ballast[offset] = 1
    yield


@contextmanager
def reclaimed(size: int) -> Iterator[None]:
    """The worst case: what was not taken back is in use. Linux keeps such scraps for each processor."""
    time.sleep(_RECLAIM_SECONDS)
    processors = os.sched_getaffinity(0)
    ballast = []
    for processor in processors:
        os.sched_setaffinity(0, {processor})
        ballast.append(_touched(size))
    os.sched_setaffinity(0, processors)
    yield
    for each in ballast:
        each.close()


STATES = {state.__name__: state for state in (backed, reclaimed)}
