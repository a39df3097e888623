"""Shows how far a job has come."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from quietct.parallel import Progress


class Watcher:
    """Shows nothing."""

    def note(self, text: str) -> None:
        pass

    @contextmanager
    def step(self, label: str, slices: int) -> Iterator[Progress | None]:
        yield None


class ConsoleWatcher(Watcher):
    """Bars on a terminal, plain lines in a log. Standard error is kept for causes of failure."""

    def note(self, text: str) -> None:
        print(text, flush=True)

    @contextmanager
    def step(self, label: str, slices: int) -> Iterator[Progress | None]:
        if not sys.stdout.isatty():
            self.note(f"  {label}")
            yield None
            return
        from tqdm import tqdm

        with tqdm(desc=f"  {label}", total=slices, unit="slice", leave=False, file=sys.stdout) as bar:
            yield bar.update
