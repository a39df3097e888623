"""quietct simulate"""

import argparse

from quietct.cli._options import UsageError, add_output_option, folder, run_job, settings_from


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "simulate",
        help="add the noise of a lower dose to DICOM CT",
        description="Writes each CT series as if scanned at a share of its dose. It needs only the images.",
    )
    parser.add_argument("-i", "--input", type=folder, required=True, metavar="IN", help="a folder tree, or one file")
    add_output_option(parser)
    parser.add_argument("--dose", type=float, required=True, metavar="SHARE", help="such as 0.25 for a quarter")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same noise")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if not 0 < arguments.dose <= 1:
        raise UsageError(f"the dose is a share above 0 and up to 1, such as 0.25, not {arguments.dose:g}")
    if arguments.seed < 0:
        raise UsageError(f"the seed is 0 or more, not {arguments.seed}")
    from quietct.job.progress import ConsoleWatcher
    from quietct.pipeline import SimulationJob

    settings = settings_from(arguments)
    return run_job(
        SimulationJob(arguments.input, arguments.output, arguments.dose, arguments.seed, settings, ConsoleWatcher())
    )
