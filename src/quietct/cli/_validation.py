"""What the validation commands share."""

import argparse
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from quietct.validation.output import Output


def finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise argparse.ArgumentTypeError(f"{text} is not finite")
    return value


def positive(text: str) -> float:
    if (value := finite(text)) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return value


class _Window(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, *_: Any) -> None:
        if values[1] - values[0] < 1:
            parser.error("--window takes the lower HU first, then the higher")
        namespace.window = values


def add_command(subparsers: Any, name: str, summary: str) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the folder to write to")
    return parser


def add_window(parser: argparse.ArgumentParser) -> None:
    options: dict[str, Any] = {"nargs": 2, "type": finite, "action": _Window, "metavar": ("LOW", "HIGH")}
    parser.add_argument("--window", default=(-160, 240), help="in HU (default: -160 240)", **options)


def add_versions(parser: argparse.ArgumentParser, nargs: Any = None) -> None:
    for option, text in (("--original", "before denoising"), ("--denoised", "after denoising, by any denoiser")):
        parser.add_argument(option, type=Path, nargs=nargs, required=True, metavar="SCAN", help=text)


def announce(page: Path, warnings: Sequence[str]) -> int:
    for warning in warnings:
        print(f"quietct: warning: {warning}", file=sys.stderr)
    print(f"Open {page}")
    return 0


def finish(output: "Output", folder: Path, inputs: Sequence[Path] = ()) -> int:
    from quietct.validation.limits import LIMITS

    page = output.write(folder, inputs)
    print(output.subject)
    for name, value in output.figures.items():
        if math.isfinite(value):
            print(f"{LIMITS[name][0]}: {value:.3g}")
    return announce(page, output.warnings)
