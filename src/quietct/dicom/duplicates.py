"""Finds slices that were sent twice. The pixels decide, since UIDs are both reused and replaced."""

import hashlib
from contextlib import suppress

from quietct.dicom.loading import slice_readers
from quietct.dicom.slices import SliceSource
from quietct.dicom.stacks import Stack, group_by
from quietct.errors import QuietCTError


def split_off_copies(slices: Stack) -> tuple[Stack, dict[SliceSource, SliceSource]]:
    """The slices to keep, and each copy with the slice that it repeats."""
    suspects = [alike for alike in group_by(slices, lambda s: (s.plane, s.labels, s.time)) if len(alike) > 1]
    digests = _hu_digests([source for alike in suspects for source in alike])
    copies: dict[SliceSource, SliceSource] = {}
    for alike in suspects:
        sound = sorted(filter(digests.get, alike), key=lambda source: (source.instance_number or 0, source.sop_uid))
        for same in group_by(sound, digests.get):
            copies |= dict.fromkeys(same[1:], same[0])
        by_uid = {source.sop_uid: source for source in sound if source.sop_uid}
        copies |= {each: by_uid[each.sop_uid] for each in alike if each not in digests and each.sop_uid in by_uid}
    return [source for source in slices if source not in copies], copies


def _hu_digests(slices: Stack) -> dict[SliceSource, bytes]:
    """Of those that can be decoded."""
    digests = {}
    for in_file in group_by(slices, lambda source: source.path):
        with suppress(QuietCTError):
            for index, read in slice_readers(in_file):
                digests[in_file[index]] = hashlib.sha256(read().data).digest()
    return digests
