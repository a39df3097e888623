"""The parts of a job that `quietct.pipeline` puts together."""
