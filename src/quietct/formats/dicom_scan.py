"""A DICOM series as a scan."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from quietct import dicom
from quietct.audit.result import Audit
from quietct.formats.hounsfield import NotOurJob
from quietct.formats.scan import Scan
from quietct.volume import Geometry, Volume


def describe_facts(facts: dicom.Facts) -> dict[str, Any]:
    entry = asdict(facts)
    entry["series_description"] = entry.pop("description")
    return entry


@dataclass(frozen=True)
class DicomScan(Scan):
    series: dicom.Series

    @property
    def name(self) -> str:
        return f"series-{self.series.facts.series_number or 0}-{self.key}"

    @property
    def key(self) -> str:
        return self.series.key

    @property
    def paths(self) -> Sequence[Path]:
        return self.series.paths

    @property
    def geometry(self) -> Geometry:
        return self.series.geometry

    @property
    def matrix(self) -> tuple[int, ...]:
        return self.series.shape[1:]

    def describe(self) -> dict[str, Any]:
        return describe_facts(self.series.facts) | {"notes": list(self.series.notes)}

    def identify_slice(self, index: int) -> dict[str, Any]:
        source = self.series.slices[index]
        return {"source_sop_uid": source.sop_uid, "frame": source.frame}

    def load(self, any_values: bool = False) -> Volume:
        volume = dicom.load_volume(self.series)
        # Converters label screenshots and stored values as CT. A crop of soft tissue is not this bright.
        if not any_values and all(hu.min() >= 0 for hu in volume.hu) and any(hu.max() >= 255 for hu in volume.hu):
            raise NotOurJob(
                "its values are not HU, whatever the header says: none is below 0, so there is no air or fat"
            )
        return volume

    def subset(self, indices: Sequence[int]) -> "DicomScan":
        return DicomScan(self.series.subset(indices))

    def write_results(
        self,
        folder: Path,
        audit: Audit,
        provenance: dicom.Provenance,
        options: dicom.OutputOptions,
        denoised: Volume | None,
    ) -> dict[str, Any]:
        return {
            kind: {
                "path": Path(os.path.commonpath(written.paths)).relative_to(folder).parts[0],
                "series_uid": str(written.series_uid),
            }
            for kind, written in dicom.write_results(folder, self.series, audit, provenance, options, denoised).items()
        }

    def write_nifti(self, volume: Volume, path: Path) -> None:
        from quietct.formats.image_file import write_nifti

        write_nifti(volume, path)
