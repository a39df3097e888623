"""The options that all jobs share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from quietct.errors import QuietCTError
from quietct.job.settings import Settings

if TYPE_CHECKING:
    from quietct.pipeline import Job


class UsageError(QuietCTError):
    """Gives exit status 2."""


def folder(text: str) -> Path:
    """An empty text, as from an unset shell variable, must not come to mean the current folder."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def add_output_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=folder, required=True, metavar="OUT", help="folder for the results")


def add_job_options(parser: argparse.ArgumentParser, denoising: bool = True) -> None:
    group = parser.add_argument_group(
        "settings", "Each has a variable too: QUIETCT_UID_ROOT for --uid-root, and so on."
    )
    if denoising:
        group.add_argument("--strength", metavar="0..1", help="share of the noise to remove (default: the bundle's)")
        group.add_argument("--bundle", metavar="DIR", help="a denoiser bundle to use in place of the shipped one")
        group.add_argument(
            "--guard",
            action=argparse.BooleanOptionalAction,
            help="put the measured structure back where the audit finds it changed (default: on)",
        )
    group.add_argument("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    group.add_argument("--rules", metavar="FILE", help="series selection rules, as the MONAI Deploy SDK's JSON")
    group.add_argument("--outputs", metavar="LIST", help="what to write (default: ct,seg,sr,map)")
    group.add_argument("--uid-root", metavar="ROOT", help="the root of new UIDs (default: 2.25)")
    group.add_argument(
        "--series-numbers",
        metavar="LIST",
        help="such as ct=900,sr=902 (default: the source's number plus 1000, 2000, 3000 and 4000)",
    )


def settings_from(arguments: argparse.Namespace) -> Settings:
    try:
        return Settings.from_environment(
            **{item.name: getattr(arguments, item.name, None) for item in fields(Settings)}
        )
    except QuietCTError as error:
        raise UsageError(str(error)) from error


def add_ray_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS", help="spread the series over the Ray cluster at this address")


def run_job(job: "Job", ray_address: str | None = None) -> int:
    if not ray_address:
        return job.run().announce()
    from quietct.job.cluster import connect

    with connect(ray_address) as executor:
        return job.run(executor).announce()
