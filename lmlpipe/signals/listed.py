"""Rows of the signals' table for the SNPs that a study was told to test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.association.models import ALLELES
from lmlpipe.signals import bayes
from lmlpipe.signals.coding import coded, hypothesis
from lmlpipe.signals.conditional import mode_probabilities
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import LEADS, table


def with_listed(
    scanned: Scanned, leads: pd.DataFrame, loci: pd.DataFrame, listed: Sequence[int], model: str
) -> pd.DataFrame:
    """The `leads`, and each other listed row of the scan as signal 0, with no credible set."""
    rows = []
    for row in np.setdiff1d(listed, leads["row"]).astype(np.int64):
        snp = scanned.snps.iloc[row].to_dict()
        inside = (loci["start"] <= snp["position"]) & (snp["position"] <= loci["end"])
        around = loci[inside & (loci["chromosome"] == snp["chromosome"])].set_index("locus")
        # A locus can lie between another's peaks.
        locus = (around["end"] - around["start"]).idxmin() if len(around) else 0
        given = leads["row"][leads["locus"] == locus].tolist()
        snp |= {"locus": locus, "signal": 0, "row": row, "credible_set": "", "credible_set_size": 0}
        snp["marginal_neg_log10_p"] = snp["neg_log10_p"]
        snp["additive_neg_log10_p"] = snp["neg_log10_p_additive"]
        rows.append(snp | _tests(scanned, row, given, model))
    return pd.concat([leads, table(rows, LEADS)]).sort_values("row", ignore_index=True)


def _tests(scanned: Scanned, row: int, given: list[int], model: str) -> dict[str, Any]:
    """As for a signal, given the leads of the locus that the SNP lies in."""
    null, terms, others = scanned.fit(row), scanned.terms([row])[0], scanned.terms(given)
    fit = null.given(coded(others))
    modes, calls = mode_probabilities(fit, terms), scanned.calls([row])[0, fit.rows]
    found: dict[str, Any] = dict(
        zip((f"probability_{it}" for it in bayes.MODES), modes, strict=True)
    )
    found["mode"] = bayes.MODES[modes.argmax()] if len(np.unique(calls[calls >= 0])) == 3 else ""
    found["n"] = np.count_nonzero(~np.isnan(terms[0]) & fit.rows)
    if given:
        by_count = null.given(coded(others, "additive"))
        for name, own in ("neg_log10_p", model), ("additive_neg_log10_p", "additive"):
            held = by_count if own == "additive" else fit
            found[name] = held.tests(terms, [hypothesis(own)], ALLELES)[0].neg_log10_p
    return found
