"""The series that still have to be done, kept on disk so that a restart loses none."""

import json
import os
from contextlib import suppress
from pathlib import Path

from quietct.errors import QuietCTError
from quietct.orthanc.client import Missing, Orthanc
from quietct.report.atomic import replacing

_FORMAT = 1
_CHANGES_A_PAGE = 500


class Arrivals:
    """Follows the instances in Orthanc's change log.

    Orthanc's own `StableSeries` event would be simpler, but it is never logged for a series that arrived just before
    Orthanc was stopped.
    """

    def __init__(self, orthanc: Orthanc, path: Path, backlog: bool) -> None:
        self._orthanc, self._path = orthanc, path
        self.waiting: list[str] = []
        self._since = 0
        if path.exists():
            self._read()
        elif not backlog:
            self._since = orthanc.get("/changes?last")["Last"]
        if backlog:
            self._since = 0
        self._save()

    def collect(self) -> set[str]:
        """Adds the series that have gained an instance, and returns them."""
        arrived: set[str] = set()
        while True:
            page = self._orthanc.get(f"/changes?since={self._since}&limit={_CHANGES_A_PAGE}")
            for change in page["Changes"]:
                if change["ChangeType"] == "NewInstance":
                    with suppress(Missing):
                        arrived.add(self._orthanc.get(f"/instances/{change['ID']}")["ParentSeries"])
            if page["Last"] != self._since:
                self.waiting += sorted(arrived.difference(self.waiting))
                # A log that ends before our place in it belongs to a new database.
                self._since = page["Last"] if page["Last"] > self._since else 0
                self._save()
            if page["Done"]:
                return arrived

    def move_to_end(self, series_id: str) -> None:
        self.waiting.remove(series_id)
        self.waiting.append(series_id)
        self._save()

    def remove(self, series_id: str) -> None:
        self.waiting.remove(series_id)
        self._save()

    def _read(self) -> None:
        try:
            state = json.loads(self._path.read_bytes())
            known, url, self._since, self.waiting = (state[key] for key in ("format", "url", "since", "waiting"))
        except (ValueError, KeyError, TypeError) as error:
            raise QuietCTError(f"{self._path} is not quietct's list of waiting series") from error
        if known != _FORMAT:
            raise QuietCTError(f"{self._path} has format {known}, and this version reads {_FORMAT}")
        if url != self._orthanc.url:
            raise QuietCTError(f"{self._path} follows {url}: give each Orthanc an output folder of its own")

    def _save(self) -> None:
        state = {"format": _FORMAT, "url": self._orthanc.url, "since": self._since, "waiting": self.waiting}
        with replacing(self._path) as partial, partial.open("w") as file:
            json.dump(state, file)
            file.flush()
            os.fsync(file.fileno())
