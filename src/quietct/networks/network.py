"""The base of every network that a bundle can name."""

import json
from typing import Any, Self

from torch import nn


class Network(nn.Module):
    """Remembers the keywords that built it, so that training can write a bundle that builds it again."""

    definition: str
    """Its `network_def`, as JSON."""

    def __new__(cls, *_: Any, **keywords: Any) -> Self:
        network = super().__new__(cls)
        vars(network)["definition"] = json.dumps({"_target_": f"{cls.__module__}.{cls.__name__}", **keywords})
        return network
