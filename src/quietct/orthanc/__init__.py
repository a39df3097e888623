"""Denoises and audits what arrives in an Orthanc server, through its REST interface."""
