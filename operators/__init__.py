"""Operators for MONAI Deploy applications.

`DenoiseOperator` and `AuditOperator` follow the SDK's stock loader and selector. Those of quietct's own graph are in
`quietct.operators.job`.
"""

import importlib
import site
from pathlib import Path

# A wheel puts this start-up file in site-packages; an editable install does not.
site.addsitedir(str(Path(__file__).parent / "startup"))

_MODULES = {"DenoiseOperator": "denoise", "AuditOperator": "audit"}


def __getattr__(name: str) -> object:
    """Imports on first use: the stock operators bring in all of MONAI, which quietct's own graph can do without."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
