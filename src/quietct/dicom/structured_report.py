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

_LONGEST_TEXT = 10_000


def write_structured_report(path: Path, derivation: Derivation, audit: Audit, provenance: Provenance) -> Written:
    series = derivation.source
    numbers, texts = _summary_numbers(audit), _summary_texts(audit, series, provenance)
    findings = [(f.index, f.row, f.column, f.kind, f.restored, *_finding_numbers(f)) for f in audit.findings]
    content = audit.verdict, [value for _, value, _ in numbers], [text for _, text in texts], findings
    series_uid = derivation.series_uid("sr", content)

    summary = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(derivation.uid(series_uid, 0), "Audit"),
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


def _finding_numbers(finding: Finding) -> tuple[float, float]:
    return round(float(finding.diameter_mm), 1), round(float(finding.change_hu), 1)


def _finding_group(
    finding: Finding, series: Series, tracking: sr.TrackingIdentifier
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    source = series.slices[finding.index]
    frames = [source.frame] if source.is_multiframe else None
    image = sr.SourceImageForRegion(source.sop_class_uid, source.sop_uid, frames)
    centre = np.array([[finding.column + 0.5, finding.row + 0.5]])  # SR counts from the corner of the first pixel.
    diameter_mm, change_hu = _finding_numbers(finding)
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking,
        referenced_region=sr.ImageRegion("POINT", centre, image),
        finding_type=concepts.KINDS[finding.kind],
        measurements=[
            sr.Measurement(codes.SCT.Diameter, diameter_mm, concepts.MILLIMETRE),
            sr.Measurement(concepts.CHANGE, change_hu, concepts.HOUNSFIELD_UNIT),
        ],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(concepts.RESTORED, codes.SCT.Yes if finding.restored else codes.SCT.No)
        ],
    )
