"""Spreads a job's cases over a Ray cluster whose nodes see the input and the output at the same paths."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

from quietct import __version__
from quietct.errors import QuietCTError
from quietct.job import stages
from quietct.job.case import Case
from quietct.job.progress import Watcher

_RETRIES = 3
_MOST_QUEUED = 4096


@contextmanager
def connect(address: str) -> Iterator[Callable[[Sequence[Case]], Iterator[Case]]]:
    """Joins a running cluster, and yields the executor for `Job.run`."""
    try:
        import ray
    except ImportError:
        raise QuietCTError("--ray needs Ray: install quietct with its extra `ray`") from None
    try:
        if address != "auto":  # Ray itself would keep trying for minutes.
            parts = urlsplit(address if "//" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto")
            socket.create_connection((parts.hostname, parts.port), timeout=10).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise QuietCTError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield _spread
    finally:
        ray.shutdown()


def _spread(cases: Sequence[Case]) -> Iterator[Case]:
    import ray

    if not cases:
        return
    on_gpu = (cases[0].settings.device or "").startswith("cuda")
    if on_gpu and not ray.cluster_resources().get("GPU"):
        raise QuietCTError("device cuda was asked for, but the Ray cluster has no GPU")
    # With max_calls=0 a worker outlives its task on a GPU too, and keeps the networks that it has loaded.
    task = ray.remote(num_cpus=1, num_gpus=int(on_gpu), max_retries=_RETRIES, max_calls=0)(_work)
    waiting = sorted(cases, key=lambda case: case.record["slice_count"])  # The longest go first, from the end.
    running: dict[ray.ObjectRef, Case] = {}
    while waiting or running:
        while waiting and len(running) < _MOST_QUEUED:
            case = waiting.pop()
            running[task.remote(case, __version__)] = case
        (ended,), _ = ray.wait(list(running))
        case = running.pop(ended)
        try:
            case = ray.get(ended)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            reason = str(cause) if isinstance(cause, QuietCTError) else f"lost on Ray ({type(cause).__name__})"
            case.record |= {"status": "failed", "reason": reason}
        yield case


def _work(case: Case, version: str) -> Case:
    if version != __version__:
        raise QuietCTError(f"a Ray worker has quietct {__version__}, not {version}")
    if not case.output.path.is_dir():
        raise QuietCTError(f"a Ray worker does not see {case.output.path}; it must be on shared storage")
    if not (case.settings.device or "").startswith("cuda"):
        os.environ["QUIETCT_THREADS"] = "1"  # Ray gave this task one core.
    return stages.process(case, Watcher())
