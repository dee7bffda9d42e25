"""Decode the usual records of a pgen, several times faster than pgenlib does.

The layout is that of PLINK 2's `pgen_spec`. A record that is left undone, because it has several
ALT alleles or is damaged, is pgenlib's to read or to refuse.
"""

from __future__ import annotations

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlpipe.compute.compiled import inner_kernel, kernel
from lmlpipe.genotypes.counting import popcount
from lmlpipe.stats.arrays import Flags, Integers, Singles

Bytes = NDArray[np.uint8]
# Unsigned indices need no check for negative ones, and numba shifts bytes as unsigned.
U: Any = np.uint64
Signed: Any = np.int64
STANDARD_MODE, RECORDS_A_BLOCK = 0x10, 2**16
# In a record's type: how its calls are stored, and which further tracks it has.
PLAIN, ONE_BIT, LIKE_EARLIER, UNLIKE_EARLIER, MOSTLY_ONE = range(5)
MULTI_ALLELIC, PHASED, DOSAGE_TRACK = 0x08, 0x10, 0x60
LISTED, FOR_ALL, FLAGGED = 0x20, 0x40, 0x60
NO_DOSAGE, STEP = 2**16 - 1, np.float32(2**-14)
IDS_A_GROUP = 64
# For each byte of calls, its four dosages as one value.
FOURS = np.array([0, 1, 2, -1], np.float32)[np.arange(256)[:, None] >> [0, 2, 4, 6] & 3]
# Past the end of any record, so that what follows a fault fails too.
DAMAGED = 2**62


class Records(NamedTuple):
    """Each record's type, its offset, and the record whose calls its own are built on."""

    path: Path
    samples: int
    types: Bytes
    offsets: Integers
    bases: Integers

    @staticmethod
    def of(path: Path, samples: int) -> Records | None:
        """For a file that pgenlib has opened. None if its records have a fixed width."""
        with path.open("rb") as file:
            head = file.read(12)
            if head[2] != STANDARD_MODE or head[11] & 8 or samples < 2:
                return None
            count, layout = int.from_bytes(head[3:7], "little"), head[11]
            (first, *_) = np.fromfile(file, "<i8", -(-count // RECORDS_A_BLOCK))
            types, lengths, width = [], [np.array([first])], 1 + (layout & 3)
            for start in range(0, count, RECORDS_A_BLOCK):
                size = min(RECORDS_A_BLOCK, count - start)
                own = np.fromfile(file, np.uint8, size if layout & 4 else -(-size // 2))
                types.append(own if layout & 4 else np.c_[own & 15, own >> 4].ravel()[:size])
                digits = np.fromfile(file, np.uint8, size * width).reshape(size, width)
                lengths.append(digits @ 256 ** np.arange(width))
                # Any counts of alleles, and flags of provisional REF alleles.
                file.seek(size * (layout >> 4 & 3) + -(-size // 8) * (layout >> 6 == 3), 1)
        kinds = np.concatenate(types)
        bases = np.maximum.accumulate(np.arange(count) * (kinds & 6 != LIKE_EARLIER))
        return Records(path, samples, kinds, np.concatenate(lengths).cumsum(), bases)

    def decode(self, places: Integers, wanted: Flags, out: Singles) -> Flags:
        """Put the dosages of ALT in the `wanted` rows of `out`, and say which rows are done."""
        bases = self.bases[places]
        held = np.union1d(places, bases)
        starts = np.zeros(len(held) + 1, np.int64)
        np.cumsum(self.offsets[held + 1] - self.offsets[held], out=starts[1:])
        # The last flags of a record are read as a whole word.
        data, done = np.empty(starts[-1] + 8, np.uint8), wanted.copy()
        jumps = (held[1:] - held[:-1] != 1).nonzero()[0] + 1
        with self.path.open("rb") as file:
            for start, stop in pairwise([0, *jumps.tolist(), len(held)]):
                file.seek(self.offsets[held[start]])
                if file.readinto(own := data[starts[start] : starts[stop]].data) < len(own):
                    return np.zeros_like(wanted)
        places, bases, fours = (
            held.searchsorted(places),
            held.searchsorted(bases),
            FOURS.view("c16"),
        )
        work = (
            np.empty((2, 8 * -(-self.samples // 32)), np.uint8),
            np.empty(self.samples, np.uint32),
        )
        _decode(data, starts, self.types[held], places, bases, fours.ravel(), *work, out, done)
        return done


@kernel
def _decode(
    data: Bytes,
    starts: Integers,
    types: Bytes,
    places: Integers,
    bases: Integers,
    fours: NDArray[np.complex128],
    calls: Bytes,
    ids: NDArray[np.uint32],
    out: Singles,
    done: Flags,
) -> None:
    n, base, own, held, base_end = len(ids), calls[0], calls[1], -1, 0
    for row in range(len(places)):
        place, first = places[row], bases[row]
        if not done[row]:
            continue
        if first != held:
            held, end = first, starts[first + 1]
            base_end = _calls(data, starts[first], end, types[first] & 7, ids, base)
        kind, at, end = types[place], base_end, starts[place + 1]
        for byte in range(len(own)):
            own[byte] = base[byte]
        if place != first and at < DAMAGED:
            at = _calls(data, starts[place], end, kind & 7, ids, own)
        if kind & PHASED and at < end:
            at = _skip_phases(data, at, end, own, n)
        dosages = out[row]
        by_four = dosages[: (n + 3) // 4 * 4].view(np.complex128)
        for byte in range(len(by_four)):
            by_four[byte] = fours[own[byte]]
        if kind & DOSAGE_TRACK and at <= end:
            at = _dosages(data, at, end, kind & DOSAGE_TRACK, ids, dosages)
        done[row] = at <= end and not kind & MULTI_ALLELIC


@inner_kernel
def _calls(data: Bytes, at: int, end: int, kind: int, ids: NDArray[np.uint32], out: Bytes) -> int:
    """Read the first track into two-bit codes, or change those of the base. Gives its end."""
    n, given = len(ids), data[at + (kind == ONE_BIT) :]
    if kind == PLAIN:
        length = (n + 3) // 4
        if length > end - at:
            return DAMAGED
        for byte in range(length):
            out[byte] = given[byte]
        return at + length
    if kind == ONE_BIT:
        length = (n + 7) // 8
        if length >= end - at:
            return DAMAGED
        lower, gap, eights = (Signed(data[at]) >> 2 & 3) * 0x5555, data[at] & 3, out.view(np.uint16)
        for byte in range(length):
            bits = Signed(given[byte])
            bits = (bits | bits << 4) & 0x0F0F
            bits = (bits | bits << 2) & 0x3333
            eights[byte] = lower + gap * ((bits | bits << 1) & 0x5555)
        at += 1 + length
    elif kind >= MOSTLY_ONE:
        for byte in range(len(out)):
            out[byte] = (kind & 3) * 0x55
    count, codes, at = _list(data, at, end, 2, ids)
    for entry in range(count):
        byte, shift = U(ids[entry] >> 2), 2 * (ids[entry] & 3)
        code = data[U(codes + (entry >> 2))] >> 2 * (entry & 3) & 3
        out[byte] = out[byte] & ~(3 << shift) | code << shift
    if kind == UNLIKE_EARLIER:
        for byte in range(len(out)):
            out[byte] ^= (~out[byte] & 0x55) << 1
    return at


@inner_kernel
def _list(
    data: Bytes, at: int, end: int, bits: int, ids: NDArray[np.uint32]
) -> tuple[int, int, int]:
    """Read a "difflist" into `ids`. Gives their count, where their codes are, and its end."""
    n = len(ids)
    count, firsts = _varint(data, at, end)
    width, groups = 1 + (n >= 2**8) + (n >= 2**16) + (n >= 2**24), -(-count // IDS_A_GROUP)
    codes = firsts + groups * width + max(groups - 1, 0)
    at = codes + (count * bits + 7) // 8
    if count > n or at > end:
        return 0, 0, DAMAGED
    for group in range(groups):
        sample = 0
        for digit in range(width):
            sample |= Signed(data[firsts + group * width + digit]) << 8 * digit
        ids[group * IDS_A_GROUP] = sample
        for entry in range(group * IDS_A_GROUP + 1, min((group + 1) * IDS_A_GROUP, count)):
            gap, at = _varint(data, at, end)
            ids[U(entry)] = sample = sample + gap
        if sample >= n or at > end:
            return 0, 0, DAMAGED
    return count, codes, at


@inner_kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    number = shift = 0
    while at < end and shift < 32:
        byte = Signed(data[U(at)])
        number, shift, at = number | (byte & 127) << shift, shift + 7, at + 1
        if byte < 128:
            return number, at
    return 0, DAMAGED


@inner_kernel
def _skip_phases(data: Bytes, at: int, end: int, calls: Bytes, n: int) -> int:
    heterozygous = 0
    for byte in range(n // 4):
        heterozygous += Signed(popcount(calls[byte] & ~(calls[byte] >> 1) & 0x55))
    for sample in range(n // 4 * 4, n):
        heterozygous += calls[n // 4] >> 2 * (sample & 3) & 3 == 1
    after = at + heterozygous // 8 + 1
    if not data[at] & 1 or after > end:
        return after
    # Only some of them have a phase. The first bit says so, and is none of their flags.
    return after + (_flags_set(data[at:after]) + 6) // 8


@inner_kernel
def _flags_set(flags: Bytes) -> int:
    count = 0
    for byte in range(len(flags)):
        count += popcount(flags[byte])
    return count


@inner_kernel
def _dosages(
    data: Bytes, at: int, end: int, kind: int, ids: NDArray[np.uint32], out: Singles
) -> int:
    """Put the dosages that a record has in the place of its calls. Gives their end."""
    n = count = len(ids)
    flags = data[at : min(at + (n + 7) // 8, end)]
    if kind == LISTED:
        count, _, at = _list(data, at, end, 0, ids)
    elif kind == FLAGGED:
        if len(flags) < (n + 7) // 8 or flags[-1] >> (n - 1) % 8 > 1:
            return DAMAGED
        count, at = _flags_set(flags), at + len(flags)
    if at + 2 * count > end:
        return DAMAGED
    steps = data[at : at + 2 * count].view(np.uint16)
    if kind == FOR_ALL:
        for sample in range(n):
            out[sample] = steps[sample] * STEP if steps[sample] != NO_DOSAGE else -STEP
    elif kind == LISTED:
        for entry in range(count):
            out[ids[entry]] = steps[entry] * STEP
    else:
        words, taken = data[at - len(flags) :][: (n + 63) // 64 * 8].view(np.uint64), U(0)
        for word in range(len(words)):
            bits = words[word] & ~U(0) >> U(max(64 * word + 64 - n, 0))
            while bits:
                out[U(64 * word) + popcount(~bits & (bits - U(1)))] = steps[taken] * STEP
                bits, taken = bits & (bits - U(1)), taken + U(1)
    return at + 2 * count
