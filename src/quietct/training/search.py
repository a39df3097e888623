"""Searches ErisNet's hyperparameters with Hyperopt's TPE: the paper's coarse space, then its fine one."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from hyperopt import STATUS_FAIL, STATUS_OK, Trials, fmin, hp, tpe
from hyperopt.exceptions import AllTrialsFailed
from monai.bundle import ConfigParser

from quietct.errors import QuietCTError
from quietct.report.atomic import replacing

Point = dict[str, Any]

_HIGHEST_RATE = 1e-2  # Both of the paper's ranges stop short of the 0.003 that it then uses.
_RANDOM_TRIALS = 10  # At the start of each stage, before TPE has anything to learn from.
_VALIDATION_PATCHES = 240  # A multiple of every batch size, so that all trials are scored on the same patches.


def _space(dropout: tuple[float, float], lowest_rate: float, **choices: Sequence[int]) -> Point:
    return {
        "dropout": hp.uniform("dropout", *dropout),
        "learning_rate": hp.loguniform("learning_rate", math.log(lowest_rate), math.log(_HIGHEST_RATE)),
        **{name: hp.choice(name, options) for name, options in choices.items()},
    }


SPACES = {
    "coarse": _space(
        (0.2, 0.6), 1e-6, encoder=(64, 96, 128), middle=(64, 96, 128), decoder=(64, 96, 128),
        dncnn_blocks=(2, 4, 6, 8), batch_size=(2, 4, 6, 8),
    ),
    "fine": _space(
        (0.4, 0.5), 1e-5, encoder=(64, 96, 112), middle=(96, 112, 128), decoder=(64, 96, 112),
        dncnn_blocks=(3, 4, 5), batch_size=(4, 6, 8),
    ),
}  # fmt: skip


class BundleTraining:
    """Trains with a bundle's config. The scans are read once, for all trials."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    @cached_property
    def split(self) -> Any:
        return self._parser({}).get_parsed_content("split")

    def override(self, point: Point) -> Point:
        """A sampled width is that of the widest level; the others keep their proportions."""
        network = self.config["network_def"]
        levels = network["encoder_channels"]

        def widths(widest: int) -> list[int]:
            return [round(widest * level / max(levels)) for level in levels]

        return {
            "learning_rate": float(point["learning_rate"]),
            "batch_size": point["batch_size"],
            "network_def#dropout": float(point["dropout"]),
            "network_def#encoder_channels": widths(point["encoder"]),
            "network_def#middle_channels": point["middle"],
            "network_def#decoder_channels": None if network["residual"] else widths(point["decoder"]),
            "network_def#dncnn_blocks": point["dncnn_blocks"],
        }

    def loss(self, override: Point, folder: Path) -> float | None:
        """None if training diverges."""
        batches = _VALIDATION_PATCHES // override["batch_size"]
        parser = self._parser({**override, "output_dir": str(folder), "trainer#validation_batches": batches})
        parser["split"] = self.split
        parser.get_parsed_content("initialize")
        trainer = parser.get_parsed_content("trainer")
        try:
            loss = trainer.run()
        except QuietCTError as error:
            print(f"{folder.name}: {error}", file=sys.stderr)
            return None
        return loss if math.isfinite(loss) else None

    def _parser(self, changes: Point) -> ConfigParser:
        parser = ConfigParser(json.loads(json.dumps(self.config)))
        parser.update(changes)
        return parser


def search(training: BundleTraining, folder: Path, trials: dict[str, int], seed: int = 0) -> Point:
    """Returns the best trial. TPE is seeded, so resuming is running again with the recorded losses."""
    log_path = folder / "trials.json"
    log: Point = {"format": 1, "seed": seed, "config": training.config, "trials": {}}
    if log_path.exists():
        earlier = json.loads(log_path.read_text())
        if {**earlier, "trials": {}} != log:
            raise QuietCTError(f"{log_path}: this search began with other settings; choose another folder")
        log = earlier

    def run_trial(name: str, point: Point) -> float | None:
        override = training.override(point)
        trial = log["trials"].setdefault(name, {"override": override})
        if trial["override"] != override:
            raise QuietCTError(f"{log_path}: Hyperopt no longer proposes the recorded {name}; choose another folder")
        if "loss" not in trial:
            _write(log_path, log)
            trial["loss"] = training.loss(override, folder / name)
            _write(log_path, log)
            (folder / name / "checkpoint.pt").unlink(missing_ok=True)
            print(f"{name}: validation loss {trial['loss']}", flush=True)
        return trial["loss"]

    for stage, count in trials.items():
        _minimise(stage, count, seed, run_trial)
    finished = [{"name": name, **trial} for name, trial in log["trials"].items() if trial.get("loss") is not None]
    if not finished:
        raise QuietCTError(f"{log_path}: no trial gave a finite loss")
    best = min(finished, key=lambda trial: trial["loss"])
    _write(folder / "best.json", best["override"])
    return best


def _minimise(stage: str, count: int, seed: int, run_trial: Callable[[str, Point], float | None]) -> None:
    history = Trials()

    def objective(point: Point) -> Point:
        loss = run_trial(f"{stage}-{len(history):03d}", point)
        return {"status": STATUS_FAIL} if loss is None else {"status": STATUS_OK, "loss": loss}

    rng = np.random.default_rng([seed, list(SPACES).index(stage)])
    suggest = partial(tpe.suggest, n_startup_jobs=_RANDOM_TRIALS)
    with suppress(AllTrialsFailed):  # The other stage may still succeed.
        fmin(objective, SPACES[stage], suggest, count, trials=history, rstate=rng, verbose=False, return_argmin=False)


def _write(path: Path, content: Point) -> None:
    with replacing(path) as unfinished:
        unfinished.write_text(json.dumps(content, indent=2) + "\n")


def _setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    return key, json.loads(value)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m quietct.training.search", description=__doc__)
    parser.add_argument("--config_file", nargs="+", required=True, help="train.json, then its overlays")
    parser.add_argument("--dataset_dir", required=True)
    parser.add_argument("--output_dir", type=Path, required=True)
    for stage in SPACES:
        parser.add_argument(f"--{stage}", type=int, default=100, metavar="TRIALS", help="default: 100")
    parser.add_argument("--seed", type=int, default=0, help="of the search; training has its own")
    parser.add_argument("--set", type=_setting, nargs="+", default=[], metavar="KEY=JSON", help="such as steps=2000")
    arguments = parser.parse_args(argv)
    try:
        config = ConfigParser(ConfigParser.load_config_files(arguments.config_file))
        if unknown := [key for key, _ in arguments.set if key not in config]:
            raise QuietCTError(f"the config has no {unknown[0]!r} to set")
        config.update({**dict(arguments.set), "dataset_dir": arguments.dataset_dir})
        arguments.output_dir.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(arguments.output_dir / ".lock", timeout=0):
            trials = {stage: getattr(arguments, stage) for stage in SPACES}
            best = search(BundleTraining(config.get()), arguments.output_dir, trials, arguments.seed)
    except (QuietCTError, OSError, RuntimeError) as error:
        cause = error.__cause__ if isinstance(error, RuntimeError) else error  # MONAI wraps what a component raises.
        if not isinstance(cause, QuietCTError | OSError):
            raise
        print(f"quietct: {cause}", file=sys.stderr)
        return 1
    print(f"Best: {best['name']}, validation loss {best['loss']:.6g}, in {arguments.output_dir / 'best.json'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
