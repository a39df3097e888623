"""Adam, as in the papers, or Muon, which gets further in the same time."""

import torch
from torch import Tensor, nn


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel, since Muon takes only matrices."""
    return weight.permute(0, 2, 3, 1).flatten(1) if weight.ndim == 4 else weight


class Optimizers:
    """Muon for the wide weights, if asked for, and Adam for the rest."""

    def __init__(self, network: nn.Module, name: str) -> None:
        if name not in ("adam", "muon"):
            raise ValueError(f"the optimizer is 'adam' or 'muon', not {name!r}")
        self.parameters = list(network.parameters())
        wide = [p for p in self.parameters if name == "muon" and p.ndim in (2, 4) and min(p.shape[:2]) >= 16]
        self.views = {weight: _as_matrix(weight.detach()) for weight in wide}
        rest = [p for p in self.parameters if p not in self.views]
        self.parts: list[torch.optim.Optimizer] = [torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)]
        if wide:
            views = list(self.views.values())
            self.parts.append(torch.optim.Muon(views, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"))

    def step(self, learning_rate: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        for weight, view in self.views.items():
            view.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()
        for parameter in self.parameters:
            parameter.grad = None
