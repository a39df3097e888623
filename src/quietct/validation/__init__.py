"""A site's own validation of any denoiser: metrics, regions, phantom physics and a reader study."""
