"""The two tasks. Each answers with a file, and with the audit as result.json gives it."""

import shutil
import tempfile
import threading
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from quietct.api import denoise_and_audit
from quietct.audit.comparison import audit_other
from quietct.audit.result import Audit, spot_mask
from quietct.errors import QuietCTError
from quietct.formats.image_file import ImageFile, image_suffix
from quietct.job.record import audit_entries
from quietct.job.settings import Settings
from quietct.label.store import add_denoised, origin_of
from quietct.networks.bundle import load_auditor, load_denoiser
from quietct.pairing import SliceView
from quietct.volume import Slices, Volume

# Slicer shows only the label map, so a `review` that has no finding to point at marks all of the audited region.
LABELS = {"removed structure": 1, "added structure": 2, "review the whole series": 3}
Request = dict[str, Any]
# A volume already takes all cores, and MONAI Label's batches call from several threads.
_ONE_AT_A_TIME = threading.Lock()


class _Task(InferTask):
    def __init__(self, settings: Settings, datastore: Datastore, kind: InferType, labels: Any, text: str) -> None:
        default = load_denoiser(settings.bundle, settings.device).strength
        self.strength = float(default if settings.strength is None else settings.strength)
        self.settings, self.datastore = settings, datastore
        super().__init__(kind, labels, 3, text, {"strength": self.strength})

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: Request) -> tuple[str, dict[str, Any]]:
        suffix = request.get("result_extension") or image_suffix(Path(request["image"])) or ".nrrd"
        if suffix not in (".nrrd", ".nii", ".nii.gz"):
            raise QuietCTError("result_extension is .nrrd, .nii or .nii.gz")
        with _ONE_AT_A_TIME, tempfile.TemporaryDirectory() as folder:
            reply = self.answer(request, result := Path(folder) / f"result{suffix}")
            # MONAI Label deletes the file once it has been sent.
            with tempfile.NamedTemporaryFile(suffix=suffix, delete=False) as kept, result.open("rb") as content:
                shutil.copyfileobj(content, kept)
        return kept.name, reply

    def answer(self, request: Request, result: Path) -> dict[str, Any]:
        raise NotImplementedError

    def settings_for(self, request: Request) -> Settings:
        return Settings.from_environment(**asdict(self.settings) | {"strength": request.get("strength", self.strength)})

    def stored(self, image_id: str) -> ImageFile:
        return _open(self.datastore.get_image_uri(image_id))


class DenoiseTask(_Task):
    def __init__(self, settings: Settings, datastore: Datastore) -> None:
        # Not a segmentation, so that Slicer does not offer it and cut the HU into segments.
        super().__init__(settings, datastore, InferType.OTHERS, None, "The denoised volume, as float32 HU")

    def answer(self, request: Request, result: Path) -> dict[str, Any]:
        scan = _open(request["image"])
        denoised, audit = _denoise(scan, self.settings_for(request))
        scan.write(denoised.hu, result)
        return _reply(audit, scan)


class AuditTask(_Task):
    def __init__(self, settings: Settings, datastore: Datastore) -> None:
        text = "Where denoising changed structure. No segment means that the audit passed."
        super().__init__(settings, datastore, InferType.SEGMENTATION, LABELS, text)
        self.config()["denoised_image"] = ""

    def answer(self, request: Request, result: Path) -> dict[str, Any]:
        image_id, settings, stored_as = request["image_id"], self.settings_for(request), {}
        if other := str(request.get("denoised_image") or "").strip():
            scan = _open(request["image"])
            comparison = audit_other(scan.load(), self.stored(other).load(), load_auditor(settings.device))
            audit, scan = comparison.audit, scan.subset(comparison.pairing.a_indices) if comparison.pairing else scan
        else:
            # Slicer audits each volume that it opens. Ours gets the audit of its making, restored findings included.
            if origin := origin_of(self.datastore, image_id):
                image_id, settings = origin["image"], replace(settings, strength=origin["strength"])
            scan = self.stored(image_id) if origin else _open(request["image"])
            if origin and origin["key"] != scan.key:
                raise QuietCTError("the original of this volume has been replaced: audit the new original")
            denoised, audit = _denoise(scan, settings)
            if image_id in self.datastore.list_images() and audit.verdict != "not_auditable":
                scan.write(denoised.hu, path := result.with_name(f"denoised{image_suffix(scan.path)}"))
                denoised_id = add_denoised(self.datastore, image_id, scan.key, settings.strength or 0, path)
                stored_as = {"denoised_image": denoised_id}
        if audit.region is None:
            # An empty label map would read as a pass.
            raise QuietCTError(f"not auditable: {' '.join(audit.reasons)}")
        scan.write(_label_map(audit, audit.region, scan.geometry.spacing_mm), result, np.uint8)
        return _reply(audit, scan) | stored_as | {"label_names": LABELS}


def _open(path: str) -> ImageFile:
    if not path:
        raise QuietCTError("the datastore has no image of that name")
    return ImageFile(Path(path))


def _denoise(scan: ImageFile, settings: Settings) -> tuple[Volume, Audit]:
    if scan.denoised_by_us:
        raise QuietCTError(f"{scan.path.name}: already denoised by quietct")
    return denoise_and_audit(scan.load(), settings)


def _reply(audit: Audit, scan: ImageFile) -> dict[str, Any]:
    return audit_entries(audit, scan) | {"notes": list(audit.notes)}


def _label_map(audit: Audit, region: Slices, spacing_mm: tuple[float, float]) -> Slices:
    background = LABELS["review the whole series"] if audit.verdict == "review" and not audit.findings else 0

    def labels(index: int) -> np.ndarray:
        image = region[index].astype(np.uint8) * background
        for finding in audit.findings:
            for spot in finding.spots:
                if spot.index == index:
                    image[spot_mask(spot, image.shape, spacing_mm)] = LABELS[f"{finding.kind} structure"]
        return image

    return SliceView(region.shape, labels)
