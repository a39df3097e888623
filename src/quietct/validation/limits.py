"""What the acceptance report checks. The defaults are this project's own aims, not a standard."""

LIMITS = {
    "ct_number_shift_hu": ("Largest shift of a CT number, HU", "at most", 3.0),
    "noise_reduction_percent": ("Noise reduction, %", "at least", 50.0),
    "mean_frequency_fall_percent": ("Fall of the noise's mean frequency, %", "at most", 25.0),
    "ttf50_fall_percent": ("Largest fall of TTF50, %", "at most", 5.0),
    "detectability_fall_percent": ("Largest fall of detectability, %", "at most", 5.0),
    "psnr_gain_db": ("PSNR gain, dB", "at least", 0.0),
    "ssim_gain": ("SSIM gain", "at least", 0.0),
    "lowest_mean_score": ("Readers' lowest mean score", "at least", 3.0),
    "series_not_passed": ("Series that did not pass the audit", "at most", 0.0),
}
