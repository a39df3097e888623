"""The training loop: validation, TensorBoard, resuming, and several processes under torchrun."""

import copy
import logging
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.tensorboard import SummaryWriter

from quietct.errors import QuietCTError
from quietct.networks.bundle import load_weights
from quietct.networks.network import Network
from quietct.networks.precision import cpu_has_bfloat16
from quietct.training.optimizers import Optimizers
from quietct.training.task import Task
from quietct.training.trained_bundle import start_bundle

logger = logging.getLogger(__name__)


def _save(content: Any, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save(content, partial)
    partial.replace(path)


def _mixed_precision(device: torch.device) -> torch.autocast:
    native = torch.cuda.is_bf16_supported(including_emulation=False) if device.type == "cuda" else cpu_has_bfloat16()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


@torch.no_grad()
def validation_loss(network: nn.Module, task: Task, batches: int, batch_size: int) -> float:
    """On held-back patients, with the same patches every time."""
    device, rng = next(network.parameters()).device, np.random.default_rng(0)
    with _mixed_precision(device):
        losses = [task.loss(network.eval(), task.batch(batch_size, rng, True).to(device)) for _ in range(batches)]
    return float(torch.stack(losses).mean())


class _Loss(nn.Module):
    """DistributedDataParallel sees only what goes through `forward`."""

    def __init__(self, network: nn.Module, task: Task) -> None:
        super().__init__()
        self.network, self.task = network, task

    def forward(self, batch: Tensor) -> Tensor:
        return self.task.loss(self.network, batch)


@dataclass
class _Progress:
    step: int = 0
    best_loss: float = float("inf")
    best: dict[str, Tensor] = field(default_factory=dict)
    teacher: dict[str, Tensor] = field(default_factory=dict)
    """The weights that last refreshed the task, so that a resumed run has the same data."""


@dataclass
class Trainer:
    """Makes `output_dir` a bundle, whose weights are the running average that validated best."""

    network: Network
    task: Task
    output_dir: str
    steps: int
    batch_size: int
    learning_rate: float
    optimizer: str = "muon"
    validate_every: int = 1000
    validation_batches: int = 30
    initial_weights: str | None = None
    seed: int = 0

    def run(self) -> float:
        """Trains, from the last checkpoint if there is one, and returns the best validation loss."""
        self.rank = int(os.environ.get("RANK", "0"))
        on_gpu = torch.cuda.is_available()
        self.device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if on_gpu else "cpu")
        if self.initial_weights:
            load_weights(self.network, Path(self.initial_weights))
        self.network.train().to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        decay = 1 - 1 / np.clip(self.steps / 50, 1, 500)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(decay))
        self.optimizers = Optimizers(self.network, self.optimizer)
        self.checkpoint = Path(self.output_dir) / "checkpoint.pt"
        if (Path(self.output_dir) / "models" / "model.pt").exists() and not self.checkpoint.exists():
            raise QuietCTError(f"{self.output_dir}: already holds weights; choose another output_dir")
        self.progress = self._resume() if self.checkpoint.exists() else _Progress()
        if self.rank == 0:
            start_bundle(Path(self.output_dir), self.network)
        if "WORLD_SIZE" not in os.environ:
            return self._train(_Loss(self.network, self.task))
        distributed.init_process_group("nccl" if on_gpu else "gloo")
        try:
            return self._train(nn.parallel.DistributedDataParallel(_Loss(self.network, self.task)))
        finally:
            distributed.destroy_process_group()

    def _train(self, loss_of: nn.Module) -> float:
        refresh_steps = {round(share * self.steps) for share in self.task.refresh_at}
        losses, data_s, started = [], 0.0, time.perf_counter()
        for step in range(self.progress.step, self.steps):
            if step in refresh_steps:
                self.progress.teacher = copy.deepcopy(self.average.module.state_dict())
                self._refresh(self.average.module)
            asked = time.perf_counter()
            rng = np.random.default_rng([self.seed, self.rank, step])
            batch = self.task.batch(self.batch_size, rng).to(self.device)
            data_s += time.perf_counter() - asked
            with _mixed_precision(self.device):
                loss = loss_of(batch)
            if not loss.isfinite():
                raise QuietCTError(f"the loss is not finite at step {step}: lower the learning rate")
            loss.backward()
            warm_up, decay = (step + 1) / min(100, self.steps / 10), (1 - step / self.steps) / 0.8
            self.optimizers.step(self.learning_rate * min(warm_up, decay, 1))
            self.average.update_parameters(self.network)
            losses.append(loss.item())
            self.progress.step = step + 1
            if self.rank == 0 and (self.progress.step % self.validate_every == 0 or self.progress.step == self.steps):
                self._validate(float(np.mean(losses)), data_s / (time.perf_counter() - started))
                losses, data_s, started = [], 0.0, time.perf_counter()
        return self.progress.best_loss

    def _refresh(self, teacher: nn.Module) -> None:
        with _mixed_precision(self.device):
            self.task.refresh(teacher.eval())

    def _validate(self, training_loss: float, data_share: float) -> None:
        progress = self.progress
        loss = validation_loss(self.average.module, self.task, self.validation_batches, self.batch_size)
        if loss < progress.best_loss:
            progress.best_loss = loss
            weights = self.average.module.state_dict()
            progress.best = {name: value.cpu().contiguous().clone() for name, value in weights.items()}
        state = {"network": self.network.state_dict(), "average": self.average.state_dict()}
        optimizers = [part.state_dict() for part in self.optimizers.parts]
        _save({**state, "optimizers": optimizers, "progress": vars(progress), "run": self._identity()}, self.checkpoint)
        self._save_best(progress)
        with SummaryWriter(str(Path(self.output_dir) / "tensorboard")) as board:
            board.add_scalar("loss/training", training_loss, progress.step)
            board.add_scalar("loss/validation", loss, progress.step)
        message = "step %d of %d: training loss %.4f, validation loss %.4f, %.0f%% of the time on data"
        logger.info(message, progress.step, self.steps, training_loss, loss, 100 * data_share)

    def _save_best(self, progress: _Progress) -> None:
        if self.rank == 0 and progress.best:
            _save(progress.best, Path(self.output_dir) / "models" / "model.pt")

    def _identity(self) -> list[object]:
        """What a resumed run must share with its checkpoint. The number of steps may grow."""
        return [self.network.definition, type(self.task).__name__, self.optimizer, self.learning_rate, self.seed]

    def _resume(self) -> _Progress:
        saved = torch.load(self.checkpoint, "cpu", weights_only=True)
        if saved["run"] != self._identity():
            raise QuietCTError(f"{self.checkpoint}: belongs to a run with other settings; choose another output_dir")
        self.network.load_state_dict(saved["network"])
        self.average.load_state_dict(saved["average"])
        for part, state in zip(self.optimizers.parts, saved["optimizers"], strict=True):
            part.load_state_dict(state)
        progress = _Progress(**saved["progress"])
        self._save_best(progress)
        if progress.teacher:
            teacher = copy.deepcopy(self.network)
            teacher.load_state_dict(progress.teacher)
            self._refresh(teacher)
        logger.info("resuming at step %d", progress.step)
        return progress
