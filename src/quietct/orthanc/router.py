"""Takes each series that has arrived through the job, and sends the results back."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from quietct.dicom import NothingSelected
from quietct.errors import QuietCTError
from quietct.job.output import REPORT, RESULT
from quietct.job.record import Record
from quietct.job.settings import Settings
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.orthanc.arrivals import Arrivals
from quietct.orthanc.client import Missing, NotAllowed, Orthanc, Unreachable
from quietct.pipeline import Job

_FIRST_RETRY_S = 60


class Router:
    def __init__(self, orthanc: Orthanc, folder: Path, settings: Settings, log: Callable[[str], None]) -> None:
        self._orthanc, self._folder, self._settings, self._log = orthanc, folder, settings, log
        self._own = folder / ".quietct-orthanc"
        self._scratch = self._own / "scratch"
        self._retries: dict[str, tuple[float, int]] = {}
        """For each series that failed: when to try it again, and how many seconds it has been put off by."""

    def serve(self, poll_s: float, backlog: bool) -> None:
        """Runs until it is stopped. A series leaves the waiting list only once Orthanc holds all its results."""
        # A wrong bundle or device should stop the service now, not fail every study later.
        load_denoiser(self._settings.bundle, self._settings.device)
        load_auditor(self._settings.device)
        self._own.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self._own / "lock", blocking=False):
                self._follow(poll_s, backlog)
        except Timeout:
            raise QuietCTError(f"{self._folder}: another `quietct orthanc` is working in it") from None

    def _follow(self, poll_s: float, backlog: bool) -> None:
        arrivals, reachable = None, None
        while True:
            try:
                arrivals = arrivals or Arrivals(self._orthanc, self._own / "waiting.json", backlog)
                for series_id in arrivals.collect():
                    self._retries.pop(series_id, None)
                if not reachable:
                    self._log(f"watching {self._orthanc.url}")
                reachable = True
                for series_id in list(arrivals.waiting):
                    if series_id not in self._retries or self._retries[series_id][0] <= time.monotonic():
                        self._attempt(series_id, arrivals)
            except Unreachable as error:
                if reachable is not False:
                    self._log(f"{error}; trying until it can")
                reachable = False
            time.sleep(poll_s)

    def _attempt(self, series_id: str, arrivals: Arrivals) -> None:
        series = None
        try:
            series = self._orthanc.get(f"/series/{series_id}")
            if not series["IsStable"]:
                return
            # Anonymisers may blank the modality, and the job can still tell.
            if series["MainDicomTags"].get("Modality", "").strip().upper() in ("CT", ""):
                # Should this series kill the process, the others go first after the restart.
                arrivals.move_to_end(series_id)
                self._process(series_id, series["Instances"])
        except NotAllowed:
            raise
        except NothingSelected:
            self._log(f"{series_id}: skipped: the selection rules do not match it")
        except (QuietCTError, OSError) as error:
            deleted = series is None and isinstance(error, Missing)
            if not deleted:
                delay_s = 2 * self._retries[series_id][1] if series_id in self._retries else _FIRST_RETRY_S
                self._retries[series_id] = (time.monotonic() + delay_s, delay_s)
                self._log(f"{series_id}: failed: {error}; next try in {delay_s // 60} min")
                return
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self._retries.pop(series_id, None)
        arrivals.remove(series_id)

    def _process(self, series_id: str, instance_ids: list[str]) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        (source := self._scratch / "in").mkdir(mode=0o700, parents=True)
        for instance_id in instance_ids:
            content = self._orthanc.request("GET", f"/instances/{instance_id}/file")
            (source / f"{instance_id}.dcm").write_bytes(content)
        outcome = Job(source, output := self._scratch / "out", self._settings).run()
        # The images go first, so that nothing in Orthanc refers to what it does not hold.
        for path in sorted(output.rglob("*.dcm"), key=lambda path: (path.parent.name != "ct", path)):
            self._orthanc.request("POST", "/instances", path.read_bytes())
        self._keep(series_id, outcome.result["series"], output)

    def _keep(self, series_id: str, records: list[Record], output: Path) -> None:
        """Keeps the report and the figures. The images are Orthanc's to keep."""
        if any(record["status"] != "skipped" for record in records):
            (kept := self._folder / series_id).mkdir(exist_ok=True)
            for name in (RESULT, REPORT):
                (output / name).replace(kept / name)
        for record in records:
            if record["status"] != "failed":
                self._log(f"{series_id}: {record['verdict'] or 'skipped: ' + record['reason']}")
        if failures := [record["reason"] for record in records if record["status"] == "failed"]:
            raise QuietCTError(failures[0])
