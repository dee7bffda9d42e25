"""The options that the three table commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lmlpipe.errors import InputError

if TYPE_CHECKING:
    from lmlpipe.tables import CountTable

TableFile = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="A column for each variable, and a row for each subject or, with a `count` column, "
        "for each cell.",
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Columns = Annotated[
    str | None, typer.Option(metavar="A,B,C", help="Use only these columns, in this order.")
]
Cuts = Annotated[
    list[str] | None,
    typer.Option("--cut", metavar="COLUMN=X,Y", help="Cut a numeric column at these points."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seeds everything random.")]


def assignments(texts: list[str] | None, option: str) -> dict[str, str]:
    """The NAME=VALUE pairs given to a repeatable option."""
    pairs: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name} two values.")
    return pairs


def read_table(path: Path, columns: str | None, cuts: list[str] | None) -> CountTable:
    from lmlpipe.table_files import read_count_table

    return read_count_table(path, names(columns) or None, cut_points(cuts))


def names(text: str | None) -> list[str]:
    """The names in a list with commas."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def cut_points(cuts: list[str] | None) -> dict[str, list[float]]:
    points = {}
    for name, text in assignments(cuts, "--cut").items():
        try:
            points[name] = [float(point) for point in text.split(",")]
        except ValueError:
            raise InputError(f"--cut {name} takes numbers such as 40,60, not {text!r}.") from None
    return points
