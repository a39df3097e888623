import argparse
from pathlib import Path
from typing import Any

from quietct.cli._validation import add_command, finish


def add_parser(subparsers: Any) -> None:
    parser = add_command(subparsers, "readers", "work out the statistics of readers' scores")
    text = "the scoring page's files, or a table with a row a reader and a column a question"
    parser.add_argument("scores", type=Path, nargs="+", metavar="SCORES.csv", help=text)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.validation.reader_results import reader_results
    from quietct.validation.scores import read_scores

    return finish(reader_results(read_scores(arguments.scores)), arguments.output, arguments.scores)
