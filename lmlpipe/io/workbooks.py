"""The cells of Excel and OpenDocument workbooks as text."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from lmlpipe.errors import InputError

log = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Stands in the cell, so that only a column that is used stops the run.
NO_STORED_VALUE = "(a formula with no stored value)"
UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def workbook_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of the first visible worksheet that holds a table."""
    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    try:
        with load_workbook(path) as book:
            visible = [
                at
                for at, about in enumerate(book.sheets_metadata)
                if about.visible == SheetVisibleEnum.Visible
            ]
            tables = (at for at in visible if _holds_table(_rows(path, book, at)))
            chosen = next(tables, visible[0])
            if len(visible) > 1:
                log.warning(
                    "%s has several worksheets; reading %r.", path, book.sheet_names[chosen]
                )
            yield from _rows(path, book, chosen)
    except (CalamineError, OSError) as error:
        raise InputError(
            f"{path} is not a whole {path.suffix[1:]} workbook ({error}). Save it again; "
            "if it is text, end its name in .txt."
        ) from None


def cell_text(value: object) -> str:
    """A typed cell as a text file would hold it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(getattr(value, "value", value)).removesuffix(".0")


def _holds_table(rows: Iterator[tuple[int, list[str]]]) -> bool:
    return sum(sum(map(bool, cells)) > 1 for _, cells in islice(rows, 20)) > 1


def _rows(path: Path, book: Any, index: int) -> Iterator[tuple[int, list[str]]]:
    worksheet = book.get_sheet_by_index(index, load_merged_cells=False)
    rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in _uncalculated(path, index):
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = NO_STORED_VALUE
    for line, values in enumerate(rows, 1):
        if any(cells := list(map(cell_text, values))):
            yield line, cells


def _uncalculated(path: Path, index: int) -> Iterator[tuple[int, int]]:
    """Rows and columns of formulas that a program wrote, which calamine gives as empty cells."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with ZipFile(path) as archive:
        name = f"xl/worksheets/sheet{index + 1}.xml"
        content = archive.read(name) if name in archive.namelist() else b""
    for letters, row in UNCALCULATED.findall(content):
        column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
        yield int(row) - 1, column - 1
