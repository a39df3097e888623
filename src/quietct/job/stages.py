"""The stages of one case. Every interface that writes an output folder runs these."""

import hashlib
from dataclasses import asdict, replace

from quietct import __version__
from quietct.dicom import Provenance, write_simulated
from quietct.formats.dicom_scan import DicomScan
from quietct.formats.hounsfield import NotOurJob
from quietct.job.case import Case, Stage, stage
from quietct.job.output import REPORT
from quietct.job.progress import Watcher
from quietct.job.record import audit_entries

DENOISED, AUDIT, SIMULATED = "denoised", "audit", "simulated"
"""How the names of series folders start."""

# The networks are imported inside the stages: a job with nothing to do, or one that hands its work to Ray, has no need
# of PyTorch.


@stage
def denoise(case: Case, watcher: Watcher) -> None:
    """Loads the scan and denoises it, or loads the other denoiser's series. Ends a case that was finished before."""
    from quietct.denoise import denoise_volume
    from quietct.networks.bundle import load_auditor, load_denoiser

    settings, auditor = case.settings, load_auditor(case.settings.device)
    if case.partner:
        made_by = Provenance(case.record["denoiser"], settings={"denoised": case.partner.key})
    else:
        model = load_denoiser(settings.bundle, settings.device)
        strength = model.strength if settings.strength is None else settings.strength
        choices = {"strength": strength, "guard": settings.guard}
        made_by = Provenance(f"{model.name} {model.version}", model.weights_sha256, settings=choices)
        case.record["denoiser"] = f"{made_by.denoiser}, strength {strength:g}"
    made_by = replace(made_by, auditor=f"{auditor.name} {auditor.version}", auditor_sha256=auditor.weights_sha256)
    # The back end changes UIDs but not the folder: a rerun on another machine does not do a series twice.
    if _finished_before(case, AUDIT if case.partner else DENOISED, asdict(made_by)):
        return
    case.provenance = replace(made_by, settings={**made_by.settings, "backend": auditor.backend})

    with watcher.step("reading", len(case.scan.geometry.positions_mm)):
        case.original = case.scan.load()
        case.denoised = case.partner.load(any_values=True) if case.partner else None
    if not case.partner:
        with watcher.step("denoising", len(case.original)) as progress:
            case.denoised = denoise_volume(case.original, model, strength, progress)


def _finished_before(case: Case, kind: str, choices: object) -> bool:
    """Names the case's folder and looks for it. Other pixels, weights or settings give another name."""
    identity = (__version__, case.scan.key, choices, asdict(case.settings.output_options()))
    digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
    number = case.record["series_number"]
    case.folder_name = "-".join([kind, *([] if number is None else [str(number)]), digest])
    if finished := case.output.finished_record(case.folder_name):
        # The input may have moved since.
        files = {key: case.record[key] for key in ("files", "denoised_files") if key in case.record}
        case.record, case.reused = finished | files, True
    return case.reused


@stage
def audit(case: Case, watcher: Watcher) -> None:
    """Audits the residual and, on our own denoising, applies the guard."""
    from quietct.api import audit_and_guard
    from quietct.audit.comparison import audit_other
    from quietct.networks.bundle import load_auditor

    assert case.original is not None and case.denoised is not None
    with watcher.step("auditing", len(case.original)) as progress:
        if not case.partner:
            case.audit = audit_and_guard(case.original, case.denoised, case.settings, progress)
            return
        comparison = audit_other(case.original, case.denoised, load_auditor(case.settings.device), progress)
    case.audit, pairing = comparison.audit, comparison.pairing
    case.original, case.denoised = (pairing.a, pairing.b) if pairing else (None, None)
    if pairing:
        case.record["unmatched_slices"] = {
            "original": [case.scan.identify_slice(index) for index in pairing.a_unmatched],
            "denoised": [case.partner.identify_slice(index) for index in pairing.b_unmatched],
        }
        case.scan = case.scan.subset(pairing.a_indices)


@stage
def write(case: Case, watcher: Watcher) -> None:
    """Publishes the series' folder. The case counts as done only once that has happened."""
    from quietct.report import write_series_page

    assert case.audit is not None and case.provenance is not None
    record = case.record | audit_entries(case.audit, case.scan)
    record |= {"folder": case.folder_name, "notes": [*case.record["notes"], *case.audit.notes]}
    record["provenance"] = asdict(case.provenance)
    ours, options = None if case.partner else case.denoised, case.settings.output_options()
    with watcher.step("writing", record["slice_count"]), case.output.series_folder(record) as folder:
        record["outputs"] = case.scan.write_results(folder, case.audit, case.provenance, options, ours)
        write_series_page(folder / REPORT, record, case.audit, case.original, case.denoised)
    case.record = record


def process(case: Case, watcher: Watcher) -> Case:
    return write(audit(denoise(case, watcher), watcher), watcher)


def simulate(dose: float, seed: int) -> Stage:
    """The one stage of `quietct simulate`."""
    from quietct.physics.simulate import simulate_low_dose

    @stage
    def lower_dose(case: Case, watcher: Watcher) -> None:
        if not isinstance(case.scan, DicomScan):
            raise NotOurJob("simulate takes DICOM only")
        if _finished_before(case, SIMULATED, (dose, seed)):
            return
        record = case.record | {"status": "done", "folder": case.folder_name, "dose": dose, "seed": seed}
        with watcher.step("simulating", len(case.scan.series)), case.output.series_folder(record) as folder:
            low = simulate_low_dose(case.scan.load(), dose, seed)
            written = write_simulated(folder, case.scan.series, low, dose, seed, case.settings.output_options())
            record["outputs"] = {"ct": {"path": ".", "series_uid": str(written.series_uid)}}
        case.record = record

    return lower_dose
