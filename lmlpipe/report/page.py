"""A self-contained page of sections. All text is escaped, and nothing is fetched."""

import base64
import os
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import jinja2
import pandas as pd

from lmlpipe import __version__
from lmlpipe.report.cells import Cell, display

MOST_ROWS = 2000


@dataclass(frozen=True)
class Block:
    """A part of a section, drawn by the macro of this name in `templates/blocks.html`."""

    macro: ClassVar[str]


@dataclass(frozen=True)
class Heading(Block):
    macro = "heading"
    text: str
    anchor: str = ""


@dataclass(frozen=True)
class Paragraph(Block):
    """`warning` sets the text off, `aside` makes it recede, and `link` is a path to end with."""

    macro = "paragraph"
    text: str
    warning: bool = False
    link: str | None = None
    aside: bool = False


@dataclass(frozen=True)
class Bullets(Block):
    macro = "bullets"
    items: Sequence[str]


@dataclass(frozen=True)
class Key(Block):
    """Terms, such as verdicts, and what each means."""

    macro = "key"
    terms: Mapping[str, str]
    title: str = ""


@dataclass(frozen=True)
class Picture(Block):
    """An SVG file, embedded, with links to it and to the PNG beside it.

    Attributes:
        spots: the points that are named under the pointer, in the order that `spots.js` reads.
    """

    macro = "picture"
    path: Path
    caption: str
    spots: Sequence[Sequence[Any]] = ()

    @property
    def source(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.path.read_bytes()).decode()}"


@dataclass(frozen=True)
class Plot(Block):
    """A figure that the page's function `PLOTS[kind]` draws; it is saved as `name`.svg or .png."""

    macro = "plot"
    kind: str
    name: str
    data: Mapping[str, Any]
    caption: str


@dataclass(frozen=True)
class Row(Block):
    """Blocks side by side, where the page is wide enough."""

    macro = "row"
    blocks: Sequence[Block]


class Panel(NamedTuple):
    anchor: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Panels(Block):
    """Panels of which one is open at a time. A link to a panel's anchor opens it.

    Attributes:
        label, plural: what one shows, and what several do.
    """

    macro = "panels"
    label: str
    plural: str
    panels: Sequence[Panel]


class Column(NamedTuple):
    name: str
    numeric: bool
    cells: list[Cell]


@dataclass(frozen=True)
class Table(Block):
    """A table that sorts and filters. Only its first `MOST_ROWS` rows are on the page.

    Attributes:
        frame: the rows, best first. A value may be a `Cell`.
        link: the relative path of the full table.
        marked: for each row, whether to set it off. Say why in one of its cells.
        total: the rows of the full table, where `frame` is only a part of it.
        about: what the columns mean. Those that the frame lacks are passed over.
        fixed: the order of the rows has a meaning, so they are neither sorted nor paged.
        anchors: for each row, the id by which a link finds it, or "".
    """

    macro = "table"
    frame: pd.DataFrame
    caption: str = ""
    link: str | None = None
    marked: Sequence[bool] = ()
    total: int | None = None
    about: Mapping[str, str] = field(default_factory=dict)
    fixed: bool = False
    anchors: Sequence[str] = ()

    @property
    def columns(self) -> list[Column]:
        """The cells by column, with each sort key replaced by its rank."""
        columns = []
        for name, values in self.frame.head(MOST_ROWS).items():
            cells = [it if isinstance(it, Cell) else Cell(display(it)) for it in values]
            keys = sorted(cell.key for cell in cells if cell.key is not None)
            numeric = values.dtype.kind in "iuf" or bool(keys)
            ranked = [
                cell if cell.key is None else replace(cell, key=bisect_left(keys, cell.key))
                for cell in cells
            ]
            columns.append(Column(str(name), numeric, ranked))
        return columns

    @property
    def key(self) -> Key:
        """`about`, for the columns there are. "a, b" explains two columns at once."""
        present = set(map(str, self.frame.columns))
        terms = {}
        for names, meaning in self.about.items():
            found = [names] if names in present else [n for n in names.split(", ") if n in present]
            if found:
                terms[", ".join(found)] = meaning
        return Key(terms)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block] = field(default_factory=list)


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    subtitle: str = "",
    back: str | None = None,
    home: Path | None = None,
) -> None:
    """Write a page.

    Args:
        back: the relative path of the page that this one belongs to.
        home: the folder from which the page will be read, if it is written elsewhere first.
    """
    page = _template().render(
        title=title,
        subtitle=subtitle,
        back=back,
        sections=sections,
        version=__version__,
        from_page=partial(os.path.relpath, start=home or path.parent),
    )
    path.write_text(page, "utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lmlpipe.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")
