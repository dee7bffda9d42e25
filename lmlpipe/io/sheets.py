"""The one reader of users' tables: text, workbooks or Parquet, with every cell as text."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from lmlpipe.errors import InputError, examples
from lmlpipe.io.parquet_sheets import is_parquet, parquet_names, parquet_rows
from lmlpipe.io.text import text_lines
from lmlpipe.io.workbooks import is_workbook, workbook_rows

log = logging.getLogger(__name__)

# A line number and the cells on that line.
Row = tuple[int, list[str]]

DELIMITERS = ("\t", ";", ",", "|", " ")
LOOK_AHEAD_ROWS = 200
LOOK_AHEAD_CHARACTERS = 500_000
FEWEST_LOOK_AHEAD_ROWS = 8
NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9]")
TOTALS = ("total", "totals", "grand_total", "sum")
COMMENT = re.compile(r"#($|[#\s])")
# Lines that VCF, HapMap and Axiom files put above the header, in any number.
METADATA = re.compile(r'"?#[#%]')
# GenomeStudio's and KASP's reports have other sections above the table.
DATA_SECTION = re.compile(r"(\[Data\]|\[Assay\]|Data)[\s,;]*")
TASSEL_TYPES = {"taxa", "data", "factor", "covariate"}


@dataclass(frozen=True)
class Sheet:
    """A table's header and rows. Every row has a cell for each name; an unnamed column is "".

    `plink_coding` is whether its phenotypes follow PLINK: 1 a control, 2 a case, 0 missing.
    """

    path: Path
    names: list[str]
    rows: Iterable[Row]
    delimiter: str = ""
    plink_coding: bool = False

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that exists, in any letter case."""
        for name in names:
            found = [i for i, own in enumerate(self.names) if own == name] or [
                i for i, own in enumerate(self.names) if name_key(own) == name_key(name)
            ]
            if len(found) > 1:
                raise InputError(
                    f"{self.path} has {len(found)} columns named {name!r}. Rename all but one."
                )
            if found:
                return found[0]
        return None

    def index(self, name: str) -> int:
        """The position of a column that must exist."""
        position = self.find(name)
        if position is None:
            raise InputError(
                f"{self.path} has no column {name!r}; its columns are {examples(self.names, 12)}."
            )
        return position


def name_key(name: str) -> str:
    """What two spellings of one column name have in common."""
    return re.sub(r"[\s_]+", "_", name.lstrip("#").strip().casefold())


def read_sheet(path: Path) -> Sheet:
    """Read a whole table. Titles, blank rows, repeats of the header and closing totals go."""
    sheet = without_footer(stream_sheet(path))
    return replace(sheet, rows=list(sheet.rows))


def without_footer(sheet: Sheet) -> Sheet:
    """Drop closing totals and footnotes from a streamed table, and refuse one with no rows."""
    # A genotype table's rows can be too long to hold many.
    held = max(LOOK_AHEAD_CHARACTERS // max(len(sheet.names), 1), FEWEST_LOOK_AHEAD_ROWS)
    held = min(held, LOOK_AHEAD_ROWS)

    def rows() -> Iterator[Row]:
        last: deque[Row] = deque()
        for row in sheet.rows:
            last.append(row)
            if len(last) > held:
                yield last.popleft()
        if not last:
            raise InputError(f"{sheet.path} has a header but no rows.")
        while len(last) > 1 and _ends_in_footer(list(last)):
            log.info("%s, line %d, is a total or footnote; left out.", sheet.path, last.pop()[0])
        yield from last

    return replace(sheet, rows=rows())


def stream_headerless(path: Path, names: list[str]) -> Sheet:
    """Like `stream_sheet`, for a file that has no header and these columns."""
    delimiter, rows = _split_rows(path)
    body = (row for row in rows if not row[1][0].startswith("#"))
    return Sheet(path, names, _fit_to_header(path, names, body, delimiter != " "), delimiter)


def transposed(sheet: Sheet) -> Sheet:
    """With its first column as the header. A row's line is the number of its former column."""
    names, *rows = map(list, zip(sheet.names, *(cells for _, cells in sheet.rows), strict=True))
    return replace(sheet, names=names, rows=[row for row in enumerate(rows, 2) if any(row[1])])


def stream_sheet(
    path: Path, pad_short_rows: bool = True, ignored: re.Pattern[str] | None = None
) -> Sheet:
    """A table whose `rows` are read on demand, and only once, but for `ignored` lines."""
    if is_parquet(path):
        return Sheet(path, parquet_names(path), parquet_rows(path))
    delimiter, rows = _split_rows(path, ignored)
    top = _look_ahead(rows)
    if not top:
        raise InputError(f"{path} is empty.")
    start = _header_position(top)
    names = top[start][1]
    # R's write.table gives the column of row names no header cell.
    if delimiter and {len(cells) for _, cells in top[start + 1 :]} == {len(names) + 1}:
        firsts = [cells[0] for _, cells in top[start + 1 :] if cells[-1]]
        if firsts and len(set(firsts)) == len(firsts):
            names = ["", *names]
    body: Iterable[Row] = chain(top[start + 1 :], rows)
    if not delimiter:
        # Nothing can shift a worksheet's cells, so those to the right of the table are only notes.
        body = ((line, cells[: len(names)]) for line, cells in body if any(cells[: len(names)]))
    pad = not delimiter or (pad_short_rows and delimiter != " ")
    return Sheet(path, names, _fit_to_header(path, names, body, pad), delimiter)


def read_rows(path: Path, ignored: re.Pattern[str] | None = None) -> list[Row]:
    """The rows that are not blank or `ignored`, for a file that may have no header."""
    if is_parquet(path):
        return [(0, parquet_names(path)), *parquet_rows(path)]
    return list(_split_rows(path, ignored)[1])


def first_rows(path: Path) -> list[Row]:
    """Enough rows to see whether there is a header."""
    return [(0, parquet_names(path))] if is_parquet(path) else _look_ahead(_split_rows(path)[1])


def _split_rows(path: Path, ignored: re.Pattern[str] | None = None) -> tuple[str, Iterator[Row]]:
    if is_workbook(path):
        return "", workbook_rows(path)
    lines = text_lines(path)
    if ignored:
        lines = ("\n" if ignored.match(line) else line for line in lines)
    top: list[str] = []
    skipped = characters = 0
    for line in lines:
        if (not top and METADATA.match(line)) or DATA_SECTION.fullmatch(line):
            skipped, top, characters = skipped + len(top) + 1, [], 0
            continue
        top.append(line)
        characters += len(line)
        if len(top) >= (
            FEWEST_LOOK_AHEAD_ROWS if characters > LOOK_AHEAD_CHARACTERS else LOOK_AHEAD_ROWS
        ):
            break
    delimiter = _choose_delimiter(top)
    return delimiter, _text_rows(path, chain(top, lines), delimiter, skipped)


def _reader(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _text_rows(path: Path, lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[Row]:
    spanned: list[str] = []

    def noted() -> Iterator[str]:
        for content in lines:
            spanned.append(content)
            yield content

    line, width = skipped + 1, 2
    try:
        for cells in _reader(noted(), delimiter):
            # A quoted cell may hold line breaks, but neither the one that ends its row nor a row.
            if cells and cells[-1].count("\n") >= len(spanned):
                raise csv.Error("a quotation mark is never closed")
            if spanned[1:] and sum(part.count(delimiter) + 1 >= width for part in spanned) > 1:
                raise csv.Error(
                    f"a quotation mark is not closed until line {line + len(spanned) - 1}"
                )
            if any(stripped := list(map(str.strip, cells))):
                width = len(cells)
                yield line, stripped
            line += len(spanned)
            spanned.clear()
    except csv.Error as error:
        cause = "a quotation mark is never closed" if "field limit" in str(error) else error
        raise InputError(f"{path}, line {line}, cannot be split into cells: {cause}.") from None


def _look_ahead(rows: Iterator[Row]) -> list[Row]:
    top, characters = [], 0
    for row in islice(rows, LOOK_AHEAD_ROWS):
        top.append(row)
        characters += sum(map(len, row[1]))
        if characters > LOOK_AHEAD_CHARACTERS and len(top) >= FEWEST_LOOK_AHEAD_ROWS:
            break
    return top


def _choose_delimiter(lines: Sequence[str]) -> str:
    """The first delimiter that splits most rows, unless a later one finds a better header."""
    chosen, header_line = DELIMITERS[0], None
    for delimiter in DELIMITERS:
        try:
            # Line by line, so that a stray quotation mark has no say.
            rows = [list(map(str.strip, next(_reader([line], delimiter)))) for line in lines]
        except csv.Error:
            continue
        top = [(line, cells) for line, cells in enumerate(rows) if any(cells)]
        split = [len(cells) > 1 for _, cells in top]
        if 2 * sum(split) <= len(top) and split[-2:] != [True, True]:
            continue
        start = _header_position(top)
        if header_line is None or (top[start][0] < header_line and not _is_data(top, start)):
            chosen, header_line = delimiter, top[start][0]
            if start == 0 or not _is_data(top, start):
                break
    return chosen


def _header_position(top: Sequence[Row]) -> int:
    """The first row that is not a title or a comment."""
    filled = [len(cells) - cells.count("") for _, cells in top]
    width = Counter(reversed(filled)).most_common(1)[0][0]
    for position, (line, cells) in enumerate(top[:-1]):
        if filled[position] < min(2, width) or 2 * filled[position] < width:
            continue
        if set(filter(None, cells)) <= TASSEL_TYPES and top[0][1][0].lower() == "<phenotype>":
            return position + 1
        next_line, following = top[position + 1]
        # In R/qtl's rotated files, the rows of phenotypes have no chromosome.
        if cells[0] and following[0] and cells[1:2] == following[1:2] == [""]:
            return position
        doubtful = (
            COMMENT.match(cells[0])
            or filled[position] < filled[position + 1]
            or (len(cells) != len(following) and filled[position] != width)
            or next_line > line + 1
            or any(map(NUMBER.fullmatch, cells))
        )
        if not doubtful or _is_data(top, position + 1):
            return position
    return 0


def _is_data(top: Sequence[Row], position: int) -> bool:
    """Whether a row holds a number, or a value that comes again lower in its column."""
    cells = top[position][1]
    below = [other for _, other in top[position + 1 :] if other != cells]
    return any(map(NUMBER.fullmatch, cells)) or any(
        cell and cell == lower for other in below for cell, lower in zip(cells, other, strict=False)
    )


def _ends_in_footer(rows: Sequence[Row]) -> bool:
    cells = rows[-1][1]
    label, *others = [cell for cell in cells if cell] or [""]
    is_total = name_key(label).rstrip(":") in TOTALS
    is_footnote = " " in label and not others and len(cells) > 1
    return (is_total or is_footnote) and not any(label in above for _, above in rows[:-1])


def _fit_to_header(path: Path, names: list[str], rows: Iterable[Row], pad: bool) -> Iterator[Row]:
    named = max(position for position, name in enumerate(names) if name) + 1
    for line, cells in rows:
        if cells == names or (COMMENT.match(cells[0]) and sum(map(bool, cells)) != named):
            continue
        if any(cells[len(names) :]) or (len(cells) < named and not pad):
            raise InputError(
                f"{path}, line {line}, has {len(cells):,} cells but the header has {named:,}. "
                "Check that the file is complete, that no cell is left out, and that cells "
                "holding the separator are in quotes."
            )
        yield line, cells[: len(names)] + [""] * (len(names) - len(cells))
