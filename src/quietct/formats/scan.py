"""What the pipeline needs of an input, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from quietct.audit.result import Audit
from quietct.dicom import OutputOptions, Provenance
from quietct.volume import Geometry, Volume


class Scan(ABC):
    """One acquisition on disk. It holds no pixels, and can be sent to another process."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Fit for a file name, and free of what headers say about the patient."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A digest of the content."""

    @property
    @abstractmethod
    def paths(self) -> Sequence[Path]: ...

    @property
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @property
    @abstractmethod
    def matrix(self) -> tuple[int, ...]:
        """Rows and columns."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """The scan's part of its entry in result.json."""

    @abstractmethod
    def identify_slice(self, index: int) -> dict[str, Any]: ...

    def identify_pixel(self, index: int, row: int, column: int) -> dict[str, Any]:
        return self.identify_slice(index) | {"row": row, "column": column}

    @abstractmethod
    def load(self, any_values: bool = False) -> Volume:
        """Refuses values that plainly are not HU, unless they are another denoiser's, whose faults the audit names."""

    @abstractmethod
    def subset(self, indices: Sequence[int]) -> "Scan":
        """Some of the slices, in the order given."""

    @abstractmethod
    def write_results(
        self, folder: Path, audit: Audit, provenance: Provenance, options: OutputOptions, denoised: Volume | None
    ) -> dict[str, Any]:
        """Writes in the scan's own format, and returns what result.json says of each output."""

    @abstractmethod
    def write_nifti(self, volume: Volume, path: Path) -> None:
        """Writes a volume that is aligned with the loaded one."""
