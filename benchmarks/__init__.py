"""Benchmarks on real CT. QUIETCT_TEST_DATA names the folder that holds `ct/`."""
