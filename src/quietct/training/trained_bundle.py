"""Gives trained weights the configs that make them a bundle."""

import json
import shutil
from pathlib import Path

from quietct.networks.bundle import shipped_bundle
from quietct.networks.denoiser import Denoiser
from quietct.networks.network import Network


def start_bundle(folder: Path, network: Network) -> None:
    """Copies the shipped configs, with this network in place of the shipped one and none of the shipped claims."""
    configs = folder / "configs"
    shipped = shipped_bundle("erisnet" if isinstance(network, Denoiser) else "antihallucinet") / "configs"
    configs.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(shipped / "logging.conf", configs / "logging.conf")
    for name in ("train.json", "inference.json", "evaluate.json", "metadata.json"):
        config = json.loads((shipped / name).read_bytes())
        if name == "metadata.json":
            config |= {
                "name": f"{type(network).__name__}, trained locally",
                "version": f"{config['version']}+local",
                "changelog": {},
                "data_source": "The user's own scans",
            }
        else:
            config["network_def"] = json.loads(network.definition)
        (configs / name).write_text(json.dumps(config, indent=4) + "\n")
