"""The `quietct` command.

Each command is a module here with `add_parser(subparsers)`, which sets `run=` to a function from the parsed arguments
to the exit status. Heavy imports belong inside that function, so that `--help` is instant.
"""

import argparse
import gc
import importlib
import pkgutil
import sys
from collections.abc import Callable, Sequence

from quietct import __version__
from quietct.cli._options import UsageError, add_job_options, settings_from
from quietct.errors import QuietCTError
from quietct.privacy import printable

__all__ = ["add_job_options", "console", "exit_status_of", "main", "settings_from"]

_FIRST_IN_HELP = ("demo", "run", "audit", "monitor", "simulate")
_INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="quietct", description="Denoise low-dose CT, and audit whether a denoiser changed anatomy."
    )
    parser.add_argument("--version", action="version", version=f"quietct {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    for name in sorted(names, key=lambda name: (*_FIRST_IN_HELP, name).index(name)):
        importlib.import_module(f"{__name__}.{name}").add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status. Wrong usage raises SystemExit(2), as argparse does."""
    arguments = build_parser().parse_args(argv)
    return exit_status_of(lambda: arguments.run(arguments))


def console(command: Callable[[], int] = main) -> int:
    """For a process that ends with the command. The collector would spend longer on PyTorch's objects than a short
    scan takes: again and again while they are imported, and once more on exit.
    """
    gc.set_threshold(20_000)
    try:
        return command()
    finally:
        gc.freeze()


def exit_status_of(command: Callable[[], int]) -> int:
    """What a user can act on becomes one line, not a traceback."""
    try:
        return command()
    except (QuietCTError, OSError) as error:
        print(f"quietct: {printable(str(error))}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("quietct: interrupted", file=sys.stderr)
        return _INTERRUPTED
