import argparse
from typing import Any

from quietct.cli._validation import add_command, add_versions, finish, positive


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "phantom", "measure a phantom's noise spectrum, TTF, CT numbers and detectability")
    add_versions(parser)
    parser.add_argument(
        "--task-diameter", type=positive, default=5, metavar="MM", help="of the disc to detect (default: 5)"
    )
    parser.add_argument("--task-contrast", type=positive, default=10, metavar="HU", help="of that disc (default: 10)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.validation.inputs import load_case
    from quietct.validation.phantom_study import phantom_study

    case = load_case(arguments.original, arguments.denoised)
    return finish(phantom_study(case, arguments.task_diameter, arguments.task_contrast), arguments.output)
