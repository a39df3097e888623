"""quietct demo"""

import argparse

from quietct.cli._options import add_job_options, folder, run_job, settings_from


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "demo",
        help="make a low-dose phantom scan, and run the job on it",
        description="Writes a low-dose scan of a digital phantom with lesions below OUT, then denoises and audits it.",
    )
    parser.add_argument("output", type=folder, metavar="OUT", help="folder for the scan and the results")
    parser.add_argument("--slices", type=int, choices=range(1, 2001), default=40, metavar="N", help="default: 40")
    add_job_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.job.phantom_scan import write_phantom_scan
    from quietct.job.progress import ConsoleWatcher
    from quietct.pipeline import Job

    settings, watcher = settings_from(arguments), ConsoleWatcher()
    scan = write_phantom_scan(arguments.output, arguments.slices, watcher)
    return run_job(Job(scan, arguments.output, settings, watcher))
