"""The marks by which our own output is known again, even after an anonymiser has removed some of them."""

from quietct.dicom.header import Header

PRODUCT = "quietct"
DENOISED_IMAGE_TYPE = "QUIETCT_DENOISED"
SIMULATED_IMAGE_TYPE = "QUIETCT_LOW_DOSE"
DENOISED_BY = "Denoised by "


def denoiser_of(header: Header) -> str | None:
    """The model's name, if quietct denoised this image or one that it was made from."""
    for equipment in header.items("ContributingEquipmentSequence"):
        contribution = equipment.text("ContributionDescription")
        if equipment.text("Manufacturer") == PRODUCT and contribution.startswith(DENOISED_BY):
            return contribution.removeprefix(DENOISED_BY)
    return PRODUCT if DENOISED_IMAGE_TYPE in header.texts("ImageType") else None
