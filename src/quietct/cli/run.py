"""quietct run"""

import argparse

from quietct.cli._options import add_job_options, add_output_option, add_ray_option, folder, run_job, settings_from


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "run",
        help="denoise and audit the CT in a folder",
        description="Denoises every CT series, NIfTI file and NRRD file in a folder tree, and audits the result. "
        "Run it again to finish a job that was cut short.",
    )
    parser.add_argument("-i", "--input", type=folder, required=True, metavar="IN", help="a folder tree, or one file")
    add_output_option(parser)
    add_ray_option(parser)
    add_job_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.job.progress import ConsoleWatcher
    from quietct.pipeline import Job

    return run_job(Job(arguments.input, arguments.output, settings_from(arguments), ConsoleWatcher()), arguments.ray)
