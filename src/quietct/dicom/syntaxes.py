"""The transfer syntaxes that are read."""

from pydicom import uid


def _jpeg_family(*numbers: int) -> tuple[str, ...]:
    return tuple(f"1.2.840.10008.1.2.4.{number}" for number in numbers)


NATIVE = (
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
ENCAPSULATED_UNCOMPRESSED = "1.2.840.10008.1.2.1.98"
ALWAYS_LOSSY = _jpeg_family(50, 51, 53, 55)
USUALLY_LOSSY = _jpeg_family(81, 91, 203)
CODECS = {
    **dict.fromkeys(_jpeg_family(50, 51, 53, 55, 57, 70), "jpeg8_decode"),
    **dict.fromkeys(_jpeg_family(80, 81), "jpegls_decode"),
    **dict.fromkeys(_jpeg_family(90, 91, 201, 202, 203), "jpeg2k_decode"),
}
"""The function of imagecodecs for each. It loads a codec only when that is first used."""
