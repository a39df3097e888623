"""Training, as the bundles' configs assemble it."""
