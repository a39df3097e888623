"""The objects that a job writes for one series."""

from pathlib import Path

from quietct.audit.result import Audit
from quietct.dicom.ct import Processing, write_ct
from quietct.dicom.derived import Derivation, Written
from quietct.dicom.encoding import code
from quietct.dicom.marks import DENOISED_BY, DENOISED_IMAGE_TYPE, PRODUCT, SIMULATED_IMAGE_TYPE
from quietct.dicom.options import OutputOptions, Provenance
from quietct.dicom.parametric_map import write_parametric_map
from quietct.dicom.segmentation import write_segmentation
from quietct.dicom.series import Series
from quietct.dicom.structured_report import write_structured_report
from quietct.volume import Volume

_DEFAULT_OPTIONS = OutputOptions()
_VERDICT_COMMENTS = {
    "pass": "The audit found no changed structure.",
    "review": "REVIEW: the audit found changes; see its report.",
    "not_auditable": "REVIEW: the series could not be audited.",
}


def write_results(
    folder: Path,
    series: Series,
    audit: Audit,
    provenance: Provenance,
    options: OutputOptions = _DEFAULT_OPTIONS,
    denoised: Volume | None = None,
) -> dict[str, Written]:
    """Writes ct/, seg.dcm, sr.dcm and map.dcm: those that were chosen, and that there is something to put in."""
    derivation, written = Derivation(series, options, provenance), {}
    for output in options.outputs:
        path, for_slicer = folder / f"{output}.dcm", output.startswith("slicer-")
        if output == "ct" and denoised is not None:
            written[output] = write_ct(folder / "ct", derivation, denoised, _denoising(audit, provenance))
        elif output.endswith("seg") and audit.region is not None:
            written[output] = write_segmentation(path, derivation, audit, audit.region, for_slicer)
        elif output == "sr":
            written[output] = write_structured_report(path, derivation, audit, provenance)
        elif output.endswith("map") and audit.structure_hu is not None:
            written[output] = write_parametric_map(path, derivation, audit.structure_hu, for_slicer)
    return written


def _denoising(audit: Audit, provenance: Provenance) -> Processing:
    settings = "".join(f", {name} {value}" for name, value in provenance.settings.items())
    return Processing(
        title="DENOISED" if audit.verdict == "pass" else "DENOISED REVIEW",
        image_type=DENOISED_IMAGE_TYPE,
        comment=f"Denoised by {PRODUCT}: read with the original series. {_VERDICT_COMMENTS[audit.verdict]}",
        description=f"{DENOISED_BY}{provenance.denoiser}{settings}",
        derivation_code=code("113087", "DCM", "Smoothing"),
        contribution=f"{DENOISED_BY}{provenance.denoiser or PRODUCT}",
        weights_sha256=provenance.denoiser_sha256,
    )


def write_simulated(
    folder: Path, series: Series, volume: Volume, dose: float, seed: int, options: OutputOptions = _DEFAULT_OPTIONS
) -> Written:
    description = f"Noise added to simulate {100 * dose:g}% of the dose, with seed {seed}"
    processing = Processing(
        title=f"SIMULATED {100 * dose:g}% DOSE",
        image_type=SIMULATED_IMAGE_TYPE,
        comment=f"{description}. Not a real scan: exposure values are those of the original.",
        description=description,
        derivation_code=code("113064", "DCM", "Pixel by pixel addition"),
        contribution="Simulated a lower dose",
    )
    return write_ct(folder, Derivation(series, options, (dose, seed)), volume, processing)
