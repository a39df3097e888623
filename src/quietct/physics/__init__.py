"""CT physics on arrays."""
