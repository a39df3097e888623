"""Denoised volumes in the datastore. Slicer loads an image from there with its HU, and any result as a label map."""

import time
from pathlib import Path
from typing import Any

from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.strategy import Strategy

from quietct.errors import QuietCTError


def origin_of(datastore: Datastore, image_id: str) -> dict[str, Any] | None:
    """For a volume that `add_denoised` stored: its source's `image` and `key`, the `strength` and the `time`."""
    return datastore.get_image_info(image_id).get("quietct")


def add_denoised(datastore: Datastore, image_id: str, key: str, strength: float, path: Path) -> str:
    denoised_id = f"{image_id}-denoised-{strength * 100:g}"
    if denoised_id in datastore.list_images() and not origin_of(datastore, denoised_id):
        raise QuietCTError(f"the datastore already holds an image {denoised_id}, which quietct did not make")
    origin = {"image": image_id, "key": key, "strength": strength, "time": time.time()}
    return datastore.add_image(denoised_id, str(path), {"quietct": origin})


class LatestDenoised(Strategy):
    def __init__(self) -> None:
        super().__init__("The volume that was denoised last")

    def __call__(self, request: dict[str, Any], datastore: Datastore) -> dict[str, str] | None:
        times = {image: origin["time"] for image in datastore.list_images() if (origin := origin_of(datastore, image))}
        return {"id": max(times, key=times.__getitem__)} if times else None
