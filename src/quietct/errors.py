"""The error that users see."""


class QuietCTError(Exception):
    """A cause that the user can act on. The message is one line, names the file, and holds no patient data."""
