"""quietct audit"""

import argparse

from quietct.cli._options import add_job_options, add_output_option, add_ray_option, folder, run_job, settings_from


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "audit",
        help="check whether any denoiser changed anatomy",
        description="Audits each denoised series against the original at the same positions. "
        "File names, UIDs and slice order do not matter.",
    )
    parser.add_argument("--original", type=folder, required=True, metavar="A", help="the series before denoising")
    parser.add_argument("--denoised", type=folder, required=True, metavar="B", help="the series after denoising")
    add_output_option(parser)
    parser.add_argument("--denoiser", metavar="NAME", help="its name, by which `quietct monitor` keeps results apart")
    add_ray_option(parser)
    add_job_options(parser, denoising=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from quietct.job.progress import ConsoleWatcher
    from quietct.pipeline import AuditJob

    settings = settings_from(arguments)
    job = AuditJob(
        arguments.original, arguments.denoised, arguments.output, arguments.denoiser, settings, ConsoleWatcher()
    )
    return run_job(job, arguments.ray)
