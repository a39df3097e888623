"""The detectability index of AAPM TG-233, for the non-prewhitening observer."""

import numpy as np
from scipy.special import j1

from quietct.metrics.nps import NoiseSpectrum
from quietct.metrics.ttf import Rod


def detectability(rod: Rod, noise: NoiseSpectrum, diameter_mm: float, contrast_hu: float) -> float:
    """d' of a disc, blurred as the rod's edge is, in that noise. NaN without noise."""
    frequencies = np.linspace(1e-6, noise.frequencies_per_mm[-1], 2000)
    disc = contrast_hu * diameter_mm / 2 * j1(np.pi * diameter_mm * frequencies) / frequencies
    signal = (disc * np.interp(frequencies, rod.frequencies_per_mm, rod.ttf)) ** 2 * 2 * np.pi * frequencies
    power = np.interp(frequencies, noise.frequencies_per_mm, noise.power_hu2_mm2)
    variance = np.trapezoid(signal * power, frequencies)
    return float(np.trapezoid(signal, frequencies) / np.sqrt(variance)) if noise.sd_hu > 1e-3 else np.nan
