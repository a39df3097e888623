"""The app, in the file in which MONAI Label looks for it."""

from typing import Any

from fastapi import HTTPException
from monailabel.interfaces.app import MONAILabelApp

from quietct import __version__
from quietct.errors import QuietCTError
from quietct.job.settings import Settings
from quietct.label.store import LatestDenoised
from quietct.label.tasks import AuditTask, DenoiseTask

_UNPROCESSABLE = 422


class QuietCTLabelApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        description = "Denoises low-dose CT and audits whether the denoiser changed anatomy"
        super().__init__(app_dir, studies, conf, name="quietct", description=description, version=__version__)

    def init_infers(self) -> dict[str, Any]:
        settings = Settings.from_environment()
        return {"audit": AuditTask(settings, self.datastore()), "denoise": DenoiseTask(settings, self.datastore())}

    def init_strategies(self) -> dict[str, Any]:
        return super().init_strategies() | {"denoised": LatestDenoised()}

    def infer(self, request: dict[str, Any], datastore: Any = None) -> Any:
        try:
            # The tasks are handed only the image's path.
            return super().infer(request | {"image_id": request["image"]}, datastore)
        except QuietCTError as error:
            # Slicer shows this text. Any other exception reaches it as "Internal Server Error".
            raise HTTPException(_UNPROCESSABLE, str(error)) from error
