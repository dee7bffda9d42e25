"""From a scan's hits to the tables of loci and signals."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lmlpipe.association.thresholds import ERROR_RATE
from lmlpipe.model.fit import Fit
from lmlpipe.settings.signals import Signals
from lmlpipe.signals.coding import centred, evidence_of_ld
from lmlpipe.signals.conditional import MOST_ROUNDS, Search
from lmlpipe.signals.loci import Joined, Locus, clumps, follow_ld, merge_linked, merge_overlapping
from lmlpipe.signals.region import Region
from lmlpipe.signals.scanned import Rows, Scanned
from lmlpipe.signals.tables import LEADS, LOCI, LOCUS_SNPS, table
from lmlpipe.stats.arrays import Flags, Floats, Integers

# Without a map, hits this many columns apart are neighbours.
UNMAPPED_DISTANCE = 50
# A SNP that a filter removed is tried as a candidate up to this far beyond a locus.
NEAR = 500_000
MOST_SNPS = 20_000
# A locus is searched given so many stronger leads, and as many weaker, in LD with so many peaks.
MOST_OUTSIDE_LEADS, MOST_PEAKS = 5, 5


class Found(NamedTuple):
    """The tables `LOCI`, `LEADS` and `LOCUS_SNPS`, and notes on the limits that were reached."""

    loci: pd.DataFrame
    leads: pd.DataFrame
    locus_snps: pd.DataFrame
    notes: list[str]


class _Lead(NamedTuple):
    locus: Locus
    row: int
    terms: Floats


def find_signals(scanned: Scanned, hits: Flags, least: float, model: str, limits: Signals) -> Found:
    """Group the (SNPs,) `hits` into loci, and search the strongest for independent signals.

    `least` is the -log10 p of a hit, and `model` the genetic model that it was tested under.
    """
    tails = np.nan_to_num(scanned.snps["neg_log10_p"].to_numpy(np.float64), posinf=1e300)
    loci = _loci(scanned, tails, hits, limits)
    searched, rest = loci[: limits.max_loci], loci[limits.max_loci :]
    notes = []
    if rest:
        notes.append(
            f"Only the strongest {len(searched):,} of {len(loci):,} loci were searched for "
            "signals; see signals.max_loci."
        )
    if wide := [locus for locus in searched if len(locus.rows) > MOST_SNPS]:
        notes.append(
            f"In {len(wide):,} of the loci, only the {MOST_SNPS:,} SNPs with the smallest p-values "
            "were searched."
        )
    for locus in wide:
        locus.rows = np.sort(locus.rows[np.argsort(-tails[locus.rows], kind="stable")[:MOST_SNPS]])
    groups: dict[int | str, list[Locus]] = {}
    for locus in searched:
        locus.rows = np.r_[locus.rows, _withheld(scanned, locus, least)]
        groups.setdefault(scanned.linkage_group(locus.best), []).append(locus)
    kept = [it for own in groups.values() for it in _search(scanned, own, least, model, limits)]
    if echoes := sum(not locus.signals for locus in kept):
        notes.append(
            f"{echoes:,} of the loci have no signal, since one on a linked scaffold explains them. "
            "The cause may lie in any of those, while a credible set holds only its own scaffold."
        )
    loci = sorted(rest + kept, key=lambda locus: locus.best)
    for locus in loci:
        locus.join_neighbours(tails)
    if scanned.is_ancestry and loci:
        notes.append(
            "The trait is ancestry, so no conditional test was made: each locus has one lead, and "
            "the leads are not independent."
        )
    elif full := sum(len(locus.signals) == limits.max_signals > 1 for locus in loci):
        notes.append(f"In {full:,} of the loci the search stopped at signals.max_signals.")
    rows = [row for number, locus in enumerate(loci, 1) for row in _leads(scanned, number, locus)]
    leads = table(rows, LEADS).sort_values("row", ignore_index=True)
    return Found(_loci_table(scanned, loci), leads, _locus_snps(scanned, loci), notes)


def _loci(scanned: Scanned, tails: Floats, hits: Flags, limits: Signals) -> list[Locus]:
    snps, null = scanned.snps, scanned.null
    chromosomes = pd.factorize(snps["chromosome"])[0]
    positions, distance = snps["position"].to_numpy(np.int64), limits.distance
    if not null.genotypes.mapped:
        positions, distance = np.arange(1, len(snps) + 1), UNMAPPED_DISTANCE
    loci = clumps(chromosomes, positions, tails, hits, distance)

    design = lru_cache(4)(lambda key: null.unrelated(key).design)

    def directions(rows: Rows) -> Floats:
        counts, basis = centred(scanned.terms(rows)), design(scanned.key(rows[0]))
        counts -= (counts @ basis.T / basis.shape[1]) @ basis
        return np.asarray(counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1e-6))

    if scanned.is_ancestry:
        return loci
    linked = merge_linked(loci, chromosomes, directions, limits.max_loci)
    for locus in sorted(linked[: limits.max_loci], key=lambda locus: locus.best):
        follow_ld(locus, chromosomes, positions, distance, directions)
    return merge_overlapping(linked, positions > 0)


def _withheld(scanned: Scanned, locus: Locus, least: float) -> Integers:
    """The hits near a locus that a filter removed. Any of them may be the cause of its signals."""
    if (removed := scanned.removed) is None:
        return np.zeros(0, np.int64)
    places = scanned.snps["position"].to_numpy()[locus.rows]
    chromosome = scanned.snps["chromosome"].iat[locus.best]
    near = removed["position"].between(places.min() - NEAR, places.max() + NEAR)
    near &= (removed["chromosome"] == chromosome) & (removed["neg_log10_p"] >= least)
    return np.flatnonzero(near) + len(scanned.snps)


def _search(
    scanned: Scanned, loci: list[Locus], least: float, model: str, limits: Signals
) -> list[Locus]:
    """Linked loci, strongest first. One that the others explain gives its hits to them.

    A locus is searched again once its linked leads change, as weaker loci bias it too.
    """
    leads: list[list[_Lead]] = [[] for _ in loci]
    given: dict[int, set[int]] = {}
    absorbed = set()

    def search_if_stale(at: int, locus: Locus) -> bool:
        if at in given and not leads[at]:
            return False
        own = scanned.terms([peak.best for peak in locus.peaks[:MOST_PEAKS]])
        fit = scanned.fit(locus.best)
        linked = _in_ld(fit, own, leads[:at]) + _in_ld(fit, own, leads[at + 1 :])
        if given.get(at) == (rows := {it.row for it in linked}):
            return False
        region, best = Region(scanned, locus.rows), int(np.searchsorted(locus.rows, locus.best))
        outside = np.concatenate([own[:0], *(it.terms[None] for it in linked)])
        further = max(least, math.log10(len(region) / ERROR_RATE))
        search = Search(fit, region, model, further, outside)
        first = search.best([]) if linked and search.tail(best, []) < least else best
        given[at], leads[at], locus.signals = rows, [], []
        if first is not None:
            found = [first] if scanned.is_ancestry else search.leads(first, limits.max_signals)
            locus.signals = [search.describe(lead, found) for lead in found]
            pairs = zip(locus.rows[found].tolist(), region.terms(found), strict=True)
            leads[at] = [_Lead(locus, *it) for it in pairs if not scanned.is_ancestry]
        elif scanned.snps["chromosome"].iloc[[linked[0].locus.best, locus.best]].nunique() == 1:
            (host := linked[0].locus).take_peaks(locus, Joined.EXPLAINED)
            shown = np.r_[locus.unsearched, locus.rows[~region.removed]]
            host.unsearched = np.union1d(host.unsearched, shown)
            absorbed.add(at)
        return True

    for _ in range(MOST_ROUNDS):
        # Not `any`, which would stop at the first locus that is searched.
        if not sum(search_if_stale(at, locus) for at, locus in enumerate(loci)):
            break
    return [locus for at, locus in enumerate(loci) if at not in absorbed]


def _in_ld(fit: Fit, peaks: Floats, others: list[list[_Lead]]) -> list[_Lead]:
    """The leads that go with any of a locus's peaks, the closest first."""
    leads = [lead for own in others for lead in own]
    evidence = np.max([evidence_of_ld(fit, it, [lead.terms for lead in leads]) for it in peaks], 0)
    closest = np.argsort(-evidence, kind="stable")[:MOST_OUTSIDE_LEADS]
    return [leads[at] for at in closest if evidence[at] > 1]


def lead_row(scanned: Scanned, row: int, locus: int, signal: int) -> dict[str, Any]:
    """A row of the table `LEADS`, as far as the scan gives it."""
    snp = scanned.snps.iloc[row].to_dict()
    snp["marginal_neg_log10_p"] = snp["neg_log10_p"]
    snp["additive_neg_log10_p"] = snp["neg_log10_p_additive"]
    return snp | {"locus": locus, "signal": signal, "row": row}


def _leads(scanned: Scanned, number: int, locus: Locus) -> Iterator[dict[str, Any]]:
    for rank, signal in enumerate(locus.signals, 1):
        members = scanned.described(locus.rows)["snp"].iloc[signal.credible_set]
        row = lead_row(scanned, locus.rows[signal.lead], number, rank) | signal.figures
        row |= {"credible_set": ",".join(members), "credible_set_size": len(members)}
        yield row | {"probability": signal.probabilities[signal.lead]}


def _locus_snps(scanned: Scanned, loci: list[Locus]) -> pd.DataFrame:
    """Every SNP of the loci that were searched, and the hits of the others."""
    searched = {at: locus for at, locus in enumerate(loci, 1) if locus.signals}
    parts = [part for at, locus in searched.items() for part in _searched(scanned, at, locus)]
    peaks = [(at, peak) for at, locus in enumerate(loci, 1) for peak in locus.peaks]
    if not peaks:
        return table([], LOCUS_SNPS)
    names = scanned.snps["snp"].iloc[[peak.best for _, peak in peaks]]
    hits = pd.DataFrame({"locus": [at for at, _ in peaks], "peak": names.tolist()})
    hits["joined"] = [peak.joined.value for _, peak in peaks]
    hits = hits.loc[hits.index.repeat([len(peak.hits) for _, peak in peaks])]
    hits["row"] = np.concatenate([peak.hits for _, peak in peaks])
    rest = hits[~hits["locus"].isin(searched)]
    parts.append(_shown(scanned, rest["row"].to_numpy()).assign(locus=rest["locus"].to_numpy()))
    snps = pd.concat(parts).merge(hits, how="left", on=["locus", "row"])
    snps = snps.fillna({"peak": "", "joined": "", "withheld": ""})
    return table(snps.sort_values(["locus", "position"], kind="stable"), LOCUS_SNPS)


def _shown(scanned: Scanned, rows: Integers) -> pd.DataFrame:
    """SNPs that were no candidates for a signal."""
    return scanned.snps.iloc[rows].assign(row=rows, signal=0, is_lead=False)


def _searched(scanned: Scanned, number: int, locus: Locus) -> Iterator[pd.DataFrame]:
    signals = locus.signals
    if len(beside := np.setdiff1d(np.r_[locus.unsearched, locus.hits], locus.rows)):
        rows = np.union1d(beside, [lead := locus.rows[signals[0].lead]])
        r2 = Region(scanned, rows).r2(int(np.searchsorted(rows, lead)))[rows != lead]
        yield _shown(scanned, beside).assign(locus=number, r2=r2)
    chances = np.array([signal.probabilities for signal in signals])
    inside = np.zeros(chances.shape, dtype=bool)
    for own, signal in zip(inside, signals, strict=True):
        own[signal.credible_set] = True
    holder = (chances + inside).argmax(axis=0)
    snps = scanned.described(locus.rows).assign(
        locus=number,
        row=locus.rows,
        r2=signals[0].r2,
        signal=np.where(inside.any(axis=0), holder + 1, 0),
        probability=np.take_along_axis(chances, holder[None], axis=0)[0],
        is_lead=np.isin(np.arange(len(locus.rows)), [signal.lead for signal in signals]),
    )
    yield snps[(snps["reason"] == "") | (snps["signal"] > 0)].rename(columns={"reason": "withheld"})


def _loci_table(scanned: Scanned, loci: list[Locus]) -> pd.DataFrame:
    positions = scanned.snps["position"].to_numpy()
    # Unplaced SNPs come first, and are no start of a region.
    every = (np.union1d(it.rows, np.r_[it.unsearched, it.hits]) for it in loci)
    tested = [rows[rows < len(positions)] for rows in every]
    names = scanned.snps["snp"]
    spans = [np.trim_zeros(positions[rows], "f") for rows in tested]
    rows = scanned.snps.iloc[[locus.best for locus in loci]].assign(
        locus=np.arange(1, len(loci) + 1),
        start=[span[:1].sum() for span in spans],
        end=[span[-1:].sum() for span in spans],
        hits=[len(locus.hits) for locus in loci],
        snps=list(map(len, tested)),
        signals=[len(locus.signals) for locus in loci],
        merged=[",".join(names.iat[it.best] for it in locus.peaks[1:]) for locus in loci],
    )
    return table(rows, LOCI)
