"""Spreads slices over the cores that this process may use."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int], object]
"""Called with the number of slices just finished."""

_MOST_WORKERS = 16  # Beyond this they only queue for the interpreter.


@cache
def worker_count() -> int:
    """The cores allowed by affinity and by a container's CPU limit, unless QUIETCT_THREADS says otherwise."""
    if os.environ.get("QUIETCT_THREADS"):
        return max(1, int(os.environ["QUIETCT_THREADS"]))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        paths = [Path("/sys/fs/cgroup") / name for name in names]
        if all(path.exists() for path in paths):
            quota, period = " ".join(path.read_text() for path in paths).split()
            if quota.isdigit():
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return min(cores, _MOST_WORKERS)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads. It runs only a little ahead of its consumer, so memory stays flat."""
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(worker_count())
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * worker_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
