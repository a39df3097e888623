"""The audit: does the residual, original minus denoised, hold anatomy?"""
