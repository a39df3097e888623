"""`quietct monitor`."""

import argparse
from datetime import date
from pathlib import Path
from typing import Any

from quietct.privacy import printable

_ALARM = 3


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "monitor",
        help="chart RSI and noise reduction over many results",
        description="Adds results to the history in OUT, and charts it. Exits 3 if a denoiser has changed.",
    )
    parser.add_argument("results", nargs="+", type=Path, metavar="RESULTS", help="result.json files, or their folders")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT", help="folder for chart and history")
    parser.add_argument(
        "--since", type=_date, metavar="YYYY-MM-DD", help="start the charts afresh on this date, after a known change"
    )
    parser.set_defaults(run=run)


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text.strip().replace("/", "-").replace(".", "-"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date as YYYY-MM-DD") from None


def run(arguments: argparse.Namespace) -> int:
    from quietct.monitor.output import PAGE_NAME, monitor

    streams = monitor(arguments.results, arguments.output, arguments.since)
    for stream in streams:
        print(printable(f"{stream.state.upper():8} {stream.setup.name} (studies: {len(stream.studies)})"))
        for sentence in stream.sentences():
            print(printable(f"{'':8} {sentence}"))
    print(f"Charts: {printable(str(arguments.output / PAGE_NAME))}")
    return _ALARM if any(stream.alarms for stream in streams) else 0
