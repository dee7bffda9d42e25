"""The compiled loops of the screen.

SNPs come in groups of `LANES`, as `planes` (groups, 3, words, LANES): a bit for each sample that
is WM, that is MM, and that has no call. One SNP meets a whole group in each vector instruction.

A pair is first bounded from the rounded residuals, with missing calls counted as WW. The few that
pass are scored from the exact residuals of the samples called at both SNPs.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.compute.intrinsics import popcount, scratch
from lmlpipe.stats.arrays import Flags, Floats, Integers, Singles

Bits = NDArray[np.uint32]
F, U = np.float32, np.uint32
LANES, BITS = 16, 32
# The SNPs whose samples are put in order together, and the low bit of each code.
ACROSS, EVEN = 16 * LANES, U(0x55555555)
# It keeps the rounding errors of an empty cell from counting.
EMPTY = F(0.02)
# Gauss and Legendre's rule on the square root of (0, 1).
_NODES, _MASSES = np.polynomial.legendre.leggauss(8)
STEPS = ((_NODES + 1) / 2) ** 2
STEP_MASSES = _MASSES * (_NODES + 1) * (1 - STEPS)


class Rule(NamedTuple):
    """The residuals' shape, and the statistics that a pair must reach.

    Moving the sum of n residuals by t adds `skew * t + bend * t² / n` to its variance, as in the
    normal, binomial, Poisson and gamma families.
    """

    skew: float
    bend: float
    bound: float
    edge: float
    whole: float


@kernel
def fill_planes(packed: Bits, wild_is_allele1: Flags, columns: Integers, planes: Bits) -> None:
    """From rows of PLINK's codes, whose field `columns[bit]` goes to each bit; -1 is padding."""
    words = packed.shape[1]
    # The last row stays 0, and is where the padding of -1 leads.
    turned, halves = scratch((words + 1, ACROSS), U), scratch((2, ACROSS), U)
    flips = scratch(ACROSS, U)
    for first in range(0, len(packed), ACROSS):
        count = min(ACROSS, len(packed) - first)
        for word in range(words):
            for snp in range(count):
                turned[word, snp] = packed[np.uint64(first + snp), word]
        for snp in range(count):
            flips[snp] = 0 if wild_is_allele1[first + snp] else 0xFFFFFFFF
        for word in range(planes.shape[2]):
            own, used = columns[word * BITS : (word + 1) * BITS], U(0)
            for bit in range(BITS):
                used |= U(own[bit] >= 0) << U(bit)
            for part in range(4):
                _gather(turned, own, part % 2, part // 2 * 8, halves[part % 2])
            for group in range(-(-count // LANES)):
                _split(halves, flips, used, group * LANES, planes[first // LANES + group], word)
        for snp in range(count, -(-count // LANES) * LANES):
            planes[(first + snp) // LANES, :, :, snp % LANES] = 0


def _define_rotate(_typing: Any, word: Any, turn: Any) -> Any:
    """To the left, in 32 bits. numba would shift in 64, with half as many SNPs in a vector."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word, turn = arguments
        kind = ir.FunctionType(word.type, [word.type] * 3)
        shift = cgutils.get_or_insert_function(builder.module, kind, "llvm.fshl.i32")
        return builder.call(shift, [word, word, turn])

    return word(word, turn), generate


_rotate: Any = intrinsic(_define_rotate)


@vectorised
def _gather(turned: Bits, columns: Integers, parity: int, field: int, out: Bits) -> None:
    """Move the codes of eight of a word's even or odd bits to the fields from `field` on."""
    at, kept = 2 * field + parity, U(0xFFFF if field else 0)
    a, b, c, d = columns[at], columns[at + 2], columns[at + 4], columns[at + 6]
    e, f, g, h = columns[at + 8], columns[at + 10], columns[at + 12], columns[at + 14]
    for snp in range(ACROSS):
        out[snp] = (
            out[snp] & kept
            | _code(turned, a, snp, field) | _code(turned, b, snp, field + 1)
            | _code(turned, c, snp, field + 2) | _code(turned, d, snp, field + 3)
            | _code(turned, e, snp, field + 4) | _code(turned, f, snp, field + 5)
            | _code(turned, g, snp, field + 6) | _code(turned, h, snp, field + 7)
        )  # fmt: skip


@vectorised
def _code(turned: Bits, column: int, snp: int, field: int) -> Any:
    return U(_rotate(turned[column >> 4, snp], U(2 * (field - column))) & U(3 << 2 * field))


@vectorised
def _split(halves: Bits, flips: Bits, used: Any, start: int, planes: Bits, word: int) -> None:
    for lane in range(LANES):
        snp = np.uint64(start + lane)
        even, odd, flip = halves[0, snp], halves[1, snp], flips[snp]
        lows = U(even & EVEN | (odd & EVEN) << U(1))
        highs = U(even >> U(1) & EVEN | odd & ~EVEN)
        planes[0, word, lane] = highs & ~lows
        planes[1, word, lane] = (lows ^ flip) & (highs ^ flip) & used
        planes[2, word, lane] = lows & ~highs


@kernel
def fill_margins(
    planes: Bits, borders: Integers, rounded: Singles, totals: Singles, skew: float, out: Singles
) -> None:
    """(groups, 6, LANES) the sums of WM and of MM, the SNP's own statistic, and its allowance."""
    samples, sums = totals[1], scratch((2, 8, LANES), F)
    everyone = scratch((2, planes.shape[2], LANES), U)
    for word in range(planes.shape[2]):
        everyone[0, word, 0] = everyone[1, word, 0] = 0xFFFFFFFF
    for group in range(len(planes)):
        for plane in range(2):
            _products(everyone, np.int64(0), planes[group, plane:], borders, rounded, sums[plane])
        for lane in range(LANES):
            r1, w1, r2, w2 = sums[0, 0, lane], sums[0, 1, lane], sums[0, 2, lane], sums[0, 3, lane]
            own = _cell(totals[0] - r1 - r2, samples - w1 - w2, F(skew))
            own += _cell(r1, w1, F(skew)) + _cell(r2, w2, F(skew))
            # Counting a missing call as WW costs an effect of D at most this share.
            kept = (F(1) - sums[1, 3, lane] / samples) ** 2
            for at, value in enumerate((r1, w1, r2, w2, own, F(kept))):
                out[group, at, lane] = value


@vectorised
def _cell(total: Any, weight: Any, skew: Any) -> Any:
    """An upper bound of a cell's deviance: Pearson's term, larger on the short side of a skew."""
    moved = skew * total
    shift = min(moved * F(1 / 12), moved * F(0.5))
    weight += EMPTY
    return total * total / max(weight + shift, F(0.5) * weight)


def _define_products(
    _typing: Any, first: Any, lane: Any, second: Any, borders: Any, rounded: Any, sums: Any
) -> Any:
    """Fill `sums` (8, LANES) with the residuals and weights of the four products of two SNPs.

    These are one `lane` of the group `first`, and each of `second`. The vectors are spelt out in
    LLVM's portable form, which becomes AVX-512, AVX2 or NEON, so that all sums stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first, second, borders, rounded, sums = (
            context.make_array(signature.args[at])(context, builder, arguments[at])
            for at in (0, 2, 3, 4, 5)
        )
        octets, words, singles = (
            ir.VectorType(kind, count)
            for kind, count in (
                (ir.IntType(8), 4 * LANES),
                (ir.IntType(32), LANES),
                (ir.FloatType(), LANES),
            )
        )
        count_bits = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(octets, [octets]), f"llvm.ctpop.v{4 * LANES}i8"
        )
        index, fast = ir.IntType(64), ("contract",)

        def at(array: Any, row: Any, width: int, offset: Any) -> Any:
            offset = index(offset) if isinstance(offset, int) else offset
            return builder.gep(array.data, [builder.add(builder.mul(row, index(width)), offset)])

        def vector(pointer: Any, kind: Any) -> Any:
            return builder.bitcast(pointer, kind.as_pointer())

        def everywhere(pointer: Any, kind: Any) -> Any:
            one = builder.insert_element(kind(None), builder.load(pointer), index(0))
            return builder.shuffle_vector(one, one, words(None))

        def halves(value: Any, shift: int, mask: int) -> Any:
            upper = builder.lshr(value, words([shift] * LANES))
            return builder.add(*(builder.and_(it, words([mask] * LANES)) for it in (value, upper)))

        totals = [cgutils.alloca_once_value(builder, singles(None)) for _ in range(8)]
        width = builder.extract_value(first.shape, 1)
        with cgutils.for_range(builder, builder.extract_value(rounded.shape, 0)) as run:
            counts = [cgutils.alloca_once_value(builder, octets(None)) for _ in range(4)]
            start, stop = (builder.load(at(borders, run.index, 1, end)) for end in (0, 1))
            with cgutils.for_range(builder, stop, start) as word:
                rows = word.index, builder.add(word.index, width)
                own = [everywhere(at(first, row, LANES, arguments[1]), words) for row in rows]
                others = [
                    builder.load(vector(at(second, row, LANES, 0), words), align=4) for row in rows
                ]
                for cell, count in enumerate(counts):
                    both = builder.bitcast(builder.and_(own[cell // 2], others[cell % 2]), octets)
                    added = builder.add(builder.load(count), builder.call(count_bits, [both]))
                    builder.store(added, count)
            means = [everywhere(at(rounded, run.index, 2, column), singles) for column in (0, 1)]
            for cell, count in enumerate(counts):
                whole = builder.bitcast(builder.load(count), words)
                number = builder.sitofp(halves(halves(whole, 8, 0x00FF00FF), 16, 0xFFFF), singles)
                for total, mean in zip(totals[2 * cell :], means, strict=False):
                    product = builder.fmul(number, mean, flags=fast)
                    builder.store(builder.fadd(builder.load(total), product, flags=fast), total)
        for row, total in enumerate(totals):
            target = vector(at(sums, index(row), LANES, 0), singles)
            builder.store(builder.load(total), target, align=4)

    return types.void(first, lane, second, borders, rounded, sums), generate


_products: Any = intrinsic(_define_products)


@vectorised
def _bound(
    sums: Singles, own: Singles, at: int, other: Singles, totals: Singles, skew: Any, out: Singles
) -> None:
    """The nine cells' statistic less the larger of the two SNPs' own bounds an interaction."""
    r1, w1, r2, w2 = own[0, at], own[1, at], own[2, at], own[3, at]
    r0, w0, alone, kept = totals[0] - r1 - r2, totals[1] - w1 - w2, own[4, at], own[5, at]
    for lane in range(len(out)):
        r11, w11, r12, w12 = sums[0, lane], sums[1, lane], sums[2, lane], sums[3, lane]
        r21, w21, r22, w22 = sums[4, lane], sums[5, lane], sums[6, lane], sums[7, lane]
        r01, w01 = other[0, lane] - r11 - r21, other[1, lane] - w11 - w21
        r02, w02 = other[2, lane] - r12 - r22, other[3, lane] - w12 - w22
        cells = _cell(r0 - r01 - r02, w0 - w01 - w02, skew)
        cells += _cell(r01, w01, skew) + _cell(r02, w02, skew)
        cells += _cell(r1 - r11 - r12, w1 - w11 - w12, skew)
        cells += _cell(r11, w11, skew) + _cell(r12, w12, skew)
        cells += _cell(r2 - r21 - r22, w2 - w21 - w22, skew)
        cells += _cell(r21, w21, skew) + _cell(r22, w22, skew)
        out[lane] = (cells - max(alone, other[4, lane])) / (kept * other[5, lane])


@kernel
def screen_tile(
    planes: tuple[Bits, Bits],
    margins: tuple[Singles, Singles],
    sizes: tuple[int, int],
    ahead: int,
    layout: Any,
    totals: Singles,
    rule: Rule,
    found: Floats,
) -> int:
    """Pairs (a, b) of two sets of SNPs with a < b + `ahead`. Returns how many pass.

    The rows of `found` take a, b and the pair's strength.
    """
    sums, bounds, passed = scratch((8, LANES), F), scratch(LANES, F), 0
    everyone, least, skew = _everyone(layout), F(rule.bound), F(rule.skew)
    for group in range(len(planes[0])):
        first, own = planes[0][group], margins[0][group]
        for other in range(max(0, (group * LANES - ahead) // LANES), len(planes[1])):
            second, theirs = planes[1][other], margins[1][other]
            for at in range(min(LANES, sizes[0] - group * LANES)):
                _products(first, at, second, layout.borders, layout.rounded, sums)
                _bound(sums, own, at, theirs, totals, skew, bounds)
                reaching = 0
                for lane in range(len(bounds)):
                    reaching += bounds[lane] > least
                for lane in range(LANES if reaching else 0):
                    a, b = group * LANES + at, other * LANES + lane
                    if bounds[lane] > least and a < b + ahead and b < sizes[1]:
                        strength = _score(first, at, second, lane, layout.exact, everyone, rule)[0]
                        if strength >= 1:
                            found[passed, 0], found[passed, 1], found[passed, 2] = a, b, strength
                            passed += 1
    return passed


@kernel
def score_pairs(planes: Bits, pairs: Integers, layout: Any, rule: Rule, out: Floats) -> None:
    """(k, 3) the strength, statistic and degrees of freedom of (k, 2) pairs of the planes' SNPs."""
    everyone = _everyone(layout)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        first, second = planes[a // LANES], planes[b // LANES]
        out[pair, 0], out[pair, 1], out[pair, 2] = _score(
            first, a % LANES, second, b % LANES, layout.exact, everyone, rule
        )


@inner_kernel
def _everyone(layout: Any) -> tuple[float, float, float]:
    total = weight = count = 0.0
    for bit in range(len(layout.exact)):
        total, weight = total + layout.exact[bit, 0], weight + layout.exact[bit, 1]
        count += layout.samples[bit] >= 0
    return total, weight, count


@inner_kernel
def _score(
    first: Bits, a: int, second: Bits, b: int, exact: Floats, everyone: tuple[float, float, float],
    rule: Rule,
) -> tuple[float, float, float]:  # fmt: skip
    # The residuals, weights and samples of WW, WM, MM and no call at both SNPs.
    table = scratch((4, 4, 3))
    for word in range(first.shape[1]):
        a1, a2 = first[0, word, a] | first[2, word, a], first[1, word, a] | first[2, word, a]
        b1, b2 = second[0, word, b] | second[2, word, b], second[1, word, b] | second[2, word, b]
        bits = np.uint64(a1 | a2 | b1 | b2)
        while bits:
            bit = popcount(~bits & (bits - np.uint64(1)))
            bits &= bits - np.uint64(1)
            row = np.uint64((a1 >> bit & 1) + 2 * (a2 >> bit & 1))
            column = np.uint64((b1 >> bit & 1) + 2 * (b2 >> bit & 1))
            sample = np.uint64(word * BITS) + bit
            table[row, column, 0] += exact[sample, 0]
            table[row, column, 1] += exact[sample, 1]
            table[row, column, 2] += 1
    for value in range(3):
        rest = everyone[value]
        for cell in range(1, 16):
            rest -= table[cell // 4, cell % 4, value]
        table[0, 0, value] = rest
    return _score_table(table, rule)


@inner_kernel
def _score_table(table: Floats, rule: Rule) -> tuple[float, float, float]:
    """The strength, which is 1 at the limit for four edges or one; the score statistic; its df."""
    # Over the nine cells: the constant, the main effects, the four edges, and the mean residual.
    terms, weights = scratch((10, 9)), scratch(9)
    for cell in range(9):
        row, column = divmod(cell, 3)
        if table[row, column, 2] > 0:
            weights[cell] = table[row, column, 1]
            terms[0, cell], terms[9, cell] = 1, table[row, column, 0] / weights[cell]
            for end in range(2):
                terms[1 + end, cell], terms[3 + end, cell] = row == 2 * end, column == 2 * end
            for edge in range(4):
                terms[5 + edge, cell] = terms[1 + edge // 2, cell] * terms[3 + edge % 2, cell]
    rank = 0
    for term in range(5):
        length = _inner(terms, term, term, weights)
        if length > 1e-9:
            rank += 1
            for later in range(term + 1, 10):
                share = _inner(terms, term, later, weights) / length
                for cell in range(9):
                    terms[later, cell] -= share * terms[term, cell]
    pearson, best, deviance = _inner(terms, 9, 9, weights), 0.0, 0.0
    for edge in range(5, 9):
        length = _inner(terms, edge, edge, weights)
        if length > 1e-9:
            best = max(best, _inner(terms, edge, 9, weights) ** 2 / length)
    for cell in range(9):
        count = table[cell // 3, cell % 3, 2]
        if count:
            rank -= 1
            left = terms[9, cell] * weights[cell]
            fitted = table[cell // 3, cell % 3, 0] - left
            variance = max(weights[cell] + rule.skew * fitted, 0.5 * weights[cell])
            deviance += _deviance(left, variance, count, rule)
    edge_share = best / pearson if pearson > 1e-9 else 0.0
    strength = deviance * max(1 / rule.whole, edge_share / rule.edge)
    return (strength if math.isfinite(strength) else 0.0), pearson, float(-rank)


@inner_kernel
def _inner(terms: Floats, one: int, other: int, weights: Floats) -> float:
    total = 0.0
    for cell in range(9):
        total += terms[one, cell] * terms[other, cell] * weights[cell]
    return total


@inner_kernel
def _deviance(total: float, weight: float, count: float, rule: Rule) -> float:
    """The quasi-deviance of a cell's sum, so that two cases in a cell of two do not pass."""
    precision = 0.0
    for step in range(len(STEPS)):
        moved = STEPS[step] * total
        variance = weight + rule.skew * moved + rule.bend * moved**2 / count
        # No sum can lie beyond the end of its range, where the variance would reach zero.
        least = 0.8 * (1 - STEPS[step]) * (weight + max(rule.skew * moved, 0))
        precision += STEP_MASSES[step] / max(variance, least)
    return total**2 * precision
