import argparse
from pathlib import Path
from typing import Any

from quietct.cli._validation import add_command, add_window, finish


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "evaluate", "score a series against a reference: PSNR, SSIM, VIF and more")
    scans: dict[str, Any] = {"type": Path, "nargs": "+", "metavar": "SCAN"}
    parser.add_argument("--reference", required=True, help="the high-dose scan", **scans)
    parser.add_argument("--test", required=True, help="the denoised scan", **scans)
    parser.add_argument("--baseline", help="the low-dose scan before denoising", **scans)
    add_window(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.metrics.window import Window
    from quietct.validation.evaluation import evaluate
    from quietct.validation.inputs import load_cases

    cases = load_cases(*filter(None, (arguments.reference, arguments.test, arguments.baseline)))
    return finish(evaluate(cases, Window(*arguments.window)), arguments.output)
