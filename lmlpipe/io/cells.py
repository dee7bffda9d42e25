"""What the text in a column of a user's table means: missing, a number or a level."""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.io.sheets import Sheet
from lmlpipe.io.workbooks import NO_STORED_VALUE
from lmlpipe.stats.arrays import Floats

log = logging.getLogger(__name__)

# "None" and "-" are not here: they are real levels in many tables.
MISSING = re.compile(r"|NA|na|<NA>|#?[Nn]/[Aa]|NaN|nan|NAN|NULL|null|[.?]|-9([.,]0+)?")
PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(\{mark}[0-9]{{3}})+") for mark in ".,"}
SPACED_THOUSANDS = re.compile(r"(?<=[0-9])[\s'\u2019](?=[0-9]{3}(?![0-9]))")
WHOLE_WITH_DECIMALS = re.compile(r"(-?[0-9]+)(\.0+|,00?)")
# In "A", "Aa" and "AaBb" the letter case tells the alleles apart.
ALLELE_LETTERS = re.compile(r".|((.)[/|]?\2)+")
# But beside "F", "m" is only another way to type "M".
INITIALS = ({"f", "m"}, {"n", "y"}, {"f", "t"})


@dataclass(frozen=True)
class Column:
    """The cells of one column, and where they come from."""

    path: Path
    name: str
    cells: Sequence[str]
    lines: Sequence[int]
    delimiter: str = ""
    missing: re.Pattern[str] = MISSING
    plink_coding: bool = False

    @classmethod
    def of(cls, sheet: Sheet, position: int) -> "Column":
        return cls(
            sheet.path,
            sheet.names[position],
            [cells[position] for _, cells in sheet.rows],
            [line for line, _ in sheet.rows],
            sheet.delimiter,
            plink_coding=sheet.plink_coding,
        )

    @cached_property
    def seen(self) -> Counter[str]:
        """How often each value that is not missing occurs."""
        counts = Counter(self.cells)
        if NO_STORED_VALUE in counts:
            raise InputError(
                f"{self.where(NO_STORED_VALUE)}. Open the workbook in a spreadsheet program and "
                "save it, which stores the values."
            )
        return Counter({cell: n for cell, n in counts.items() if not self.missing.fullmatch(cell)})

    def where(self, cell: str) -> str:
        """The start of a message about the first cell with this text."""
        line = self.lines[self.cells.index(cell)]
        return f"{self.path}, line {line}: {cell!r} in column {self.name!r}"

    def words(self) -> list[str]:
        """The distinct values that are not numbers in any notation."""
        return [
            cell
            for cell in self.seen
            if not PLAIN_NUMBER.fullmatch(cell)
            and not any(PLAIN_NUMBER.fullmatch(_plain(cell, mark)) for mark in ".,")
        ]

    def numbers(self, whole: bool = False) -> Floats:
        """(rows,) values, NaN where missing. Decimal commas and thousands marks are understood."""
        mark = self._decimal_mark(whole)
        values = {}
        for cell in self.seen:
            text = _plain(cell, mark)
            if not PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
                raise InputError(
                    f"{self.where(cell)} is not a number like the others. "
                    "Correct it, or write NA if it is missing."
                )
            values[cell] = float(text)
            if whole and (values[cell] < 0 or not values[cell].is_integer()):
                raise InputError(f"{self.where(cell)} must be a whole number, 0 or more.")
        return np.array([values.get(cell, np.nan) for cell in self.cells], dtype=float)

    def labels(self) -> list[str | None]:
        """Each row's level, or None. "1.0" is "1", and "Case" and "case" are one level."""
        spellings: dict[str, str] = {}
        labels = {}
        lower = set(map(str.casefold, self.seen))
        has_initials = any(pair <= lower for pair in INITIALS)
        for cell in sorted(self.seen, key=lambda cell: (-self.seen[cell], cell)):
            text = match[1] if (match := WHOLE_WITH_DECIMALS.fullmatch(cell)) else cell
            folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".\0")
            is_allele = ALLELE_LETTERS.fullmatch(folded) and not has_initials
            labels[cell] = spellings.setdefault(text if is_allele else folded, text)
            if labels[cell] != text:
                log.warning("%s is read as %r.", self.where(cell), labels[cell])
        return [labels.get(cell) for cell in self.cells]

    def _decimal_mark(self, whole: bool) -> str:
        """The mark that some value proves to be the decimal one, as 0,5 and 1,234.5 do."""
        unsure = None
        for cell in self.seen:
            mark = max(".,", key=cell.rfind)
            if mark not in cell:
                continue
            if not GROUPED[mark].fullmatch(cell):
                return mark
            if cell.count(mark) > 1:
                return _other(mark)
            unsure = cell
        if unsure is None:
            return "."
        mark = "," if "," in unsure else "."
        all_marked = all(mark in cell for cell in self.seen)
        # Spreadsheets separate cells by semicolons where the comma marks decimals.
        is_usual_mark = (mark == ",") == (self.delimiter == ";")
        if is_usual_mark and (all_marked or not whole):
            return mark
        if whole and not is_usual_mark and not all(cell.endswith("000") for cell in self.seen):
            return _other(mark)
        raise InputError(
            f"{self.where(unsure)} is ambiguous: the {mark!r} may mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator, or as .xlsx."
        )


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def _plain(cell: str, decimal_mark: str) -> str:
    """The cell as Python writes numbers, if it is one with this decimal mark."""
    if decimal_mark == "." and PLAIN_NUMBER.fullmatch(cell):
        return cell
    text = SPACED_THOUSANDS.sub("", cell.replace("\u2212", "-"))
    whole, mark, fraction = text.partition(decimal_mark)
    thousands = _other(decimal_mark)
    if thousands in fraction or (thousands in whole and not GROUPED[thousands].fullmatch(whole)):
        return ""
    return whole.replace(thousands, "") + ("." if mark else "") + fraction
