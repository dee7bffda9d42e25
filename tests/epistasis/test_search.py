"""The whole search in memory, against statsmodels and a known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import lmlpipe
from lmlpipe.epistasis import screen, search
from tests.signals.studies import linked
from tests.structure.cohorts import cohort, draw, genotypes_of, with_missing


def edge(calls, a, b, name):
    one, other = (calls[:, at] == "D.R".index(it) for at, it in zip((a, b), name, strict=True))
    return (one - one.mean()) * (other - other.mean())


def independent(random, samples=2500, snps=60):
    return draw(random, np.full((samples, snps), 0.4))


def findings(table):
    return table.loc[table["finding"], ["snp_a", "snp_b", "edges"]].to_numpy().tolist()


@pytest.mark.parametrize("binary", [False, True])
def test_planted_edges_are_found_with_the_figures_of_statsmodels(binary):
    random = np.random.default_rng(1)
    calls, age = independent(random), random.normal(size=2500)
    mean = edge(calls, 3, 40, "RR") - edge(calls, 10, 55, "DR") + 0.7 * edge(calls, 20, 30, "DD")
    y = 1 * (random.random(2500) < expit(3 * mean + age / 2)) if binary else None
    y = mean + age + random.normal(size=2500) if y is None else y
    calls = with_missing(random, calls, 0.02)
    table = lmlpipe.scan_epistasis(genotypes_of(calls), y, pd.DataFrame({"age": age}))
    assert findings(table) == [["v3", "v40", "RR"], ["v10", "v55", "DR"], ["v20", "v30", "DD"]]
    assert table.attrs["summary"]["pairs"] == 60 * 59 // 2

    frame = pd.DataFrame({"y": y, "age": age, "a": calls[:, 10], "b": calls[:, 55]})
    frame = frame.query("a >= 0 and b >= 0").eval("dr = 1 * (a == 0) * (b == 2)")
    main, one, full = (
        (smf.logit if binary else smf.ols)(f"y ~ age + {it}", frame).fit(disp=0)
        for it in ("C(a) + C(b)", "C(a) + C(b) + dr", "C(a) * C(b)")
    )
    p = stats.chi2.sf(2 * (full.llf - main.llf), 4) if binary else full.compare_f_test(main)[1]
    row = table.set_index("snp_a").loc["v10"]
    assert (row["n"], row["df"]) == (len(frame), 4)
    figures = row[["neg_log10_p", "effect_DR", "se_DR"]].tolist()
    assert figures == pytest.approx([-np.log10(p), one.params["dr"], one.bse["dr"]], rel=1e-3)


@pytest.mark.parametrize("kind", ["ordinal", "time", "skewed", "dosages"])
def test_other_kinds_of_trait_and_genotype(kind):
    random = np.random.default_rng(2)
    calls = independent(random, snps=30)
    y, options = 1.5 * edge(calls, 2, 25, "DR") + random.normal(size=2500), {}
    if kind == "ordinal":
        y, options = np.digitize(y, [-0.5, 0.3, 1]), {"type": "ordinal"}
    elif kind == "time":
        y, options = 1 * (y > -0.5), {"time": np.exp(-np.maximum(y, -0.5))}
    elif kind == "skewed":
        y = np.exp(-y)
    else:
        calls = np.clip(calls + random.normal(0, 0.1, calls.shape), 0, 2)
    assert findings(lmlpipe.scan_epistasis(genotypes_of(calls), y, **options)) == [
        ["v2", "v25", "DR"]
    ]


def test_two_loci_have_one_lead_pair():
    random = np.random.default_rng(3)
    calls = np.hstack([linked(random, 20, 2000, 0.95, 0.4).T for _ in range(10)])
    y = 2.5 * edge(calls, 30, 150, "RR") + random.normal(size=2000)
    table = lmlpipe.scan_epistasis(genotypes_of(calls), y)
    assert table.attrs["summary"]["survivors"] > 50
    assert findings(table) == [["v30", "v150", "RR"]]


@pytest.mark.parametrize("keep", [0, 0.3])
def test_two_tags_of_one_untyped_variant_are_no_finding(keep):
    random = np.random.default_rng(4)
    first, second = random.random((2, 2, 5000)) < 0.45
    second = np.where(random.random((2, 5000)) < keep, first, second)
    calls = independent(random, 5000, 40)
    calls[:, 0], calls[:, 1] = first.sum(axis=0), second.sum(axis=0)
    y = (first & second).sum(axis=0) + random.normal(size=5000)
    table = lmlpipe.scan_epistasis(genotypes_of(calls), y)
    assert table.loc[0, ["snp_a", "snp_b", "linked"]].tolist() == ["v0", "v1", True]
    assert table.loc[0, "corrected_p"] < 1e-6 and not table["finding"].any()


def test_neighbours_with_no_map_interact_though_the_cases_correlate_them():
    random = np.random.default_rng(5)
    calls = independent(random, 30_000, 10)
    ill = random.random(30_000) < np.where((calls[:, 8:] == 2).all(axis=1), 0.7, 0.03)
    chosen = np.r_[np.flatnonzero(ill)[:800], np.flatnonzero(~ill)[:800]]
    table = lmlpipe.scan_epistasis(lmlpipe.Genotypes.from_array(calls[chosen]), 1 * ill[chosen])
    assert table["finding"].sum() == 1 and table.query("finding")["edges"].item() == "RR"


def test_an_effect_in_one_ancestry_is_no_interaction_with_the_snps_that_mark_it(monkeypatch):
    random = np.random.default_rng(6)
    calls = cohort(random, [700, 700], 1200, fst=0.2)
    calls[:, 0] = random.binomial(2, 0.45, 1400)
    y = 1.2 * (calls[:, 0] - 0.9) * (np.arange(1400) < 700) + random.normal(size=1400)
    monkeypatch.setattr(search, "MOST_LEADS", 2)
    assert lmlpipe.scan_epistasis(genotypes_of(calls), y, adjust="none")["finding"].any()
    assert not lmlpipe.scan_epistasis(genotypes_of(calls), y)["finding"].any()


def test_dense_markers_keep_their_best_pair(monkeypatch):
    monkeypatch.setattr(screen, "CROWDED", 10)
    random = np.random.default_rng(3)
    calls = np.hstack([linked(random, 20, 2000, 0.95, 0.4).T for _ in range(10)])
    y = 2.5 * edge(calls, 30, 150, "RR") + random.normal(size=2000)
    table = lmlpipe.scan_epistasis(genotypes_of(calls), y)
    assert table.attrs["summary"]["survivors"] < 10
    assert findings(table) == [["v30", "v150", "RR"]]


def test_refusals(monkeypatch):
    random = np.random.default_rng(8)
    calls = independent(random, 600, 20)
    with pytest.raises(lmlpipe.InputError, match="several unordered levels"):
        lmlpipe.scan_epistasis(genotypes_of(calls), random.choice(list("abc"), 600))
    with pytest.raises(lmlpipe.InputError, match="only one SNP"):
        lmlpipe.scan_epistasis(genotypes_of(calls[:, :1]), random.normal(size=600))
    monkeypatch.setattr(search, "MOST_SURVIVORS", 0)
    with pytest.raises(lmlpipe.InputError, match="seem to interact"):
        lmlpipe.scan_epistasis(
            genotypes_of(calls), 9 * edge(calls, 1, 9, "DD") + random.random(600)
        )


@pytest.mark.filterwarnings("error")
def test_mendelian_traits():
    calls = independent(np.random.default_rng(8), 600, 20)
    with pytest.raises(lmlpipe.InputError, match="signals alone determine"):
        lmlpipe.scan_epistasis(genotypes_of(calls), calls[:, 3] == 2)
    either = (calls[:, 3] == 0) != (calls[:, 9] == 0)
    assert findings(lmlpipe.scan_epistasis(genotypes_of(calls), either))[0][:2] == ["v3", "v9"]


def test_males_count_on_x_and_an_effect_in_one_sex_is_no_interaction():
    random = np.random.default_rng(9)
    calls, male = independent(random, 3000, 30), np.arange(3000) % 2 == 1
    calls[male, 25:] = 2 * (random.random((1500, 5)) < 0.4)
    y = 1.2 * edge(calls, 3, 27, "DR") + male * (calls[:, 10] - 0.8) + random.normal(size=3000)
    table = lmlpipe.scan_epistasis(genotypes_of(calls, 5, np.where(male, "M", "F")), y)
    assert findings(table) == [["v3", "v27", "DR"]]
    assert table.query("finding")["n"].item() == 3000


def test_early_events_do_not_flood_the_screen_of_a_time_to_event(monkeypatch):
    random = np.random.default_rng(0)
    calls = draw(random, np.tile(random.uniform(0.05, 0.5, 500), (800, 1)))
    calls[:, :2] = independent(random, 800, 2)
    onset = random.exponential(np.exp(-4 * edge(calls, 0, 1, "RR") - random.normal(size=800) / 4))
    end = random.exponential(3, 800)
    monkeypatch.setattr(search, "MOST_SURVIVORS", 100)
    table = lmlpipe.scan_epistasis(genotypes_of(calls), onset < end, time=np.minimum(onset, end))
    assert findings(table) == [["v0", "v1", "RR"]]


def test_a_trait_that_differs_by_sex_does_not_flood_the_pairs_on_x(monkeypatch):
    random = np.random.default_rng(2)
    male, (one, other) = random.random(3000) < 0.5, random.binomial(1, 0.3, (2, 3000, 60))
    snps = {"snp": [f"v{at}" for at in range(60)], "chromosome": "X"}
    snps = pd.DataFrame(snps).assign(position=10**6 * np.arange(10, 70))
    calls, sex = np.where(male[:, None], 2 * one, one + other), np.where(male, "M", "F")
    monkeypatch.setattr(search, "MOST_SURVIVORS", 100)
    genotypes = lmlpipe.Genotypes.from_array(calls, snps, sex=sex)
    assert not findings(lmlpipe.scan_epistasis(genotypes, 2 * male + random.normal(size=3000)))
