"""Serves the MONAI Label app, with safer defaults than `monailabel start_server` has."""

import argparse
import logging
import os
import sys
from pathlib import Path

_LOOPBACK = "127.0.0.1"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m quietct.label", description=__doc__)
    parser.add_argument("--studies", type=Path, required=True, help="a folder of NIfTI or NRRD volumes")
    parser.add_argument("--host", default=_LOOPBACK, help="the server has no login (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    arguments = parser.parse_args()
    if not arguments.studies.is_dir():
        parser.error(f"{arguments.studies} is not a folder")

    os.environ["MONAI_LABEL_APP_DIR"] = str(Path(__file__).parent)
    os.environ["MONAI_LABEL_STUDIES"] = str(arguments.studies.resolve())
    os.environ["MONAI_LABEL_DATASTORE_FILE_EXT"] = '["*.nii.gz", "*.nii", "*.nrrd"]'
    # By default any web page that the user visits may read the server's answers.
    os.environ.setdefault("MONAI_LABEL_CORS_ORIGINS", f'["http://{_LOOPBACK}:{arguments.port}"]')

    import pydicom
    import uvicorn
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    # pydicom-seg, which MONAI Label imports, asks for a module that pydicom 3 merged into `uid`.
    sys.modules["pydicom._storage_sopclass_uids"] = pydicom.uid
    from monailabel.app import app

    if arguments.host == _LOOPBACK:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"])
    logging.basicConfig(level=logging.WARNING)
    # The access log would hold image names, which are often patients' names.
    uvicorn.run(app, host=arguments.host, port=arguments.port, access_log=False)


if __name__ == "__main__":
    main()
