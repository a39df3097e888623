"""Selection rules in the JSON format of the MONAI Deploy App SDK's series selector.

The SDK's meaning is kept, down to its matching of multiple values by substring. Every matching series is taken.
"""

import json
import operator
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.datadict import dictionary_VR, keyword_dict

from quietct.dicom import limits
from quietct.dicom.header import Header
from quietct.errors import QuietCTError

_RELATIONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "!=": operator.ne}
_PLANES = ("sagittal", "coronal", "axial")
_SPACINGS = ("row_pixel_spacing", "col_pixel_spacing")
_NUMERIC_VRS = ("DS", "IS", "US", "UL")
_TEXT_VRS = ("AE", "AS", "CS", "DA", "DT", "LO", "LT", "PN", "SH", "ST", "TM", "UC", "UI", "UT")


class NothingSelected(QuietCTError):
    """There are CT series, but the rules match none of them."""


@dataclass(frozen=True)
class Rules:
    selections: list[dict[str, Any]]
    """The conditions of each selection."""

    @classmethod
    def read(cls, path: Path) -> "Rules":
        try:
            with path.open("rb") as file:
                content = file.read(limits.MOST_RULES_BYTES + 1)
            if len(content) > limits.MOST_RULES_BYTES:
                raise ValueError("it is larger than the limit of 1 MB")
            return cls(_checked_selections(json.loads(content)))
        except OSError as error:
            raise QuietCTError(f"{path}: cannot read the rules: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise QuietCTError(f"{path}: not usable as selection rules: {error}") from None

    def match(self, header: Header) -> bool:
        return any(all(_matches(header, *item) for item in conditions.items()) for conditions in self.selections)


def _checked_selections(document: Any) -> list[dict[str, Any]]:
    selections = document.get("selections") if isinstance(document, dict) else None
    if not isinstance(selections, list) or not selections:
        raise ValueError('it has no list of "selections"')
    conditions = [
        selection.get("conditions") or {} if isinstance(selection, dict) else None for selection in selections
    ]
    if not all(isinstance(each, dict) for each in conditions) or not any(conditions):
        raise ValueError('a selection needs "conditions", an object of DICOM keywords and values')
    return [{key: _checked(key, wanted) for key, wanted in each.items() if wanted} for each in conditions if each]


def _vr_of(keyword: str) -> str:
    return "DS" if keyword in _SPACINGS else dictionary_VR(keyword) if keyword in keyword_dict else ""


def _checked(keyword: str, wanted: Any) -> Any:
    if _vr_of(keyword) not in (*_NUMERIC_VRS, *_TEXT_VRS):
        raise ValueError(f"{keyword!r} is not the keyword of a DICOM text or number, such as SeriesDescription")
    if keyword == "ImageOrientationPatient" and str(wanted).strip().lower() not in _PLANES:
        raise ValueError(f"{keyword} must be Axial, Coronal or Sagittal")
    is_numeric_list = isinstance(wanted, list) and _vr_of(keyword) in _NUMERIC_VRS
    if isinstance(wanted, dict) or (is_numeric_list and not _is_comparison(wanted)):
        raise ValueError(f'{keyword} must be a value, a pattern, [low, high], or like [2, ">"]')
    if isinstance(wanted, str):
        try:
            re.compile(wanted)
        except re.error as error:
            raise ValueError(f"{keyword} is not a regular expression: {error}") from None
    return wanted


def _is_comparison(wanted: list[Any]) -> bool:
    if len(wanted) != 2 or not re.fullmatch(r"-?\d*\.?\d+", str(wanted[0])):
        return False
    return isinstance(wanted[1], int | float) or str(wanted[1]) in _RELATIONS


def _matches(header: Header, keyword: str, wanted: Any) -> bool:
    if keyword == "ImageOrientationPatient":
        cosines = header.numbers(keyword)
        axis = np.abs(np.cross(cosines[:3], cosines[3:])).argmax() if len(cosines) == 6 else None
        return axis is not None and _PLANES[axis] == wanted.strip().lower()
    if keyword in _SPACINGS:
        mm = dict(zip(_SPACINGS, header.numbers("PixelSpacing"), strict=False)).get(keyword)
        return mm is not None and _number_matches(mm, str(mm), wanted)
    vr = _vr_of(keyword)
    values = (str(header.unsigned(keyword) or ""),) if vr in ("US", "UL") else header.texts(keyword)
    if not any(values):
        return False
    if len(values) > 1 or (isinstance(wanted, list) and vr in _TEXT_VRS):
        listed = str(list(values)).lower()
        terms = [str(term).lower() for term in (wanted if isinstance(wanted, list) else [wanted])]
        return all(term[1:] not in listed if term.startswith("!") else term in listed for term in terms)
    if vr in _NUMERIC_VRS:
        number = header.unsigned(keyword) if vr in ("US", "UL") else header.number(keyword)
        return bool(number and _number_matches(number, values[0], wanted))
    return values[0].casefold() == str(wanted).casefold() or bool(re.search(str(wanted), values[0], re.IGNORECASE))


def _number_matches(number: float, as_written: str, wanted: Any) -> bool:
    if isinstance(wanted, str):
        return bool(re.fullmatch(wanted, as_written))
    if not isinstance(wanted, list):
        return bool(number == wanted)
    first, second = wanted
    return bool(
        _RELATIONS[second](number, float(first)) if isinstance(second, str) else float(first) <= number <= second
    )
