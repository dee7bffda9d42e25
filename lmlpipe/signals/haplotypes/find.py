"""The three tables on haplotypes; docs/haplotypes.md says what their columns mean."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from lmlpipe.association.calls import Calls
from lmlpipe.association.records import locations_of
from lmlpipe.association.thresholds import ERROR_RATE
from lmlpipe.errors import examples
from lmlpipe.io.arrow import text_array
from lmlpipe.settings.signals import Haplotypes
from lmlpipe.signals.coding import coded
from lmlpipe.signals.haplotypes import loci as at_loci
from lmlpipe.signals.haplotypes.sets import Phased, Stretch, Tester
from lmlpipe.signals.haplotypes.windows import regions, slide
from lmlpipe.signals.interactions import PairTests
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import EFFECT, FLAG, REAL, TEXT, WHOLE, table
from lmlpipe.stats.arrays import Integers

HAPLOTYPES = {
    **dict.fromkeys(["snps", "haplotype", "level"], TEXT),
    **dict.fromkeys(["frequency", *EFFECT, "neg_log10_p"], REAL),
    "pooled": FLAG,
    **dict.fromkeys(["test", "source"], TEXT),
    **dict.fromkeys(["n", "df"], WHOLE),
    **dict.fromkeys(["global_neg_log10_p", "log_likelihood"], REAL),
}
WINDOWS = {
    "region": WHOLE,
    **dict.fromkeys(["snps", "chromosome"], TEXT),
    **dict.fromkeys(["start", "end", "df"], WHOLE),
    **dict.fromkeys(["neg_log10_p", "corrected_p"], REAL),
    "finding": FLAG,
    "test": TEXT,
    "snp_neg_log10_p": REAL,
}
SIGNAL_HAPLOTYPES = {
    "locus": WHOLE,
    **dict.fromkeys(["snp_a", "snp_b", "risk_a", "risk_b", "phase"], TEXT),
    **dict.fromkeys(["frequency", "expected_frequency", "d_prime", "test_correlation"], REAL),
    **dict.fromkeys(["verdict", "snps", "haplotype"], TEXT),
    **dict.fromkeys(at_loci.TESTS, REAL),
}


class Found(NamedTuple):
    haplotypes: pd.DataFrame
    haplotype_windows: pd.DataFrame
    signal_haplotypes: pd.DataFrame


def find_haplotypes(
    scanned: Scanned,
    tester: Tester,
    leads: pd.DataFrame,
    loci: pd.DataFrame,
    settings: Haplotypes,
    distance: int,
) -> Found:
    """`leads` and `loci` are the tables of the search for signals."""
    effects = [row for names in settings.sets for row in _named_set(scanned, tester, names)]

    def read(rows: Integers) -> Stretch:
        return Stretch.read(scanned.snps.iloc[rows], scanned.located(rows))

    def described(rows: Integers, source: str) -> Phased:
        phased = tester.phased(read(rows))
        if all(row["snps"] != phased.stretch.name for row in effects):
            effects.extend(tester.rows(phased, scanned.fit(rows[0]), source))
        return phased

    runs = regions(scanned, loci, distance) if settings.window else []
    windows = table(list(slide(scanned, tester, runs, settings.window)), WINDOWS | {"row": WHOLE})
    tails = windows["neg_log10_p"]
    windows["corrected_p"] = np.minimum(10**-tails * tails.count(), 1)
    windows["finding"] = windows["corrected_p"] <= ERROR_RATE
    best = windows[windows["finding"]].groupby("region")["neg_log10_p"].idxmax()
    for start in windows["row"][best]:
        described(start + np.arange(settings.window), "window")

    pairs, pair_test = [], PairTests(scanned)
    for locus, own in leads.groupby("locus"):
        if len(own) > 1:
            rows, ranks = own["row"].to_numpy(), own["signal"].to_numpy().argsort()
            first, further = np.split(ranks, [at_loci.MOST_LEADS])
            phased, terms = described(np.sort(rows[first]), "signals"), scanned.terms(rows)
            fit = scanned.fit(rows[0]).among(np.isfinite(terms.sum(axis=(0, 1))))
            interaction = partial(
                at_loci.strongest_interaction, pair_test, rows[ranks], terms[ranks]
            )
            given_rest = fit.given(coded(terms[further]))
            verdict = at_loci.compare(given_rest, terms[first], phased, interaction)
            modes = [mode or "additive" for mode in own["mode"]]
            found = at_loci.phases(fit, terms, tester, read(rows), modes)
            pairs += [pair | verdict | {"locus": locus} for pair in found]
    haplotypes = table(effects, HAPLOTYPES).rename(columns={"effect": scanned.null.trait.effect})
    if scanned.null.trait.outcomes == 1:
        haplotypes = haplotypes.drop(columns="level")
    return Found(haplotypes, windows.drop(columns="row"), table(pairs, SIGNAL_HAPLOTYPES))


def untested(scanned: Scanned, sets: Sequence[Sequence[str]]) -> list[str]:
    """A note on the SNPs of the sets that the scan left out."""
    names = pd.Index(dict.fromkeys(name for own in sets for name in own))
    failed = names[~names.isin(scanned.snps["snp"])] if len(names) else names
    note = f"haplotypes.sets uses {examples(failed)}, which the scan left out; see excluded.tsv."
    return [note] * bool(len(failed))


def _named_set(scanned: Scanned, tester: Tester, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    genotypes = scanned.null.genotypes
    variants = genotypes.variants.take(pc.index_in(text_array(names), genotypes.variants["snp"]))
    snps = variants.select(["snp", "allele2", "allele1"]).rename_columns(["snp", "wild", "mutant"])
    stretch = Stretch.read(snps.to_pandas(), Calls(genotypes, locations_of(variants)))
    fit = scanned.null.fit(int(scanned.null.keys(variants)[0]))
    return tester.rows(tester.phased(stretch), fit, "set")
