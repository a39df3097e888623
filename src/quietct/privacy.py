"""Exports name files after the patient, and staff type names into descriptions, so both are masked."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_FIRST_UNSPACED_LETTER = "\u2e80"
"""Chinese, Japanese and Korean put no spaces between words."""


class PatientMask:
    """Stars out the parts of a name, the ID and the birth date, whatever their letter case, accents and separators.

    A part is masked as a word from `shortest` letters on, and inside a word from two more.
    """

    def __init__(self, identifiers: Iterable[str], shortest: int = 2) -> None:
        self._parts = {_folded(part) for text in identifiers for part in _spellings(text)}
        self._lengths, self._shortest = {len(part) for part in self._parts if len(part) > 1}, shortest

    def __call__(self, text: str) -> str:
        places = [place for place, letter in enumerate(text) for _ in _folded(letter)]
        squeezed, letters = "".join(map(_folded, text)), list(text)
        for length in self._lengths:
            for start in range(len(squeezed) - length + 1):
                if squeezed[start : start + length] in self._parts:
                    first, last = places[start], places[start + length - 1]
                    within = text[:first][-1:].isalnum() or text[last + 1 :][:1].isalnum()
                    if length >= self._shortest + 2 * within or text[first] >= _FIRST_UNSPACED_LETTER:
                        for place in places[start : start + length]:
                            letters[place] = "\0"
        return printable(re.sub("\0+", "*", "".join(letters)))

    def in_text(self, text: str, paths: Iterable[Path]) -> str:
        """Masks only where the text names one of the files, so that a patient called Short cannot garble a reason."""
        for path in paths:
            if path.name in text:
                text = text.replace(str(path), path.name).replace(path.name, self(path.name))
        return printable(text)


def _spellings(identifier: str) -> Iterator[str]:
    if match := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", identifier):
        yield from (match[3] + match[2] + match[1], match[2] + match[3] + match[1])
    for name in identifier.split("="):
        parts = re.split(r"[\^,\s]+", name)
        parts += ["".join(parts[:2]), "".join(parts[1::-1]), *(re.split(r"[\^ -]", name) if "^" in name else ())]
        yield from (spelling for part in parts for spelling in (part, part.lower().translate(_UMLAUTS)))


@lru_cache(maxsize=4096)
def _folded(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text).casefold() if letter.isalnum())


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
