"""Users' lists of SNPs and of samples."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.io.parquet_sheets import is_parquet
from lmlpipe.io.sheets import Sheet, name_key, read_rows
from lmlpipe.io.text import text_lines
from lmlpipe.io.workbooks import is_workbook
from lmlpipe.samples.ids import ID_NAMES, Roster
from lmlpipe.stats.arrays import Flags

SNP_NAMES = (
    *("snp", "snp_name", "rsid", "rs_id", "rs", "rs#", "snp_id", "snpid", "marker", "marker_name"),
    *("marker_id", "probeset_id", "probe_set_id", "variant_id", "variant", "id", "name"),
)
HEADINGS = {*SNP_NAMES, *map(name_key, ID_NAMES), "fid", "chrom", "chr"}
COMMENT = re.compile(r"(^|(?<=[\s,;]))(#|//)")
CELL = re.compile(r' *(?:"([^"]*)" *|([^\t,;|]*))(?:[\t,;|]|$)')
WORD = re.compile(r"\W*[^\W\d_]+(['-][^\W\d_]+)*\W*")
MOST_TITLE_LINES = 10


class Lines(NamedTuple):
    """A list's cells, without its comments. `commas` is whether commas part any of them."""

    rows: list[list[str]]
    commas: bool


def read_snp_list(path: Path) -> list[str]:
    """The names in a column headed `snp` or the like; with no such header, every name."""
    rows = _lines(path).rows
    table = rows if any(cells[1:] for cells in rows) else [cells[0].split() for cells in rows]
    names = [name for cells in _names(rows, ()) for name in cells]
    for start, header in enumerate(table[:MOST_TITLE_LINES]):
        if header[0][-1:].isdigit() and " " not in header[0]:
            break
        column, body = Sheet(path, header, []).find(*SNP_NAMES), table[start + 1 :]
        # A title such as "SNP list" has more words than the lines below it have cells.
        if column is not None and len(header) <= max(map(len, body), default=0):
            if header[1:]:
                names = [cells[column] for cells in body if column < len(cells)]
            else:
                names = [name for cells in _names(rows[start + 1 :], ()) for name in cells]
            break
    return list(dict.fromkeys(filter(None, names)))


def read_snp_pairs(path: Path) -> list[tuple[str, str]]:
    """Those of a SNP list whose first two columns are headed `snp` and `partner`."""
    header, *body = _lines(path).rows or [[]]
    if list(map(name_key, header[:2])) != ["snp", "partner"]:
        return []
    return [(cells[0], cells[1]) for cells in body if cells[1:] and cells[1]]


def listed_samples(path: Path, roster: Roster, ids: Sequence[str]) -> tuple[Flags, int]:
    """Which samples a list names, and how many of its names are none. Some must be.

    `ids` are the samples' names in the results, which may differ from those in the genotype file.
    """
    known = {*ids, *roster.iids, *roster.joined}
    lines = _lines(path)
    names = _headed_ids(lines.rows, known)
    if names is None:
        names = _bare_ids(_names(lines.rows, known), lines.commas, known, set(roster.joined))
    listed = set(filter(None, names))
    aliases = zip(ids, roster.iids, roster.joined or ids, strict=True)
    found = np.array([not listed.isdisjoint(own) for own in aliases], dtype=bool)
    if listed and not found.any():
        raise InputError(
            f"{path} names no sample. It lists {examples(sorted(listed), 3)}, and the samples' "
            f"IDs are {examples(ids, 3)}."
        )
    return found, len(listed - known)


def _lines(path: Path) -> Lines:
    if is_workbook(path) or is_parquet(path):
        texts = ["\t".join(cells) for _, cells in read_rows(path)]
    else:
        texts = [line.rstrip("\n") for line in text_lines(path)]
    rows, commas = [], False
    for text in texts:
        # PLINK 2 starts a header with #.
        if re.match(r"#\w", text) and name_key(re.split(r"[\s,;]", text)[0]) in HEADINGS:
            text = text[1:]
        text = text[: comment.start()] if (comment := COMMENT.search(text)) else text
        cells = [(quoted or bare).strip() for quoted, bare in CELL.findall(text)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(cells)
            commas |= "," in text or ";" in text
    return Lines(rows, commas)


def _is_prose(token: str, known: Collection[str]) -> bool:
    return token not in known and bool(WORD.fullmatch(token)) and not token.isupper()


def _names(rows: Sequence[list[str]], known: Collection[str]) -> list[list[str]]:
    """Each line's names, without a title and without notes such as "proxy of rs4"."""
    lines: list[list[str]] = []
    for cells in rows:
        words = [[cell] if cell in known else cell.split() for cell in filter(None, cells)]
        flat = [word.strip("\"'") for cell in words for word in cell]
        prose = [_is_prose(word, known) for word in flat]
        if not lines and rows[1:] and prose[0] and flat[2:] and (prose[1] or words[0][1:]):
            continue
        # One word may be a family or a gene. Among more, a word starts a note.
        if sum(prose) > 1 or any(prose[1:-1]):
            flat = [name for cell in words for name in _before_prose(cell, known)]
        lines.append(flat)
    return [names for names in lines if names]


def _before_prose(words: list[str], known: Collection[str]) -> list[str]:
    if len(words) == 1:
        return words
    return list(takewhile(lambda word: not _is_prose(word, known), words))


def _headed_ids(rows: Sequence[list[str]], known: set[str]) -> list[str] | None:
    """The column of IDs, if the list is a table with a header."""
    if not any(cells[1:] for cells in rows[-1:]) and known.isdisjoint(
        cell for cells in rows[-1:] for cell in cells
    ):
        tables = [rows, [" ".join(cells).replace('"', "").split() for cells in rows]]
    else:
        tables = [rows]
    for table in tables:
        for start, cells in enumerate(table[:MOST_TITLE_LINES]):
            if not known.isdisjoint(cells):
                break
            keys, body = list(map(name_key, cells)), table[start + 1 :]
            columns = [keys.index(key) for key in map(name_key, ID_NAMES) if key in keys]
            if not columns or len(keys) > max(map(len, body), default=len(keys)) + 1:
                continue
            readings = [[cells[at] for cells in body if at < len(cells)] for at in columns]
            if "fid" in keys:
                both = (keys.index("fid"), columns[0])
                readings.insert(0, ["_".join(row[at] for at in both if row[at:]) for row in body])
            best = _most_known(readings, known)
            if table is tables[-1] or not known.isdisjoint(best):
                return best
    return None


def _bare_ids(rows: list[list[str]], commas: bool, known: set[str], joined: set[str]) -> list[str]:
    """With no header to say which cell is the ID, the reading that finds most samples holds."""
    widths = set(map(len, rows))
    width = max(widths, default=0)
    pairs = ["_".join(cells[:2]) for cells in rows]
    every = [name for cells in rows for name in cells]
    is_plink_list = not joined.isdisjoint(pairs) and width > 1 and not (commas and width > 2)
    columns = [1] if is_plink_list else [1, 0, *range(2, min(width, 10))]
    readings = [pairs, *([cells[min(at, len(cells) - 1)] for cells in rows] for at in columns)]
    # Two names on each line are PLINK's FID and IID, and a column that repeats holds no IDs.
    in_columns = len(widths) == 1 and ((width == 2 and not commas) or len(set(every)) < len(every))
    if not is_plink_list and (not in_columns or (len(rows) == 1 and width > 2)):
        readings.append(every)
    return _most_known(readings, known)


def _most_known(readings: Sequence[list[str]], known: set[str]) -> list[str]:
    best = max(readings, key=lambda names: len(known.intersection(names)))
    return readings[-1] if known.isdisjoint(best) else best
