"""Decides from a header whether an image is CT in HU, and whether the model was tested on its use."""

import re

from pydicom.uid import UID

from quietct.dicom.facts import read_date
from quietct.dicom.files import is_ct_class
from quietct.dicom.header import Header
from quietct.dicom.marks import PRODUCT, denoiser_of


def _words(*patterns: str) -> re.Pattern[str]:
    """A capital starts a word too, since protocols have names such as HeadSeq."""
    capital = "(?-i:(?<=[a-z])(?=[A-Z]))"
    return re.compile(rf"(?:(?<![A-Z])|{capital})({'|'.join(patterns)})(?:(?![A-Z])|{capital})", re.IGNORECASE)


_LOCALIZER = _words("LOCALI[ZS]ER", "SCOUT", "TOPOGRAM", "SURVIEW", "SCANOGRAM", "CT_SOM\\d TOP")
_PROJECTION = _words("MIP", "MINIP", "MAX_?IP", "MIN_IP", "MAXIMUM", "MINIMUM", "PJN", "PROJECTION", "VRT", "VOLREN")
_SCREENSHOT = _words("SCREEN[ _]?(SAVE|SHOT|CAPTURE)", "DOSE[ _]?(INFO|REPORT)", "PATIENT_INFO", "CT_SOM\\d PROT")
_OTHER_QUANTITY = _words(
    *("IODINE", "MAT_SPECIFIC", "MAT_FRACTIONAL", "VALUE_BASED", "EFF_ATOMIC_NUM", "Z_?EFF", "ELECTRON_DENSITY"),
    *("R?CB[FV]", "R?MTT", "TTP", "TMAX", "SUBTRACTION"),
)
_DERIVED_BY_NAME = _words("MIPS?", "MINIPS?", "VRT")
_QUANTITY_BY_NAME = _words(
    *("(?<!WITH )IODINE(?! CONTRAST| REMOVED)", "Z[ _-]?EFF(ECTIVE)?", "ELECTRON[ _]?DENSITY"),
    *("R?CB[FV]", "MTT", "TTP", "TMAX", "BLOOD[ _]?(FLOW|VOLUME)"),
)
_HU_UNITS = ("HU", "[HNSF'U]", "HNSF'U")

_HEAD = _words(
    *("HEAD(NECK)?", "BRAIN", "SKULL", "CRANI(UM|AL)", "CEREBRAL", "SINUS(ES)?", "ORBITS?", "KOPF", "SCH(AE|Ä)DEL")
)
_CHILD = _words("PA?EDS?", "PA?EDIATRICS?", "CHILD(REN)?", "INFANT", "NEONAT(E|AL)")
_CALCIUM = _words("CA(LCIUM)?[ _-]?SC(OR(E|ING))?", "CORONARY[ _]CALCIUM", "CACS?", "AGATSTON", "SMART ?SCORE")
_PERFUSION = _words("PERF(USION)?", "V?PCT", "CTP")
_ADULT_YEARS = 18


def reason_to_skip(header: Header, sop_class_uid: str, accept_denoised: bool) -> str | None:
    """Why this image is not our job."""
    modality = header.text("Modality").upper()
    kind = UID(sop_class_uid).name.removesuffix(" Storage") if re.fullmatch(r"[\d.]{1,64}", sop_class_uid) else ""
    if header.text("ManufacturerModelName") == PRODUCT and kind and not is_ct_class(sop_class_uid):
        return f"quietct's own output ({kind})"
    if modality not in ("CT", "") and re.fullmatch(r"[A-Z]{2,16}", modality):
        return f"not CT: the modality is {modality}"
    if not is_ct_class(sop_class_uid) and (modality != "CT" or kind not in ("", sop_class_uid)):
        return f"not a CT slice: the object is {kind or 'of an unknown class'}"
    if not accept_denoised and denoiser_of(header):
        return "already denoised by quietct"
    return _reason_by_type(header) or _reason_by_values(header)


def _reason_by_type(header: Header) -> str | None:
    image_type = header.text("FrameType") or header.text("ImageType")
    name = "" if image_type.upper().startswith("ORIGINAL") else header.text("SeriesDescription")
    technique = header.text("VolumeBasedCalculationTechnique")
    if _LOCALIZER.search(image_type or name):
        return "a localizer"
    if _SCREENSHOT.search(image_type):
        return "a screenshot or report page: its values are not HU"
    if match := _PROJECTION.search(f"{image_type} {technique}") or _DERIVED_BY_NAME.search(name):
        return f"a projection ({match[0].upper()}), not a slice"
    if match := _OTHER_QUANTITY.search(image_type) or _QUANTITY_BY_NAME.search(name):
        return f"its values are not HU: it is a map of {match[0].upper()}"
    return None


def _reason_by_values(header: Header) -> str | None:
    if (header.unsigned("SamplesPerPixel") or 1) > 1 or header.text("PhotometricInterpretation").startswith("PALETTE"):
        return "its values are not HU: it is a colour picture"
    if 8 in (header.unsigned("BitsAllocated"), header.unsigned("BitsStored")):
        return "its values are not HU: it is an 8-bit picture"
    mapped = [
        code.text("CodeValue")
        for mapping in header.items("RealWorldValueMappingSequence")
        for code in mapping.items("MeasurementUnitsCodeSequence")
    ]
    for unit in (header.text("RescaleType"), *mapped):
        if unit and unit.upper() not in _HU_UNITS and not unit.upper().startswith("HOUNS"):
            return f"its values are not HU: their unit is {'unspecified' if unit == 'US' else ascii(unit[:16])}"
    return None


def untested_uses(header: Header) -> tuple[str, ...]:
    regions = [code.text("CodeMeaning") for code in header.items("AnatomicRegionSequence")]
    keywords = ("BodyPartExamined", "ProtocolName", "SeriesDescription", "ImageType")
    text = " | ".join((*regions, *map(header.text, keywords)))
    text = re.sub(r"HEAD[ _-]?(FIRST|IN|TO)\b|(FEMORAL|PANCREA\w+|\bTO) HEAD", "", text, flags=re.IGNORECASE)
    with_study = f"{text} | {header.text('StudyDescription')}"
    uses = {
        "a head scan": _HEAD.search(text if header.text("BodyPartExamined") else with_study),
        "a scan of a child": _is_child(header) or _CHILD.search(with_study),
        "calcium scoring": _CALCIUM.search(with_study),
        "perfusion": _PERFUSION.search(with_study),
    }
    return tuple(f"The header suggests {use}, a use on which the model was not tested." for use in uses if uses[use])


def _is_child(header: Header) -> bool:
    age = re.fullmatch(r"(\d+) ?([DWMY])", header.text("PatientAge").upper())
    if age and int(age[1]):  # Anonymisers write an age of zero, and a birth date equal to the study's.
        return int(age[1]) / {"D": 365, "W": 52, "M": 12, "Y": 1}[age[2]] < _ADULT_YEARS
    born, scanned = read_date(header, "PatientBirthDate"), read_date(header, "StudyDate")
    if born and scanned and born < scanned:
        return (scanned.year - _ADULT_YEARS, scanned.month, scanned.day) < (born.year, born.month, born.day)
    return bool(age and age[2] == "D" and not born)
