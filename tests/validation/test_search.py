import json
import math
import subprocess
import sys
from importlib.resources import files

import pytest
import torch
from monai.bundle import run

from quietct.errors import QuietCTError
from quietct.training.search import BundleTraining, main, search

CONFIGS = [str(files("quietct.bundles") / "erisnet/configs" / name) for name in ("train.json", "paper.json")]


class Bowl(BundleTraining):
    """A loss that is least at a learning rate of 0.001, and diverges above 0.004."""

    def __init__(self, trials_until_killed=math.inf):
        super().__init__({"network_def": {"encoder_channels": [32, 64], "residual": True}})
        self.trained, self.trials_until_killed = [], trials_until_killed

    def loss(self, override, folder):
        if len(self.trained) == self.trials_until_killed:
            raise KeyboardInterrupt
        self.trained.append(folder.name)
        return None if override["learning_rate"] > 0.004 else (math.log10(override["learning_rate"]) + 3) ** 2


def test_an_interrupted_search_ends_as_an_unbroken_one_and_finds_the_minimum(tmp_path_factory):
    unbroken, broken, trials = tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b"), {"coarse": 25, "fine": 15}
    best = search(Bowl(), unbroken, trials)
    assert best["override"]["learning_rate"] == pytest.approx(0.001, rel=0.3)
    with pytest.raises(KeyboardInterrupt):
        search(Bowl(17), broken, trials)
    resumed = Bowl()
    assert search(resumed, broken, trials) == best
    assert (resumed.trained[0], len(resumed.trained)) == ("coarse-018", 23)
    assert (broken / "trials.json").read_text() == (unbroken / "trials.json").read_text()
    with pytest.raises(QuietCTError, match="other settings"):
        search(Bowl(), broken, trials, seed=1)


def test_a_search_in_which_every_trial_diverges_says_so(tmp_path):
    diverging = Bowl()
    diverging.loss = lambda *_: None
    with pytest.raises(QuietCTError, match="no trial gave a finite loss"):
        search(diverging, tmp_path, {"coarse": 0, "fine": 12})


def test_a_real_search_survives_a_kill_and_its_result_trains(phantom_series, tmp_path, capsys):
    for seed, patient in enumerate("AB"):
        phantom_series(tmp_path / "data" / patient, slices=1, noise_hu=8.0, seed=seed, PatientID=patient)
    out, tiny = tmp_path / "search", {"steps": 2, "patch_size": 16}
    options = ["--config_file", *CONFIGS, "--dataset_dir", str(tmp_path / "data"), "--output_dir", str(out)]
    options += ["--coarse", "1", "--fine", "1", "--set", *(f"{key}={value}" for key, value in tiny.items())]
    with subprocess.Popen([sys.executable, "-m", "quietct.training.search", *options], stdout=subprocess.PIPE) as first:
        line = first.stdout.readline()
        first.kill()
    assert line.startswith(b"coarse-001: validation loss")

    assert main(options) == 0
    assert "coarse-001: validation loss" not in capsys.readouterr().out
    trials = json.loads((out / "trials.json").read_text())["trials"]
    best = json.loads((out / "best.json").read_text())
    assert list(trials) == ["coarse-001", "fine-001"]
    assert best == min(trials.values(), key=lambda trial: trial["loss"])["override"]

    folders = {"dataset_dir": str(tmp_path / "data"), "output_dir": str(tmp_path / "trained")}
    run(config_file=[*CONFIGS, str(out / "best.json")], **folders, **tiny)
    weights = torch.load(tmp_path / "trained/models/model.pt", weights_only=True)
    assert (
        sum(name.endswith("running_mean") for name in weights if name.startswith("dncnn"))
        == best["network_def#dncnn_blocks"]
    )
    assert weights["head.weight"].shape[1] == best["network_def#decoder_channels"][0]


@pytest.mark.parametrize(("options", "cause"), [([], "no CT series"), (["--set", "stpes=3"], "no 'stpes'")])
def test_bad_input_gives_one_line(options, cause, tmp_path, capsys):
    assert (
        main(["--config_file", *CONFIGS, "--dataset_dir", str(tmp_path), "--output_dir", str(tmp_path), *options]) == 1
    )
    assert cause in capsys.readouterr().err.splitlines()[-1]
