"""Image-quality measures on arrays of HU."""
