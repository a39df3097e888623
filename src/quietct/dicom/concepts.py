"""Codes for what the standard has no word for."""

from highdicom.sr import CodedConcept

from quietct.dicom.encoding import attributes
from quietct.dicom.marks import PRODUCT

SCHEME = "99QUIETCT"
SCHEME_IDENTIFICATION = attributes(
    CodingSchemeIdentificationSequence=[attributes(CodingSchemeDesignator=SCHEME, CodingSchemeName=PRODUCT)]
)


def _concept(value: str, meaning: str) -> CodedConcept:
    return CodedConcept(value, SCHEME, meaning)


AUDIT = _concept("AUDIT", "Audit of a denoiser")
AUDITED_REGION = _concept("REGION", "Audited region")
CHANGED_STRUCTURE = _concept("CHANGED", "Structure changed by denoising")
STRUCTURE_MAP = _concept("STRUCTURE", "Absolute structure in the denoising residual")
DENOISER = _concept("DENOISER", "Denoiser")
AUDITOR = _concept("AUDITOR", "Auditor")
VERDICT = _concept("VERDICT", "Verdict")
VERDICTS = {
    "pass": _concept("PASS", "Pass"),
    "review": _concept("REVIEW", "Review"),
    "not_auditable": _concept("NOT_AUDITABLE", "Not auditable"),
}
REASON = _concept("REASON", "Reason")
NOTE = _concept("NOTE", "Note")
RSI = _concept("RSI", "Residual structure index (RSI)")
RSI_LIMIT = _concept("RSI_LIMIT", "Limit of the residual structure index")
NOISE_BEFORE = _concept("NOISE_BEFORE", "Noise before denoising")
NOISE_AFTER = _concept("NOISE_AFTER", "Noise after denoising")
FINDING_COUNT = _concept("FINDINGS", "Number of findings")
KINDS = {
    "removed": _concept("REMOVED", "Structure removed by denoising"),
    "added": _concept("ADDED", "Structure added by denoising"),
}
CHANGE = _concept("CHANGE", "Change, denoised minus original")
RESTORED = _concept("RESTORED", "Restored in the denoised series")

HOUNSFIELD_UNIT = CodedConcept("[hnsf'U]", "UCUM", "Hounsfield unit")
MILLIMETRE = CodedConcept("mm", "UCUM", "millimeter")
NO_UNIT = CodedConcept("1", "UCUM", "no units")
