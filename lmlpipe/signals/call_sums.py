"""Kernels over (k, samples) calls, which are minor allele counts or -1."""

import numpy as np

from lmlpipe.compute.compiled import kernel, vectorised
from lmlpipe.signals.coding import Calls
from lmlpipe.stats.arrays import Floats, Singles

# Their values stay in the processor's cache while every SNP adds them up.
SAMPLES_A_TILE = 2048


def sums_by_call(calls: Calls, values: Singles) -> Floats:
    """(k, 3, c) sums of (c, samples) values over WM, over MM and over missing calls."""
    sums = np.zeros((len(calls), 3, len(values)))
    _add_by_call(np.ascontiguousarray(calls), np.ascontiguousarray(values), sums)
    return sums


def guided_terms(calls: Calls, guide: Calls) -> Floats:
    """(k, 2, samples) WM and MM. A missing call gets their shares where `guide` is the same."""
    terms = np.empty((len(calls), 2, calls.shape[1]))
    _fill_terms(np.ascontiguousarray(calls), np.ascontiguousarray(guide), terms)
    return terms


@vectorised
def _tile_sums(calls: Calls, values: Singles) -> tuple[np.float32, np.float32, np.float32]:
    wm = mm = missing = zero = np.float32(0)
    for sample in range(len(calls)):
        call, value = calls[sample], values[sample]
        wm += value if call == 1 else zero
        mm += value if call == 2 else zero
        missing += value if call < 0 else zero
    return wm, mm, missing


@kernel
def _add_by_call(calls: Calls, values: Singles, sums: Floats) -> None:
    for start in range(0, calls.shape[1], SAMPLES_A_TILE):
        stop = start + SAMPLES_A_TILE
        for snp in range(len(calls)):
            for row in range(len(values)):
                wm, mm, missing = _tile_sums(calls[snp, start:stop], values[row, start:stop])
                sums[snp, 0, row] += wm
                sums[snp, 1, row] += mm
                sums[snp, 2, row] += missing


@kernel
def _fill_terms(calls: Calls, guide: Calls, terms: Floats) -> None:
    for snp in range(len(calls)):
        own, table = calls[snp], np.zeros((4, 4), np.int64)
        for sample in range(len(own)):
            table[guide[sample] & 3, own[sample] & 3] += 1
        shares, called = np.empty(4), table[:, :3]
        for term in range(2):
            for kind in range(4):
                among = called[kind : kind + 1] if called[kind].sum() else called
                shares[kind] = among[:, term + 1].sum() / max(among.sum(), 1)
            for sample in range(len(own)):
                known = 1.0 if own[sample] == term + 1 else 0.0
                terms[snp, term, sample] = shares[guide[sample] & 3] if own[sample] < 0 else known
