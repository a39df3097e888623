"""The demo's input."""

from pathlib import Path

from quietct.demo import demo_volume
from quietct.dicom.synthetic import write_synthetic_series
from quietct.errors import QuietCTError
from quietct.job.case import cause_of
from quietct.job.output import OutputFolder
from quietct.job.progress import Watcher
from quietct.volume import SliceStack

_SIZE = 512


def write_phantom_scan(output: Path, slices: int, watcher: Watcher) -> Path:
    """Writes the scan into a folder of its own below `output`, unless that is there already."""
    folder, scan = OutputFolder(output), output / f"phantom-{slices}-slices"
    folder.prepare()
    if not scan.exists():
        watcher.note(f"Scanning the phantom into {scan}")
        try:
            with folder.new_folder(scan.name) as draft:
                write_synthetic_series(demo_volume(slices, _SIZE, into=SliceStack((slices, _SIZE, _SIZE))), draft)
        except OSError as error:
            raise QuietCTError(cause_of(error)) from error
    return scan
