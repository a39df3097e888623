import json
import logging
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from quietct import cli
from quietct.demo import demo_volume
from quietct.denoise import denoise_volume
from quietct.dicom.synthetic import write_synthetic_series
from quietct.errors import QuietCTError
from quietct.networks.bundle import load_auditor, load_denoiser, shipped_bundle
from quietct.training.corpus import Example, split_by_patient
from quietct.training.pairs import read_pairs
from quietct.volume import Volume

BRIEF = {"batch_size": 2, "patch_size": 32, "trainer#validation_batches": 2}
SMALL = {**BRIEF, "network_def#encoder_channels": [16], "network_def#middle_channels": 16}


def weights(bundle):
    return torch.load(bundle / "models/model.pt", weights_only=True)


def validation_losses(bundle):
    return [event.value for event in EventAccumulator(str(bundle / "tensorboard")).Reload().Scalars("loss/validation")]


def train_arguments(routine, output, steps):
    options = {**SMALL, "dataset_dir": routine, "output_dir": output, "steps": steps, "validate_every": 20}
    config = shipped_bundle("erisnet") / "configs/train.json"
    return ["-m", "monai.bundle", "run", f"--config_file={config}", *(f"--{k}={v}" for k, v in options.items())]


def test_a_killed_run_resumes_to_the_same_weights_and_the_job_uses_them(routine, run_bundle, tmp_path):
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    with subprocess.Popen([sys.executable, *train_arguments(routine, killed, 120)]) as process:
        while not (killed / "checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert torch.load(killed / "checkpoint.pt")["progress"]["step"] < 120
    for output in (killed, whole):
        run_bundle("erisnet", "train", dataset_dir=routine, output_dir=output, steps=120, validate_every=20, **SMALL)
    torch.testing.assert_close(weights(killed), weights(whole), atol=2e-3, rtol=0)
    losses = validation_losses(whole)
    assert len(losses) == 6 and losses[-1] < losses[0] - 0.1

    assert cli.main(["run", "-i", str(routine / "p0"), "-o", str(tmp_path / "out"), "--bundle", str(whole)]) == 0
    assert "+local" in json.loads((tmp_path / "out/result.json").read_text())["series"][0]["denoiser"]


def test_two_processes_train_one_network(routine, run_bundle, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    loopback = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*launcher, *train_arguments(routine, tmp_path / "two", 20)], check=True, env=loopback, timeout=300)
    run_bundle(
        "erisnet", "train", dataset_dir=routine, output_dir=tmp_path / "one", steps=20, validate_every=20, **SMALL
    )
    # Had the second process's gradients not arrived, the first would have learned just what one alone does.
    assert (weights(tmp_path / "two")["head.weight"] - weights(tmp_path / "one")["head.weight"]).abs().max() > 1e-3


def test_fine_tuning_starts_from_the_shipped_weights_and_never_overwrites_a_bundle(routine, run_bundle, tmp_path):
    shipped = shipped_bundle("erisnet")
    options = {"dataset_dir": routine, "output_dir": tmp_path, "steps": 2, "refresh_at": [], **BRIEF}
    run_bundle("erisnet", "train", initial_weights=shipped / "models/model.pt", learning_rate=1e-5, **options)
    torch.testing.assert_close(weights(tmp_path), weights(shipped), atol=1e-3, rtol=0)
    for expected in ("other settings", "already holds weights"):
        with pytest.raises(RuntimeError) as raised:
            run_bundle("erisnet", "train", **options)
        assert expected in str(raised.value.__cause__)
        (tmp_path / "checkpoint.pt").unlink(missing_ok=True)


@pytest.mark.parametrize("overlay", ["paper", "redcnn", "ctformer"])
def test_the_papers_network_and_the_baselines_train_with_the_same_config(overlay, routine, run_bundle, tmp_path):
    options = {**BRIEF, "patch_size": 64 if overlay == "ctformer" else 24}
    run_bundle("erisnet", "train", overlay, dataset_dir=routine, output_dir=tmp_path, steps=3, **options)
    volume = demo_volume(slices=1, size=50, spacing_mm=4.0)
    assert np.abs(denoise_volume(volume, load_denoiser(tmp_path)).hu[0] - volume.hu[0]).max() > 0


@pytest.mark.parametrize("overlays", [[], ["paper"]])
def test_the_auditor_trains(overlays, routine, run_bundle, tmp_path):
    run_bundle("antihallucinet", "train", *overlays, dataset_dir=routine, output_dir=tmp_path, steps=3, **BRIEF)
    model = load_auditor(bundle=tmp_path)
    assert model.run(model.network, [np.random.default_rng(0).standard_normal((40, 40), np.float32)]).any()


def test_pairs_are_trained_on_and_misaligned_ones_reported(run_bundle, tmp_path, caplog):
    for patient, shift in (("A", 0), ("B", 0), ("moved", 4)):
        full, low = (demo_volume(slices=2, size=128, spacing_mm=2.5, noise_hu=hu, seed=hu) for hu in (5, 25))
        write_synthetic_series(full, tmp_path / "pairs" / patient / "High", PatientID=patient)
        moved = Volume(np.roll(low.hu, shift, 2), low.geometry)
        write_synthetic_series(moved, tmp_path / "pairs" / patient / "low", PatientID=f"anonymised apart {patient}")
    with caplog.at_level(logging.WARNING):
        assert {example.patient for example in read_pairs(tmp_path / "pairs")} == {"A", "B"}
    assert "moved" in caplog.text
    options = {
        "dataset_dir": tmp_path / "pairs",
        "output_dir": tmp_path / "trained",
        "steps": 240,
        "validate_every": 20,
    }
    run_bundle("erisnet", "train", "pairs", **options, **SMALL)
    losses = validation_losses(tmp_path / "trained")
    assert losses[-1] < losses[0]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.floats(0, 0.5))
def test_no_patient_is_on_both_sides_of_the_split(patients, fraction):
    examples = [Example(patient, np.zeros((1, 1), np.float32), (1, 1)) for patient in patients]
    if len(set(patients)) == 1:
        with pytest.raises(QuietCTError, match="two patients"):
            split_by_patient(examples, fraction)
        return
    split = split_by_patient(examples, fraction)
    assert split.training and split.validation and len(split.training + split.validation) == len(examples)
    assert not {e.patient for e in split.training} & {e.patient for e in split.validation}
