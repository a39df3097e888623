import argparse
from pathlib import Path
from typing import Any

from quietct.cli._validation import add_command, add_versions, add_window, finish


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "regions", "measure CT numbers and noise in circles, before and after denoising")
    add_versions(parser)
    text = "a CSV with name, x, y, z, or 3D Slicer's markups (default: place them in uniform tissue)"
    parser.add_argument("--positions", type=Path, metavar="FILE", help=text)
    add_window(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.metrics.window import Window
    from quietct.validation.inputs import load_case
    from quietct.validation.positions import read_positions
    from quietct.validation.region_study import measure_regions

    positions = read_positions(arguments.positions) if arguments.positions else None
    output = measure_regions(load_case(arguments.original, arguments.denoised), positions, Window(*arguments.window))
    return finish(output, arguments.output, [arguments.positions] if positions else [])
