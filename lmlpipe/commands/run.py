"""`lmlpipe run`: the pipeline, from an installed package."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lmlpipe.bundle import WORKFLOW

# As `-m snakemake`, but about half a second faster for collecting garbage less often.
SNAKEMAKE = (
    "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze); "
    "import sys; sys.argv[0] = 'snakemake'; from snakemake.cli import main; main()"
)
PROFILE_OPTIONS = ("--profile", "--workflow-profile")


def command(
    context: typer.Context,
    study: Annotated[Path, typer.Argument(help="The study's YAML file.", show_default=False)],
    cores: Annotated[
        str | None, typer.Option("--cores", "-c", metavar="N", help="Default: all.")
    ] = None,
) -> None:
    """Run a study.

    Other options go to Snakemake: --dry-run, --verbose for its full log, --profile slurm, or a
    file to stop at.
    """
    from lmlpipe.settings.loading import parse_yaml

    options = _with_bundled_profiles(context.args)
    # Snakemake's own message for a fault in the YAML gives no line.
    parse_yaml(study)
    if cores or not any(option.startswith(("--jobs", "-j", "--profile")) for option in options):
        options = [*options, "--cores", cores or "all"]
    snakemake = [sys.executable, "-P", "-c", SNAKEMAKE, f"--snakefile={WORKFLOW / 'Snakefile'}"]
    # The default scheduler starts a solver for each decision, which takes longer than most jobs.
    defaults = ["--configfile", str(study.absolute()), "--scheduler=greedy", "--logger=lmlpipe"]
    # Replacing this process lets signals reach Snakemake, which then stops its jobs.
    os.execv(sys.executable, [*snakemake, *defaults, *options])


def _with_bundled_profiles(options: list[str]) -> list[str]:
    """Let `--profile slurm` name the profile that ships with the package."""
    options = [
        word
        for option in options
        for word in (option.split("=", 1) if option.startswith(PROFILE_OPTIONS) else [option])
    ]
    resolved = list(options)
    for index, name in enumerate(options[1:], start=1):
        bundled = WORKFLOW / "profiles" / name
        if options[index - 1] in PROFILE_OPTIONS and not Path(name).exists() and bundled.is_dir():
            resolved[index] = str(bundled)
    return resolved
