"""quietct orthanc"""

import argparse
import os
import time

from quietct.cli._options import add_job_options, add_output_option, settings_from


def _seconds(text: str) -> float:
    if not 0 < (value := float(text)) <= 3600:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 3600 seconds")
    return value


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "orthanc",
        help="denoise and audit the CT that arrives in an Orthanc server",
        description="Runs until it is stopped. Each CT series that arrives in Orthanc is denoised and audited, and the "
        "results go back into its study. The login is read from ORTHANC_USERNAME and ORTHANC_PASSWORD.",
    )
    parser.add_argument("--url", default="http://127.0.0.1:8042", help="Orthanc's address (default: %(default)s)")
    add_output_option(parser)
    parser.add_argument("--backlog", action="store_true", help="also do all that Orthanc's change log already holds")
    parser.add_argument("--poll", type=_seconds, default=2, metavar="SECONDS", help="between looks (default: 2)")
    add_job_options(parser)
    parser.set_defaults(run=run)


def _log(line: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), line, flush=True)


def run(arguments: argparse.Namespace) -> int:
    from quietct.orthanc.client import Orthanc

    orthanc = Orthanc(arguments.url, os.environ.get("ORTHANC_USERNAME", ""), os.environ.get("ORTHANC_PASSWORD", ""))
    settings = settings_from(arguments)
    from quietct.orthanc.router import Router

    Router(orthanc, arguments.output, settings, _log).serve(arguments.poll, arguments.backlog)
    return 0
