"""Writes the audit as a TID 1500 measurement report."""

from pathlib import Path

import numpy as np
from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.uid import ComprehensiveSRStorage

from quietct import __version__
from quietct.audit.result import Audit, Finding
from quietct.dicom import concepts
from quietct.dicom.derived import EQUIPMENT, Derivation, Written, plain, referenced_instances
from quietct.dicom.encoding import attributes, encode, write_file
from quietct.dicom.marks import PRODUCT
from quietct.dicom.options import Provenance
from quietct.dicom.series import Series
from quietct.dicom.uids import derive_uid

Points = list[tuple[float, float]]
"""Column, then row, from the corner of the first pixel."""

_LONGEST_TEXT = 10_000


def write_structured_report(path: Path, derivation: Derivation, audit: Audit, provenance: Provenance) -> Written:
    series = derivation.source
    numbers, texts = _summary_numbers(audit), _summary_texts(audit, series, provenance)
    findings = [(f.index, f.row, f.column, f.kind, f.restored, *_finding_numbers(f)) for f in audit.findings]
    box = _audited_box(audit, series)
    content = audit.verdict, [value for _, value, _ in numbers], [text for _, text in texts], findings, box
    series_uid = derivation.series_uid("sr", content)

    summary = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(derivation.uid(series_uid, 0), "Audit"),
        referenced_region=_image_region("POLYLINE", series, *box),
        finding_type=concepts.AUDIT,
        measurements=[sr.Measurement(*number) for number in numbers],
        qualitative_evaluations=[sr.QualitativeEvaluation(concepts.VERDICT, concepts.VERDICTS[audit.verdict])],
    )
    summary[0].ContentSequence.extend(sr.TextContentItem(name, text, "CONTAINS") for name, text in texts)
    groups = [
        _finding_group(finding, series, sr.TrackingIdentifier(derivation.uid(series_uid, number), f"Finding {number}"))
        for number, finding in enumerate(audit.findings, 1)
    ]
    device = sr.DeviceObserverIdentifyingAttributes(
        derive_uid(PRODUCT, "observer"), f"{PRODUCT} {__version__}", PRODUCT
    )
    report = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        codes.LN.CTUnspecifiedBodyRegion,
        [summary, *groups],
    )
    instances = attributes(
        SeriesInstanceUID=series.facts.source_series_uid, ReferencedSOPSequence=referenced_instances(series)
    )
    evidence = attributes(StudyInstanceUID=series.facts.study_uid, ReferencedSeriesSequence=[instances])
    header = derivation.new_series("sr", series_uid, f"AUDIT {concepts.VERDICTS[audit.verdict].meaning.upper()}")
    header |= EQUIPMENT | concepts.SCHEME_IDENTIFICATION | encode(report[0])
    header |= attributes(
        Modality="SR",
        InstanceNumber=1,
        CompletionFlag="COMPLETE",
        VerificationFlag="UNVERIFIED",
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=[evidence],
    )
    write_file(path, ComprehensiveSRStorage, derivation.uid(series_uid, "instance"), header)
    return Written(series_uid, (path,))


def _summary_numbers(audit: Audit) -> list[tuple[sr.CodedConcept, float, sr.CodedConcept]]:
    numbers = [
        (concepts.RSI, audit.rsi, 4, concepts.NO_UNIT),
        (concepts.RSI_LIMIT, audit.rsi_limit, 4, concepts.NO_UNIT),
        (concepts.NOISE_BEFORE, audit.noise_before_hu, 2, concepts.HOUNSFIELD_UNIT),
        (concepts.NOISE_AFTER, audit.noise_after_hu, 2, concepts.HOUNSFIELD_UNIT),
        (
            concepts.FINDING_COUNT,
            None if audit.verdict == "not_auditable" else len(audit.findings),
            0,
            concepts.NO_UNIT,
        ),
    ]
    return [(name, round(float(value), digits), unit) for name, value, digits, unit in numbers if value is not None]


def _summary_texts(audit: Audit, series: Series, provenance: Provenance) -> list[tuple[sr.CodedConcept, str]]:
    texts = [
        *((concepts.REASON, reason) for reason in audit.reasons),
        *((concepts.NOTE, note) for note in dict.fromkeys((*series.notes, *audit.notes))),
        (concepts.DENOISER, f"{provenance.denoiser} {provenance.denoiser_sha256}"),
        (concepts.AUDITOR, f"{provenance.auditor} {provenance.auditor_sha256}"),
    ]
    return [(name, plain(text, _LONGEST_TEXT)) for name, text in texts if text.strip()]


def _audited_box(audit: Audit, series: Series) -> tuple[int, Points]:
    """A slice, and a box around the audited region on it. OHIF shows no report in which a group lacks a place."""
    index = audit.findings[0].index if audit.findings else len(series) // 2
    region = None if audit.region is None else audit.region[index]
    inside = np.argwhere(region if region is not None and region.any() else np.ones(series.shape[1:]))
    (top, left), (bottom, right) = inside.min(0).tolist(), (inside.max(0) + 1).tolist()
    return index, [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]


def _image_region(graphic_type: str, series: Series, index: int, points: Points) -> sr.ImageRegion:
    source = series.slices[index]
    image = sr.SourceImageForRegion(
        source.sop_class_uid, source.sop_uid, [source.frame] if source.is_multiframe else None
    )
    return sr.ImageRegion(graphic_type, np.array(points, float), image)


def _finding_numbers(finding: Finding) -> tuple[float, float]:
    return round(float(finding.diameter_mm), 1), round(float(finding.change_hu), 1)


def _finding_group(
    finding: Finding, series: Series, tracking: sr.TrackingIdentifier
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    diameter_mm, change_hu = _finding_numbers(finding)
    x, y = finding.column + 0.5, finding.row + 0.5
    radius = diameter_mm / 2 / series.slices[0].plane.spacing_mm[1]
    on_circle = x + radius if x < series.shape[2] / 2 else x - radius
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking,
        referenced_region=_image_region("CIRCLE", series, finding.index, [(x, y), (on_circle, y)]),
        finding_type=concepts.KINDS[finding.kind],
        measurements=[
            sr.Measurement(codes.SCT.Diameter, diameter_mm, concepts.MILLIMETRE),
            sr.Measurement(concepts.CHANGE, change_hu, concepts.HOUNSFIELD_UNIT),
        ],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(concepts.RESTORED, codes.SCT.Yes if finding.restored else codes.SCT.No)
        ],
    )
