import argparse
from typing import Any

from quietct.cli._validation import add_command, add_versions, add_window, announce, positive


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "reader-study", "make a blinded, offline page on which radiologists score cases")
    add_versions(parser, "+")
    parser.add_argument("--slices", type=count, default=12, metavar="N", help="spread over each case (default: 12)")
    add_window(parser)
    parser.set_defaults(run=run)


def count(text: str) -> int:
    positive(text)
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    from quietct.metrics.window import Window
    from quietct.validation.inputs import load_cases
    from quietct.validation.scoring_page import write_scoring_page

    cases = load_cases(arguments.original, arguments.denoised)
    return announce(*write_scoring_page(arguments.output, cases, arguments.slices, Window(*arguments.window)))
