"""Fits NIQE's model of clean CT: `python -m quietct.validation.fit_niqe ROUTINE_SCANS MODEL.json`."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from quietct.dicom import find_series, load_volume
from quietct.metrics.niqe import patch_features
from quietct.physics.noise_level import noise_sd_hu

SLICES_A_PATIENT = 3
NOISIEST_HU = 15


def fit(folder: Path) -> dict[str, Any]:
    """From a few low-noise slices of each patient, so that no long scan dominates."""
    by_patient = defaultdict(list)
    for series in find_series(folder).series:
        volume = load_volume(series)
        for index in np.unique(np.linspace(0, len(volume) - 1, SLICES_A_PATIENT).astype(int)):
            hu = volume.measured_hu(index)
            if (noise_sd_hu(hu) or np.inf) <= NOISIEST_HU and len(features := patch_features(hu)):
                by_patient[series.patient_key].append(features)
    slices = [features for own in by_patient.values() for features in own[:SLICES_A_PATIENT]]
    patches = np.vstack(slices)
    counts = {"patients": len(by_patient), "slices": len(slices), "patches": len(patches)}
    covariance = np.cov(patches, rowvar=False)
    return {
        "format": 1,
        **counts,
        "mean": patches.mean(0).round(10).tolist(),
        "covariance": covariance.round(10).tolist(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    arguments.model.write_text(json.dumps(fit(arguments.scans)) + "\n")
