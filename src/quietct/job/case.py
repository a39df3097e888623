"""One series on its way through the stages."""

import errno
import os
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path

from quietct.audit.result import Audit
from quietct.dicom import Provenance
from quietct.errors import QuietCTError
from quietct.formats import Scan
from quietct.formats.hounsfield import NotOurJob
from quietct.job.output import OutputFolder
from quietct.job.progress import Watcher
from quietct.job.record import Record
from quietct.job.settings import Settings
from quietct.volume import Volume


@dataclass
class Case:
    number: int
    """Its place among the job's cases."""
    scan: Scan
    settings: Settings
    output: OutputFolder
    record: Record
    """Its status stays None while there is work to do."""
    partner: Scan | None = None
    """Another denoiser's series, to audit in place of ours."""
    reused: bool = False
    """An earlier run had finished it."""
    folder_name: str = ""
    provenance: Provenance | None = None
    original: Volume | None = field(default=None, repr=False)
    denoised: Volume | None = field(default=None, repr=False)
    audit: Audit | None = field(default=None, repr=False)


Stage = Callable[[Case, Watcher], Case]


def stage(work: Callable[[Case, Watcher], None]) -> Stage:
    """A fault ends this case and no other, and a case that has ended passes through untouched."""

    @wraps(work)
    def guarded(case: Case, watcher: Watcher) -> Case:
        if case.record["status"] is None:
            try:
                work(case, watcher)
            except Exception as error:
                if os.environ.get("QUIETCT_DEBUG") and not isinstance(error, QuietCTError):
                    raise
                status = "skipped" if isinstance(error, NotOurJob) else "failed"
                case.record |= {"status": status, "reason": cause_of(error)}
        if case.record["status"] is not None:
            case.original = case.denoised = case.audit = None
        return case

    return guarded


def cause_of(error: Exception) -> str:
    if isinstance(error, QuietCTError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        # OutputFolder words its own faults; all else is written to the temporary folder.
        return f"cannot write to the temporary folder {tempfile.gettempdir()}: {error.strerror}; TMPDIR moves it"
    if isinstance(error, OSError) and error.strerror:
        return f"{Path(str(error.filename)).name}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    # The message is left out, since it may quote a header.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"unexpected {type(error).__name__} at {place}; QUIETCT_DEBUG=1 shows the traceback"
