"""Small, sparse and degenerate studies go through without an error or an impossible figure."""

import numpy as np
import pytest

from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Interactions, Signals
from lmlpipe.signals.direct import direct_ties
from lmlpipe.signals.find import find_signals
from lmlpipe.signals.follow_up import targets
from lmlpipe.signals.interaction_tables import find_interactions
from lmlpipe.signals.panel import Confounders, build_panel, default_snps
from lmlpipe.signals.panel_pairs import panel_pairs
from tests.signals.studies import linked, null_of, scan_of


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_study(seed):
    rng = np.random.default_rng(seed)
    n, levels = rng.choice([8, 30, 150]), rng.choice([0, 2, 3])
    calls = linked(rng, 8, n, rng.choice([0, 0.9, 1]), rng.choice([0.05, 0.4]))
    calls = 2 * (calls > 0).astype(np.int8) if rng.random() < 0.3 else calls
    trait = calls[0] + calls[5] + rng.choice([0, 1]) * rng.normal(size=n)
    trait = np.clip(trait.round(), 0, levels - 1) if levels else trait
    trait[:3] = np.arange(3) % (levels or 3)
    calls[rng.random(calls.shape) < rng.choice([0, 0.1, 0.6])] = -1
    age = Variable("age", rng.normal(size=n))
    site = np.where(rng.random(n) < 0.2, np.nan, rng.integers(3, size=n))
    groups = Variable("site", site, ["a", "b", "c", "unused"])
    scanned = scan_of(
        calls, null_of(trait, levels, age.values), positions=10**6 * (np.arange(8) // 2)
    )

    hits = scanned.snps["neg_log10_p"].to_numpy() >= 0.5
    found = find_signals(scanned, hits, 0.5, rng.choice(["codominant", "recessive"]), Signals())
    assert found.loci["hits"].sum() == hits.sum() and found.leads["snp"].is_unique
    for lead in found.leads.to_dict("records"):
        assert lead["snp"] in lead["credible_set"].split(",") and 0 <= lead["probability"] <= 1
    np.testing.assert_allclose(found.leads.filter(regex="^probability_").sum(axis=1), 1)
    assert found.locus_snps["r2"].between(0, 1 + 1e-9).all()

    listed = [0, 1, 7]
    snps, _ = targets(scanned, found.leads, listed)
    tests = find_interactions(scanned, snps, [age, groups], Interactions(max_signals=3)).tests
    assert (tests["neg_log10_p"].isna() == (tests["df"] == 0)).all()

    rows, confounders = (
        default_snps(scanned.snps, found.leads, listed, 2),
        Confounders([age], groups),
    )
    phenotype = Variable("y", trait, list("xyz"[:levels]) or None)
    panel = build_panel(phenotype, scanned.snps.iloc[rows], calls[rows], confounders, None, {})
    assert len(direct_ties(scanned, panel, confounders, [], 8)) == panel.frame.shape[1] - 1
    assert len(panel_pairs(panel.frame[["y", *panel.snps]], list(panel.snps))) in (1, 3)
