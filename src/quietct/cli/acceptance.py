import argparse
from pathlib import Path
from typing import Any

from quietct.cli._validation import add_command, finish, finite
from quietct.validation.limits import LIMITS


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "acceptance", "hold validation results against limits, on a page to sign")
    text = "folders with the results of phantom, regions, evaluate, readers, run or audit"
    parser.add_argument("results", type=Path, nargs="+", metavar="RESULTS", help=text)
    text = "your own limit; the defaults are " + ", ".join(f"{name}={own[2]:g}" for name, own in LIMITS.items())
    parser.add_argument("--limit", type=limit, action="append", default=[], metavar="NAME=VALUE", help=text)
    parser.set_defaults(run=run)


def limit(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    if name not in LIMITS:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(LIMITS)}")
    return name, finite(value)


def run(arguments: argparse.Namespace) -> int:
    from quietct.validation.acceptance import acceptance

    return finish(acceptance(arguments.results, dict(arguments.limit)), arguments.output)
