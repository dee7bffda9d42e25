"""The panel, and the regression that confirms its direct ties."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

from lmlpipe.bayesnet.panel import complete_table
from lmlpipe.errors import InputError
from lmlpipe.loglinear.panel import leading_variables
from lmlpipe.model.description import Description, Reason
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.signals.direct import direct_ties
from lmlpipe.signals.panel import Confounders, build_panel
from lmlpipe.signals.panel_pairs import panel_pairs
from lmlpipe.signals.ties import Tie
from lmlpipe.structure.result import Structure
from tests.signals.studies import linked, null_of, scan_of

N = 1500


def panel_of(trait, calls, confounders, named=None, cuts=None):
    scanned = scan_of(calls, null_of(trait))
    panel = build_panel(Variable("y", trait), scanned.snps, calls, confounders, named, cuts or {})
    return scanned, panel


def categorical(rng, name, levels):
    return Variable(name, rng.integers(levels, size=N) * 1.0, [f"l{at}" for at in range(levels)])


def test_tags_of_a_snp_and_of_a_confounder_are_not_direct():
    rng = np.random.default_rng(0)
    age = rng.normal(size=N)
    calls = np.vstack([linked(rng, 2, N), rng.binomial(2, expit(2 * age))]).astype(np.int8)
    trait = calls[0] + 2 * age + rng.normal(size=N)
    calls[0, :300] = -1
    confounders = Confounders([Variable("age", age)])
    scanned, panel = panel_of(trait, calls, confounders)
    assert scanned.snps["neg_log10_p"].min() > 10
    ties = direct_ties(scanned, panel, confounders, [], len(calls)).set_index("variable")
    expected = {"age": Tie.DIRECT, "s0": Tie.DIRECT, "s1": Tie.SHARED, "s2": Tie.NONE}
    assert ties["verdict"].to_dict() == expected
    frame = panel.frame.assign(y=trait, years=age).dropna()
    small, large = (smf.ols(f"y ~ years + age + s0 + s2{it}", frame).fit() for it in ("", "+ s1"))
    assert 10 ** -ties.at["s1", "neg_log10_p"] == pytest.approx(large.compare_f_test(small)[1])


def test_direct_allows_for_the_snps_that_were_scanned():
    rng = np.random.default_rng(5)
    calls, trait = rng.binomial(2, 0.4, (3000, N)).astype(np.int8), rng.normal(size=N)
    best = np.argsort(-np.abs((calls - 0.8) @ trait))[:3]
    scanned, panel = panel_of(trait, calls[best], Confounders())
    verdicts = (direct_ties(scanned, panel, Confounders(), [], it)["verdict"] for it in (3, 3000))
    assert [(it == Tie.DIRECT).sum() for it in verdicts] == [3, 0]


def test_the_confounders_follow_the_null_model():
    rng = np.random.default_rng(4)
    y, site = categorical(rng, "y", 2), categorical(rng, "site", 3)
    structure = replace(Structure.unchecked(N), pcs=rng.normal(size=(N, 4)), ancestry_pcs=2)

    def names(groups, **changes):
        found = Confounders.of(Trait(y, [], groups), structure, Description(N, **changes))
        return [each.name for each in found.all()], len(found.components)

    assert names(site) == (["site", "PC1", "PC2"], 2)
    assert names(replace(site, values=y.values), components=3) == (["PC1", "PC2", "PC3"], 3)
    assert names(site, reason=Reason.TRAIT_IS_ANCESTRY) == ([], 0)


def test_perfect_copies_are_merged_whichever_allele_is_counted():
    rng = np.random.default_rng(1)
    calls = linked(rng, 2, N)[[0, 1, 0, 0, 0]]
    calls[2], calls[3, :50], calls[4, 0] = 2 - calls[2], -1, (calls[4, 0] + 1) % 3
    scanned, panel = panel_of(calls[0] + rng.normal(size=N), calls, Confounders())
    assert list(panel.frame) == ["y", "s0", "s1", "s4"] and panel.copies == {"s0": ["s2", "s3"]}
    assert direct_ties(scanned, panel, Confounders(), [], 5)["copies"].tolist() == ["s2,s3", "", ""]


@pytest.mark.slow
def test_a_default_panel_takes_any_valid_covariates_and_keeps_room_for_its_snps():
    rng = np.random.default_rng(2)
    calls, pcs = linked(rng, 4, N, keep=0), rng.normal(size=(10, N))
    covariates = [
        categorical(rng, "centre", 60),
        categorical(rng, "batch", 40),
        Variable("constant", np.ones(N)),
        Variable("rare", np.r_[1.0, 2, 3, 4, np.zeros(N - 4)]),
        Variable("PC1", pcs[0]),
        Variable("s0", rng.normal(size=N)),
    ]
    components = [Variable(f"PC{at}", values) for at, values in enumerate(pcs, 1)]
    confounders = Confounders(covariates, categorical(rng, "site", 40), components)
    scanned, panel = panel_of(calls.sum(axis=0) + pcs[3] + rng.normal(size=N), calls, confounders)
    assert set(panel.covariates) == {"PC4", "PC1", "batch", "rare", "site"}
    assert "'centre'" in panel.notes[-1]
    assert {"PC4", *panel.snps} <= set(leading_variables(panel.frame))
    assert complete_table(panel.frame)[0].n == N
    pairs = panel_pairs(panel.frame[["y", "s0", "batch", "site"]], ["s0"])
    assert len(pairs) == 6 and pairs["neg_log10_p"].notna().all()
    ties = direct_ties(scanned, panel, confounders, [], len(calls))
    assert set(ties.query("verdict == 'direct'")["variable"]) == {"PC4", *panel.snps}


def test_named_covariates_come_first_and_are_cut_where_the_user_says():
    rng = np.random.default_rng(3)
    calls, age = linked(rng, 1, N), Variable("age", rng.uniform(20, 80, N))
    trait = rng.normal(size=N)
    _, panel = panel_of(trait, calls, Confounders(), [age], {"Age": [40], "y": [0]})
    assert list(panel.frame) == ["y", "age", "s0"]
    assert pd.crosstab(panel.frame["age"], age.values <= 40).to_numpy().diagonal().sum() == 0
    assert panel.frame["s0"].astype(str).tolist() == [("AA", "AG", "GG")[it] for it in calls[0]]
    with pytest.raises(InputError, match=r"panel\.cuts: 'bmi'"):
        panel_of(trait, calls, Confounders(), [age], {"bmi": [25]})
    with pytest.raises(InputError, match="'age' would be in the panel twice"):
        panel_of(trait, calls, Confounders(), [age, age])
