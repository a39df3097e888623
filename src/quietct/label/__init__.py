"""A MONAI Label app. `python -m quietct.label` serves it."""
