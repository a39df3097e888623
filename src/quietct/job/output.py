"""The output folder: things appear in it whole or not at all, and only what quietct wrote is ever replaced."""

import json
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from quietct.errors import QuietCTError
from quietct.job.record import FORMAT, Record, document

RESULT, REPORT, SERIES_RECORD = "result.json", "report.html", "series.json"
_SIGNATURES = {RESULT: b'"generator": "quietct', REPORT: b'<meta name="generator" content="quietct'}
_PARTIAL = ".quietct-partial-"


@contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """A private folder that goes with the block. Its lock tells `sweep` that the owner is alive."""
    lock = parent / f"{_PARTIAL}{uuid.uuid4().hex}.lock"
    with FileLock(lock):
        try:
            (folder := lock.with_suffix("")).mkdir(mode=0o700)
            yield folder
        finally:
            _clear(lock)


def sweep(parent: Path) -> None:
    """Removes the workspaces of jobs that were killed."""
    for lock in parent.glob(f"{_PARTIAL}*"):
        if re.fullmatch(rf"{_PARTIAL}[0-9a-f]{{32}}\.lock", lock.name) and not lock.is_symlink():
            with suppress(OSError), FileLock(lock, blocking=False):  # OSError: alive, or another user's.
                _clear(lock)


def _clear(lock: Path) -> None:
    """The lock goes last, so that a kill in between leaves the rest to be found."""
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    with suppress(OSError):
        for path in lock.parent.glob(f"*{lock.stem}.draft*"):
            path.unlink()
        lock.unlink()


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def prepare(self) -> None:
        """Fails before any work is done, if the results could not be saved."""
        sweep(Path(tempfile.gettempdir()))
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            sweep(self.path)
            with workspace(self.path):
                self._require_no_foreign_summary()

    def own_paths(self, kind: str) -> list[Path]:
        """What jobs of this kind have put here, which is no input of theirs."""
        folders = [record.parent for record in self.path.glob(f"{kind}-*/{SERIES_RECORD}")]
        return [self.path / RESULT, self.path / REPORT, *folders, *self.path.glob(f"*{_PARTIAL}*")]

    def finished_record(self, name: str) -> Record | None:
        """The record of a series whose folder is here with all its files."""
        folder = self.path / name
        if not folder.exists():
            return None
        try:
            stored = json.loads((folder / SERIES_RECORD).read_bytes())
            (record,), sizes = stored["series"], stored["file_sizes"]
            present = {file: size for file, size in sizes.items() if (folder / file).exists()}
            whole = stored["format"] == FORMAT and all((folder / f).stat().st_size == n for f, n in present.items())
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
            if folder.is_dir() and not any(path.is_file() for path in folder.rglob("*")):
                return None
            whole = False
        if not whole:
            raise QuietCTError(f"{folder} is not as quietct left it; move it away and run again")
        return record if present == sizes else None

    @contextmanager
    def new_folder(self, name: str) -> Iterator[Path]:
        """Yields a folder to fill, and publishes it at the end of the block.

        It is filled in the temporary folder, since gateways send on whatever lies in the output, hidden or not.
        """
        temporary = Path(tempfile.gettempdir())
        sweep(temporary)  # On a Ray worker, nothing else does.
        with workspace(temporary) as scratch:
            (draft := scratch / name).mkdir()
            yield draft
            with self._writing(), workspace(self.path) as staging:
                try:
                    draft.rename(staging / name)
                except OSError:  # Another file system. shutil.move would blur a full disk into a list of errors.
                    for path in [draft, *sorted(draft.rglob("*"))]:
                        copy = staging / path.relative_to(scratch)
                        copy.mkdir() if path.is_dir() else shutil.copyfile(path, copy)
                _publish(staging / name, self.path / name)

    @contextmanager
    def series_folder(self, record: Record) -> Iterator[Path]:
        """A new folder that ends with the record, as that stands after the block, and a list of its files."""
        with self.new_folder(record["folder"]) as draft:
            yield draft
            files = sorted(path for path in draft.rglob("*") if path.is_file())
            sizes = {path.relative_to(draft).as_posix(): path.stat().st_size for path in files}
            write_json(draft / SERIES_RECORD, document([record]) | {"file_sizes": sizes})

    @contextmanager
    def summary_file(self, name: str) -> Iterator[Path]:
        """Yields a path in this folder to write, which then replaces result.json or report.html."""
        with self._writing(), workspace(self.path) as staging:
            yield (draft := staging.with_suffix(".draft"))
            self._require_no_foreign_summary()
            draft.replace(self.path / name)

    def _require_no_foreign_summary(self) -> None:
        for name, signature in _SIGNATURES.items():
            path = self.path / name
            if path.is_file() and not path.is_symlink():
                with path.open("rb") as file:
                    if signature in file.read(1024):
                        continue
            if path.exists() or path.is_symlink():
                raise QuietCTError(f"{path} was not written by this job; move it, or choose another output folder")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise QuietCTError(f"cannot write to the output folder {self.path}: {error.strerror}") from error


def _publish(draft: Path, target: Path) -> None:
    """One rename. If the target is there already, it only gets the files that it lacks."""
    try:
        draft.rename(target)
    except OSError:
        if not target.exists():
            raise
        if draft.is_dir():
            for path in sorted(draft.iterdir(), key=lambda path: path.name == SERIES_RECORD):
                if path.is_dir() or not (target / path.name).exists():
                    _publish(path, target / path.name)


def write_json(path: Path, content: Record) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")
