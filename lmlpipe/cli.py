"""The `lmlpipe` command."""

import logging
from importlib import import_module
from typing import Annotated

import typer

from lmlpipe import __version__
from lmlpipe.errors import plain_errors

COMMANDS = ("init", "run", "combine", "lml", "bayesnet", "loglinear", "simulate")
PASS_ON_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    module = import_module(f"lmlpipe.commands.{name}")
    app.command(name, context_settings=PASS_ON_OPTIONS if name == "run" else None)(module.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"lmlpipe {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Log-mean linear expanded graphs for genetic association studies."""


def main() -> None:
    logging.basicConfig(format="%(message)s")
    with plain_errors():
        app(prog_name="lmlpipe")
