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

from lmlpipe.compute.compiled import inner_kernel, kernel, vectorised
from lmlpipe.compute.intrinsics import popcount
from lmlpipe.stats.arrays import Flags, Integers, Singles

Bytes = NDArray[np.uint8]
Ids = NDArray[np.uint32]
# Unsigned indices need no check for negative ones, and numba shifts bytes as unsigned.
U: Any = np.uint64
Signed: Any = np.int64
STANDARD_MODE, RECORDS_A_BLOCK = 0x10, 2**16
# In a record's type: how its calls are stored, and which further tracks it has.
PLAIN, ONE_BIT, LIKE_EARLIER, UNLIKE_EARLIER, MOSTLY_ONE = range(5)
MULTI_ALLELIC, PHASED, DOSAGE_TRACK, PHASED_DOSAGES = 0x08, 0x10, 0x60, 0x80
LISTED, FOR_ALL, FLAGGED = 0x20, 0x40, 0x60
NO_DOSAGE, STEP = 2**16 - 1, np.float32(2**-14)
ZERO, HALF, ONE, LOW_BITS = np.float32(0), np.float32(0.5), np.float32(1), U(0x5555555555555555)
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

    def decode(self, places: Integers, by_haplotype: Flags, wanted: Flags, out: Singles) -> Flags:
        """Put ALT's values in the `wanted` rows of `Dosages.values`, and say which are done."""
        bases = self.bases[places]
        held = np.union1d(places, bases)
        starts = np.zeros(len(held) + 1, np.int64)
        np.cumsum(self.offsets[held + 1] - self.offsets[held], out=starts[1:])
        # The last flags of a record are read as a whole word.
        data, done = np.empty(starts[-1] + 8, np.uint8), wanted.copy()
        jumps = (held[1:] - held[:-1] != 1).nonzero()[0] + 1
        with self.path.open("rb", buffering=0) as file:
            for start, stop in pairwise([0, *jumps.tolist(), len(held)]):
                file.seek(self.offsets[held[start]])
                if file.readinto(own := data[starts[start] : starts[stop]].data) < len(own):
                    return np.zeros_like(wanted)
        n, rows = self.samples, held.searchsorted([places, bases])
        calls, ids = np.zeros((3, 8 * -(-n // 32)), np.uint8), np.empty((2, n), np.uint32)
        work = FOURS.view(np.complex128).ravel(), calls, ids, np.empty((2, n + 3), np.float32)
        _decode(data, starts, self.types[held], rows, by_haplotype, *work, out, done)
        return done


@kernel
def _decode(
    data: Bytes,
    starts: Integers,
    types: Bytes,
    records: Integers,
    by_haplotype: Flags,
    fours: NDArray[np.complex128],
    calls: Bytes,
    lists: Ids,
    values: Singles,
    out: Singles,
    done: Flags,
) -> None:
    """`records` holds each row's own and its base. `calls`, `lists` and `values` are for work."""
    ids, base, own, held, base_end = lists[0], calls[0], calls[1], -1, 0
    # The first haplotype's share less the second's.
    n, leads = len(ids), values[1]
    for row in range(len(done)):
        place, first, in_two = records[0, row], records[1, row], by_haplotype[row]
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
        if in_two:
            _clear(leads)
        if kind & PHASED and at < end:
            at = _phases(data, at, end, own, calls[2], in_two, ids, leads)
        dosages, count = values[0] if in_two else out[row], 0
        by_four = dosages[: (n + 3) // 4 * 4].view(np.complex128)
        for byte in range(len(by_four)):
            by_four[byte] = fours[own[byte]]
        if kind & DOSAGE_TRACK and at <= end:
            count, at = _dosages(data, at, end, kind & DOSAGE_TRACK, ids, dosages)
        if in_two:
            _imply(dosages, leads[:n])
            if kind & PHASED_DOSAGES and at <= end:
                at = _leads(data, at, end, kind & DOSAGE_TRACK, ids[:count], lists[1], leads)
            _split(dosages, leads[:n], out[row])
        done[row] = at <= end and not kind & MULTI_ALLELIC


@vectorised
def _clear(leads: Singles) -> None:
    for sample in range(len(leads)):
        leads[sample] = ZERO


@vectorised
def _imply(dosages: Singles, leads: Singles) -> None:
    """Unless more is stated, one haplotype of a phased heterozygote is certain."""
    for sample in range(len(leads)):
        leads[sample] *= ONE - abs(dosages[sample] - ONE)


@vectorised
def _split(dosages: Singles, leads: Singles, pairs: Singles) -> None:
    for sample in range(len(leads)):
        dosage, lead = dosages[sample], leads[sample]
        lead = lead if dosage >= ZERO else ZERO
        pairs[U(2 * sample)] = HALF * (dosage + lead)
        pairs[U(2 * sample) + U(1)] = HALF * (dosage - lead)


@inner_kernel
def _calls(data: Bytes, at: int, end: int, kind: int, ids: Ids, out: Bytes) -> int:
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
def _list(data: Bytes, at: int, end: int, bits: int, ids: Ids) -> tuple[int, int, int]:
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
def _ones(flags: Bytes, size: int, listed: bool, ids: Ids) -> int:
    """Count the set bits among the first `size`, and if `listed` put their places in `ids`."""
    words, count = flags[: (size + 63) // 64 * 8].view(np.uint64), U(0)
    for word in range(len(words)):
        bits = words[word] & ~U(0) >> U(max(64 * word + 64 - size, 0))
        at, count = count, count + popcount(bits)
        while listed and bits:
            ids[at] = U(64 * word) + popcount(~bits & (bits - U(1)))
            bits, at = bits & (bits - U(1)), at + U(1)
    return int(Signed(count))


@inner_kernel
def _phases(
    data: Bytes,
    at: int,
    end: int,
    calls: Bytes,
    work: Bytes,
    wanted: bool,
    ids: Ids,
    leads: Singles,
) -> int:
    """Give the phased heterozygotes a lead of 1 or -1, if that is `wanted`. Gives the end."""
    codes, heterozygous = calls.view(np.uint64), work.view(np.uint64)
    for word in range(len(codes)):
        heterozygous[word] = codes[word] & ~(codes[word] >> U(1)) & LOW_BITS
    # The first bit says whether only some have a phase. Then a flag for each comes first.
    only_some = data[at] & 1 == 1
    count = phased = _ones(work, 2 * len(ids), wanted, ids)
    bit = 8 * at + 1
    if only_some and at + count // 8 < end:
        bit, phased = 8 * (at + count // 8 + 1), _ones(data[at:], count + 1, False, ids) - 1
    after = (bit + phased + 7) // 8
    for entry in range(count if wanted and after <= end else 0):
        known = Signed(data[U(at + (entry + 1 >> 3))]) >> (entry + 1 & 7) & 1 if only_some else 1
        side = 2 * (Signed(data[U(bit >> 3)]) >> (bit & 7) & 1) - 1
        leads[U(ids[entry] >> 1)], bit = known * side, bit + known
    return after


@inner_kernel
def _dosages(data: Bytes, at: int, end: int, kind: int, ids: Ids, out: Singles) -> tuple[int, int]:
    """Put the dosages that a record has in the place of its calls. Gives their count and end."""
    n, count, flags = len(ids), len(ids), data[at:]
    if kind == LISTED:
        count, _, at = _list(data, at, end, 0, ids)
    elif kind == FLAGGED:
        if at + (n + 7) // 8 > end:
            return 0, DAMAGED
        count, at = _ones(flags, n, False, ids), at + (n + 7) // 8
    if at + 2 * count > end:
        return 0, DAMAGED
    steps = data[at : at + 2 * count].view(np.uint16)
    if kind == FOR_ALL:
        for sample in range(n):
            out[sample] = steps[sample] * STEP if steps[sample] != NO_DOSAGE else -ONE
    elif kind == LISTED:
        for entry in range(count):
            out[ids[entry]] = steps[entry] * STEP
    else:
        words, taken = flags[: (n + 63) // 64 * 8].view(np.uint64), U(0)
        for word in range(len(words)):
            bits = words[word] & ~U(0) >> U(max(64 * word + 64 - n, 0))
            while bits:
                place = U(64 * word) + popcount(~bits & (bits - U(1)))
                ids[taken], out[place] = place, steps[taken] * STEP
                bits, taken = bits & (bits - U(1)), taken + U(1)
    return count, at + 2 * count


@inner_kernel
def _leads(data: Bytes, at: int, end: int, kind: int, ids: Ids, chosen: Ids, out: Singles) -> int:
    """Read the leads that are stated for some of the samples with a dosage. Gives their end."""
    count, flags = len(ids), 0 if kind == FOR_ALL else (len(ids) + 7) // 8
    if flags and at + flags <= end:
        count = _ones(data[at:], len(ids), True, chosen)
    if at + flags + 2 * count > end:
        return DAMAGED
    steps = data[at + flags : at + flags + 2 * count].view(np.int16)
    for entry in range(count):
        out[ids[chosen[entry]] if flags else np.uint32(entry)] = steps[entry] * STEP
    return at + flags + 2 * count
