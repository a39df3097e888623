"""Loads a bundle's network without importing MONAI, which takes longer than a short scan does."""

import hashlib
import io
import json
from functools import lru_cache
from importlib import resources
from pathlib import Path

import torch
from torch import nn

from quietct.errors import QuietCTError
from quietct.networks.antihallucinet import AntiHalluciNet
from quietct.networks.baselines import CTformer, RedCNN
from quietct.networks.denoiser import Denoiser
from quietct.networks.erisnet import ErisNet
from quietct.networks.model import Model

# A config names its class; only these are built, so a bundle from elsewhere cannot run code.
_NETWORKS: dict[str, type[nn.Module]] = {
    f"{kind.__module__}.{kind.__name__}": kind for kind in (ErisNet, RedCNN, CTformer, AntiHalluciNet)
}


def shipped_bundle(name: str) -> Path:
    return Path(str(resources.files("quietct.bundles"))) / name


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, number = str(name).lower().partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdigit()):
        raise QuietCTError(f"the device is cpu, cuda or cuda:N, not {name!r}")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise QuietCTError(f"device {name} was asked for, but PyTorch finds no such GPU")
    return torch.device(str(name).lower())


def _build(config_path: Path, expected: type[nn.Module]) -> nn.Module:
    try:
        arguments = dict(json.loads(config_path.read_bytes())["network_def"])
        network = _NETWORKS[arguments.pop("_target_")](**arguments)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise QuietCTError(f"{config_path}: holds no usable network_def ({error!r})") from error
    if not isinstance(network, expected):
        raise QuietCTError(f"{config_path}: {type(network).__name__} is no {expected.__name__}")
    return network


def read_network(bundle: Path, expected: type[nn.Module] = nn.Module) -> nn.Module:
    """The bundle's network in float32, with its weights."""
    network = _build(bundle / "configs" / "inference.json", expected)
    load_weights(network, bundle / "models" / "model.pt")
    return network


def load_weights(network: nn.Module, path: Path) -> str:
    """Returns the file's SHA-256."""
    try:
        content = path.read_bytes()
        weights = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise anything.
        raise QuietCTError(f"{path}: cannot be read as plain weights ({type(error).__name__})") from error
    try:
        network.eval().load_state_dict(weights)
    except (RuntimeError, TypeError, AttributeError) as error:
        raise QuietCTError(f"{path}: the weights do not match the config's network_def") from error
    return hashlib.sha256(content).hexdigest()


def model_of(network: nn.Module, bundle: Path, device: str | None) -> Model:
    """Gives a network that is already built the bundle's weights."""
    chosen, weights_sha256 = choose_device(device), load_weights(network, bundle / "models" / "model.pt")
    metadata_path = bundle / "configs" / "metadata.json"
    try:
        version = str(json.loads(metadata_path.read_bytes())["version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise QuietCTError(f"{metadata_path}: holds no version ({error!r})") from error
    return Model(network, version, weights_sha256, chosen)


@lru_cache(maxsize=8)
def _load(bundle: Path, device: str | None, expected: type[nn.Module], stamps: tuple[int, ...]) -> Model:
    """`stamps` only keys the cache, so that a retrained bundle is read again."""
    return model_of(_build(bundle / "configs" / "inference.json", expected), bundle, device)


def _stamps(bundle: Path) -> tuple[int, ...]:
    return tuple(path.stat().st_mtime_ns for path in sorted(bundle.glob("*/*")))


def load_denoiser(bundle: Path | None = None, device: str | None = None) -> Model:
    bundle = Path(bundle or shipped_bundle("erisnet"))
    return _load(bundle, device, Denoiser, _stamps(bundle))


def load_auditor(device: str | None = None, bundle: Path | None = None) -> Model:
    bundle = Path(bundle or shipped_bundle("antihallucinet"))
    return _load(bundle, device, AntiHalluciNet, _stamps(bundle))
