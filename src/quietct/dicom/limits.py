"""The largest input that is read. Each is checked from a header, before anything of that size is allocated."""

MOST_ROWS_OR_COLUMNS = 4096
MOST_SLICES = 20_000
MOST_SERIES_PIXELS = 2**33
MOST_FILE_BYTES = 8 * 2**30
MOST_HEADER_BYTES = 64 * 2**20
MOST_INFLATED_BYTES = 512 * 2**20
MOST_RULES_BYTES = 2**20
PIXEL_SPACING_MM = (0.01, 20.0)
FARTHEST_POSITION_MM = 1e6
