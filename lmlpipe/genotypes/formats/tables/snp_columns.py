"""Tell the SNPs from the other columns of a table that has a row for each sample."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.formats.tables.cells import Kind, Reading, Vocabulary
from lmlpipe.genotypes.formats.tables.grid import Site, Table
from lmlpipe.genotypes.formats.tables.transpose import Transposer
from lmlpipe.stats.arrays import Flags

USUAL_SHARE = 0.75


class Style(IntEnum):
    """What most of a column's cells are. `AMOUNTS` are negative fractions."""

    LETTERS = 0
    LONE_LETTERS = 1
    DIGITS = 2
    NUMBERS = 3
    OTHER = 4
    AMOUNTS = 5
    EMPTY = 6


def snp_columns(
    table: Table, names: Sequence[str], vocabulary: Vocabulary, matrix: Transposer
) -> Flags:
    """Which of these columns the map names, or look like SNPs."""
    snp_map = table.context.snp_map
    styles, is_binary = _styles(vocabulary, matrix) if names else ([], [])
    likely = _likely(names, styles)
    chosen = np.isin(np.arange(len(names)), likely)
    if snp_map:
        for at in np.flatnonzero(~chosen).tolist():
            chosen[at] = snp_map.place(Site.named(names[at])) is not None
    if not chosen.any():
        raise InputError(
            f"{table.path} has no column of genotypes such as AG, A/G or 0/1/2; its columns are "
            f"{examples(table.names, 8)}. Name a table's layout in genotypes.layout, and give any "
            "other format its usual ending, such as .vcf.gz or .bed."
        )
    doubtful = [] if snp_map else [names[at] for at in _odd_ends(names, likely) if is_binary[at]]
    if doubtful:
        raise InputError(
            f"Cannot tell whether {examples(doubtful)} in {table.path} is a SNP: it has only two "
            "values, and is named unlike the SNPs beside it. Give a genotypes.map, which "
            "names the SNPs, or delete the column."
        )
    return chosen


def _style(reading: Reading) -> Style:
    alleles = set(reading.alleles) - set("N.?-")
    if reading.kind == Kind.NUMBER:
        return Style.AMOUNTS if -1 < reading.value < 0 else Style.NUMBERS
    if reading.kind == Kind.UNREADABLE:
        return Style.OTHER
    if not alleles:
        return Style.EMPTY
    if "".join(alleles).isdigit():
        return Style.DIGITS
    return Style.LETTERS if reading.kind == Kind.PAIR else Style.LONE_LETTERS


def _styles(vocabulary: Vocabulary, matrix: Transposer) -> tuple[list[Style], list[bool]]:
    """Each column's style, and whether it holds just 1 and one of 0 and 2."""
    readings = vocabulary.readings
    style_of = np.array(list(map(_style, readings)), dtype=np.uint8)
    bits = {Reading(Kind.NUMBER, value=value): 1 << value for value in range(3)}
    bit_of = np.array([bits.get(reading, 0) for reading in readings], dtype=np.uint8)
    styles, is_binary = [], []
    for block in matrix.blocks():
        cells, values = style_of[block], bit_of[block]
        counts = np.stack([(cells == style).sum(axis=1) for style in Style], axis=1)
        zeros = (values == 1).sum(axis=1)
        for own, zero in zip(counts.tolist(), zeros.tolist(), strict=True):
            letters, lone, digits, numbers, other, amounts, _ = own
            if other + 3 * amounts > letters + lone + digits + numbers:
                styles.append(Style.OTHER)
            # Beside alleles, 0 is no call.
            elif letters + lone + digits and letters + lone + digits >= (numbers - zero) / 3:
                is_digits = digits > letters + lone
                styles.append(Style.DIGITS if is_digits else Style(not letters))
            else:
                styles.append(Style.NUMBERS if numbers else Style.EMPTY)
        is_binary += np.isin(np.bitwise_or.reduce(values, axis=1), (0b011, 0b110)).tolist()
    return styles, [
        it and style == Style.NUMBERS for it, style in zip(is_binary, styles, strict=True)
    ]


def _likely(names: Sequence[str], styles: Sequence[Style]) -> list[int]:
    """A table has one style of genotype.

    Numbers are no proof of a SNP, so where SNP names hold digits, a column such as `smoker` before
    or after all of them is not one.
    """
    has_digit = [any(map(str.isdigit, name)) for name in names]
    coded = [at for at, style in enumerate(styles) if style < Style.OTHER]
    numbered = [at for at in coded if has_digit[at]]
    votes = Counter(styles[at] for at in numbered or coded)
    if not votes:
        return []
    style = votes.most_common(1)[0][0]
    if Style.LETTERS in votes and 10 * votes[Style.LETTERS] >= votes[style]:
        style = Style.LETTERS
    alike = (Style.LETTERS, Style.LONE_LETTERS) if style <= Style.LONE_LETTERS else (style,)
    span = [at for at in numbered if styles[at] in alike] or coded

    def is_snp(at: int) -> bool:
        if styles[at] == style == Style.LETTERS:
            return True
        inside = span[0] <= at <= span[-1]
        return (inside or has_digit[at]) and styles[at] in (*alike, Style.EMPTY)

    return list(filter(is_snp, range(len(names))))


def _odd_ends(names: Sequence[str], snps: Sequence[int]) -> list[int]:
    """Those of `snps` that may be codes, such as `t2d` before rs1, rs2 and so on."""
    stems = [re.split(r"\d", names[at].casefold())[0] for at in snps]
    usual, count = Counter(stems).most_common(1)[0]
    if count < USUAL_SHARE * len(snps):
        return []
    return [*snps[: stems.index(usual)], *snps[len(snps) - stems[::-1].index(usual) :]]
