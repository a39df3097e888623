"""quietct as a MONAI transform."""

from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform
from monai.utils import MetaKeys, SpaceKeys, convert_to_dst_type

from quietct import api
from quietct.errors import QuietCTError
from quietct.formats.grid import RAS_TO_LPS


class DenoiseCTd(MapTransform):
    """Denoises each key's image, and adds the audit's verdict and RSI as `<key>_verdict` and `<key>_rsi`.

    An image is a MetaTensor in HU, with or without a single channel in front. Put this straight after loading:
    resampling changes the noise, and intensity scaling loses the HU.
    """

    def __init__(
        self,
        keys: KeysCollection,
        strength: float | None = None,
        guard: bool = True,
        device: str | None = None,
        bundle: Path | str | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self._options: dict[str, Any] = {"strength": strength, "guard": guard, "device": device, "bundle": bundle}

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        items = dict(data)
        for key in self.key_iterator(items):
            image = items[key]
            if not isinstance(image, MetaTensor):
                raise QuietCTError(f"{key}: needs a MetaTensor, whose affine gives the pixel spacing")
            if image.pending_operations:
                raise QuietCTError(f"{key}: has lazy operations pending; denoise before any spatial transform")
            hu, affine = image.detach().cpu().numpy(), image.affine.cpu().numpy()
            if image.meta.get(MetaKeys.SPACE) == SpaceKeys.LPS:
                affine = RAS_TO_LPS @ affine
            channel_first = hu.shape[0] == 1 and hu.ndim == len(image.meta.get(MetaKeys.SPATIAL_SHAPE, "xyz")) + 1
            result = api.denoise(hu[0] if channel_first else hu, affine=affine, **self._options)
            denoised = result.denoised.reshape(hu.shape)
            items[key] = convert_to_dst_type(denoised, image, dtype=denoised.dtype)[0]
            items[f"{key}_verdict"] = result.verdict
            items[f"{key}_rsi"] = (
                float("nan") if result.audit.rsi is None else result.audit.rsi
            )  # None cannot be batched.
        return items
