"""Denoise low-dose CT, and audit whether the denoiser changed anatomy."""

__version__ = "0.1.0"
