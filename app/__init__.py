"""The MONAI Deploy application. `python -m quietct.app` runs it."""
