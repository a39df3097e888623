"""Exports often name files and folders after the patient, so paths are masked before they are shown or saved."""

import re
from collections.abc import Iterable
from pathlib import Path

_SHORTEST_WITHIN_A_WORD = 4


class PathMask:
    """Stars out the parts of a name, the ID and the birth date, in any letter case and with any separators."""

    def __init__(self, identifiers: Iterable[str]) -> None:
        parts = (part for text in identifiers for part in re.split(r"[\^=,\s]+", text))
        self._parts = {"".join(letter.lower()[0] for letter in part if letter.isalnum()) for part in parts}
        self._lengths = {len(part) for part in self._parts if len(part) > 1}

    def __call__(self, name: str) -> str:
        places = [place for place, letter in enumerate(name) if letter.isalnum()]
        squeezed, letters = "".join(name[place].lower()[0] for place in places), list(name)
        for length in self._lengths:
            for start in range(len(squeezed) - length + 1):
                if squeezed[start : start + length] in self._parts:
                    first, last = places[start], places[start + length - 1]
                    alone = not (name[:first][-1:].isalnum() or name[last + 1 :][:1].isalnum())
                    if alone or length >= _SHORTEST_WITHIN_A_WORD:
                        for place in places[start : start + length]:
                            letters[place] = "*"
        return printable(re.sub(r"\*+", "*", "".join(letters)))

    def in_text(self, text: str, paths: Iterable[Path]) -> str:
        """Masks only where the text names one of the files, so that a patient called Short cannot garble a reason."""
        for path in paths:
            if path.name in text:
                text = text.replace(str(path), path.name).replace(path.name, self(path.name))
        return printable(text)


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
