"""Watches a denoiser over many studies, for the moment at which it starts to behave otherwise."""
