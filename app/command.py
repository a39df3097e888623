"""The application's arguments and exit status."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

from quietct.app import gateway
from quietct.cli import add_job_options, exit_status_of, settings_from
from quietct.cli._options import folder
from quietct.errors import QuietCTError


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m quietct.app", description="Denoises and audits a folder of CT as a MONAI Deploy graph."
    )
    for flags, variables, required in (
        (("-i", "--input"), gateway.INPUT_VARIABLES, True),
        (("-o", "--output"), gateway.OUTPUT_VARIABLES, True),
        (("-m", "--model"), gateway.MODEL_VARIABLES, False),
    ):
        default = gateway.folder_from(variables)
        text = f"default: from {', then '.join(variables)}"
        parser.add_argument(*flags, type=folder, default=default, required=required and not default, help=text)
    add_job_options(parser)
    arguments = parser.parse_args(argv)
    return exit_status_of(lambda: run(arguments))


def run(arguments: argparse.Namespace) -> int:
    if find_spec("holoscan") is None:
        raise QuietCTError("the graph needs the MONAI Deploy App SDK: install quietct with its extra `deploy`")
    # Holoscan would log each fault as a traceback, and warn that there is no GPU.
    os.environ.setdefault("HOLOSCAN_LOG_LEVEL", "CRITICAL")
    # This loads the CUDA runtime, which has to precede Holoscan.
    import quietct.operators  # noqa: F401
    from quietct.app.graph import QuietCTApp
    from quietct.job.progress import ConsoleWatcher
    from quietct.pipeline import Job

    settings = settings_from(arguments)
    settings = replace(settings, bundle=settings.bundle or gateway.denoiser_in(arguments.model))
    job = Job(arguments.input, arguments.output, settings, ConsoleWatcher())
    QuietCTApp(job).run()
    outcome = job.finish()
    gateway.expose_to_mercure(arguments.output, [each["folder"] for each in outcome.result["series"] if each["folder"]])
    return outcome.announce(gateway=True)
