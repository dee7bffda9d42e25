"""The cells of Excel and OpenDocument workbooks as text."""

import logging
import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from lmlpipe.errors import InputError

log = logging.getLogger(__name__)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Stands in the cell, so that only a column that is used stops the run.
NO_STORED_VALUE = "(a formula with no stored value)"
UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
ODS_ROW = re.compile(rb"<table:table-row\b([^>]*)>")
ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
# The first and the last cell, each as its row and column.
Range = tuple[tuple[int, int], tuple[int, int]]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOKS


def workbook_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of the first visible worksheet that holds a table."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    try:
        with load_workbook(path) as book:
            visible = [
                at
                for at, about in enumerate(book.sheets_metadata)
                if about.visible == SheetVisibleEnum.Visible
                and about.typ == SheetTypeEnum.WorkSheet
            ]
            if not visible:
                raise InputError(f"{path} has no visible worksheet.")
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
    is_ods = path.suffix.lower() == ".ods"
    worksheet = book.get_sheet_by_index(index, load_merged_cells=not is_ods)
    rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in _uncalculated(path, worksheet.name):
        _put(rows, row, column, NO_STORED_VALUE)
    _fill_merged(rows, list(_ods_merges(path, index)) if is_ods else worksheet.merged_cell_ranges)
    for line, values in enumerate(rows, 1):
        if any(cells := list(map(cell_text, values))):
            yield line, cells


def _put(rows: list[list[Any]], row: int, column: int, value: object) -> None:
    rows += [[] for _ in range(row + 1 - len(rows))]
    rows[row] += [""] * (column + 1 - len(rows[row]))
    rows[row][column] = value


def _fill_merged(rows: list[list[Any]], ranges: list[Range]) -> None:
    """Give each merged cell's value to all that it covers, unless it is a title or a heading."""
    if not ranges:
        return
    filled = [sum(cell != "" for cell in cells) for cells in rows]
    # A heading over several columns stands in or above the first row that is nearly full.
    most = max(filled, default=0)
    header = next((at for at, count in enumerate(filled) if 2 * count > most), 0)
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]) or (value := rows[top][left]) == "":
            continue
        is_data = top > header and filled[top] > 1
        for row in range(top, min(bottom + 1, len(rows))):
            for column in range(left, (right if is_data else left) + 1):
                _put(rows, row, column, value)


def _ods_merges(path: Path, index: int) -> Iterator[Range]:
    """calamine does not give these."""

    def count(attributes: bytes, name: bytes) -> int:
        found = re.search(rb'table:number-%b="([0-9]+)"' % name, attributes)
        return int(found[1]) if found else 1

    with ZipFile(path) as archive:
        table = re.split(rb"<table:table[ >]", archive.read("content.xml"))[index + 1]
    pieces, row = ODS_ROW.split(table) if b"-spanned=" in table else [], 0
    for attributes, content in zip(pieces[1::2], pieces[2::2], strict=True):
        column = 0
        for cell in ODS_CELL.findall(content):
            if b"-spanned=" in cell:
                down, across = count(cell, b"rows-spanned"), count(cell, b"columns-spanned")
                yield (row, column), (row + down - 1, column + across - 1)
            column += count(cell, b"columns-repeated")
        row += count(attributes, b"rows-repeated")


def _uncalculated(path: Path, name: str) -> Iterator[tuple[int, int]]:
    """Rows and columns of formulas that a program wrote, which calamine gives as empty cells."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with ZipFile(path) as archive:
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{part}"))
            for part in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        sheet = next(it for it in book.iterfind(".//{*}sheet") if it.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(it.attrib["Target"] for it in links if it.get("Id") == link)
        content = archive.read(posixpath.join("/xl", target).lstrip("/"))
    for letters, row in UNCALCULATED.findall(content):
        column = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
        yield int(row) - 1, column - 1
