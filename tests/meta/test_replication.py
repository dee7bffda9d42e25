import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmlpipe.meta.replication import Verdict, replication
from tests.meta.folders import combine, draw, folder, scan

EDGES = ["DD", "DR", "RD", "RR"]


def signal(snp, mode="additive", locus=None):
    return {"locus": locus or snp, "signal": 1, "snp": snp, "mode": mode}


def test_signals_are_judged_in_the_others_alone_and_in_the_same_genotypes(tmp_path):
    random = np.random.default_rng(1)
    first = draw(random, [0.3, 0.3, 0.3, 0.3, 0.3], 2000)
    second = draw(random, [0.7, 0.3, 0.3, 0.002, 0.3], 2000)
    one = scan(first, random.normal(size=2000) + (first[0] == 2) + 0.3 * first[1:].sum(axis=0))
    other = scan(second, random.normal(size=2000) + (second[0] == 2) - 0.3 * second[2])
    signals = [signal("rs0", "recessive"), *(signal(f"rs{at}") for at in range(1, 5))]
    folders = folder(tmp_path / "a", one, {"signals": signals}), folder(tmp_path / "b", other[:4])
    found = replication(combine(*folders)[0])
    verdicts = "REPLICATES", "FAILS", "OPPOSITE", "NO_POWER", "NOT_TESTED"
    assert found["verdict"].tolist() == [Verdict[it] for it in verdicts]
    assert found["effect"][0] == pytest.approx(-other["beta_dominant"][0])
    one_sided = stats.norm.sf(other["beta_additive"][1] / other["se_additive"][1])
    assert found["corrected_p"][1] == pytest.approx(min(4 * one_sided, 1))
    assert 10 ** -found["neg_log10_p"][1] == pytest.approx(one_sided)


def test_a_second_signal_does_not_replicate_through_its_ld_with_the_first(tmp_path):
    random, scans = np.random.default_rng(2), []
    for effect in (0.3, 0):
        lead = random.random((2, 3000)) < 0.3
        near = np.where(random.random((2, 3000)) < 0.5, lead, random.random((2, 3000)) < 0.3)
        copies = np.array([lead.sum(axis=0), near.sum(axis=0)])
        scans.append(scan(copies, random.normal(size=3000) + [0.5, effect] @ copies))
    assert scans[1]["neg_log10_p_additive"][1] > 10
    tables = {"signals": [signal("rs0", locus=1), signal("rs1", locus=1)]}
    tables["signal_haplotypes"] = [{"snp_a": "rs0", "snp_b": "rs1", "test_correlation": 0.5}]
    folders = folder(tmp_path / "a", scans[0], tables), folder(tmp_path / "b", scans[1])
    found = replication(combine(*folders)[0])
    assert found["verdict"].tolist() == [Verdict.REPLICATES, Verdict.FAILS]
    assert found["tested"][1] == "additive, given rs0"
    lacking = folder(tmp_path / "c", scans[1].iloc[1:])
    alone = replication(combine(folders[0], lacking)[0])
    assert alone["verdict"].tolist() == [Verdict.NOT_TESTED] * 2
    assert alone["first_effect"].tolist() == found["first_effect"].tolist()


def verdict_of(tmp_path, table, first, second):
    """Of rs0 with rs1. The second cohort has the other minor allele at rs1."""
    random, folders = np.random.default_rng(3), []
    for name, frequency, row in (("a", 0.4, first), ("b", 0.6, second)):
        own = scan(draw(random, [0.3, frequency], 500), random.normal(size=500))
        folders.append(folder(tmp_path / name, own, {table: [row]}))
    return replication(combine(*folders)[0])["verdict"].item()


@pytest.mark.parametrize(
    ("effects", "se", "verdict"),
    [
        ([0.1, 0.6, 0, -0.1], 0.1, Verdict.REPLICATES),
        ([0.6, 0.3, 0, -0.1], 0.1, Verdict.OTHER_EDGES),
        ([0, 0.05, 0, 0], 0.1, Verdict.FAILS),
        ([0, 0.3, 0, 0], 0.5, Verdict.NO_POWER),
    ],
)
def test_an_interaction_must_have_the_same_edges(tmp_path, effects, se, verdict):
    def row(effects, se):
        row = {"a": "rs0", "b": "rs1", "kind": "snp", "finding": True, "edges": "DD"}
        row |= {f"effect_{edge}": it for edge, it in zip(EDGES, effects, strict=True)}
        return row | {f"se_{edge}": se for edge in EDGES}

    first, second = row([0.6, -0.1, -0.1, 0], 0.1), row(effects, se)
    assert verdict_of(tmp_path, "interactions", first, second) == verdict


@pytest.mark.parametrize(
    ("gammas", "margin", "nonadditive_p", "verdict"),
    [
        ([0, 0.5, 0, -0.5], 0.1, 1e-9, Verdict.REPLICATES),
        ([0, 0.5, 0, -np.inf], 0.1, 1e-9, Verdict.REPLICATES),
        ([-0.5, 0.5, 0.5, -0.5], 0.1, 0.5, Verdict.OTHER_EDGES),
        ([0, 0.5, 0, -0.5], 0.1, 0.5, Verdict.FAILS),
        ([0, 0, 0, 0], 0.1, 0.5, Verdict.FAILS),
        ([0, 0.5, 0, -0.5], 1, 0.5, Verdict.NO_POWER),
    ],
)
def test_a_partial_association_must_stay_partial(tmp_path, gammas, margin, nonadditive_p, verdict):
    def row(gammas, margin, p):
        row = {"snp_a": "rs0", "snp_b": "rs1", "finding": True, "n": 900, "nonadditive_p": p}
        row |= {"adjusted_missing_edges": "DR+RR", "adjusted_not_estimable": "none"}
        row |= {f"n_{a}_{b}": 100 for a in ("WW", "WM", "MM") for b in ("WW", "WM", "MM")}
        for end, shift in (("", 0), ("_low", -margin), ("_high", margin)):
            row |= (
                pd.Series(gammas, EDGES)
                .add(shift)
                .rename(f"adjusted_gamma_{{}}{end}".format)
                .to_dict()
            )
        return row

    first, second = row([0.5, 0, -0.5, 0], 0.1, 1e-12), row(gammas, margin, nonadditive_p)
    assert verdict_of(tmp_path, "pairs", first, second) == verdict


@pytest.mark.parametrize(
    ("model", "levels", "verdict"),
    [
        ("recessive", "yes against no", Verdict.REPLICATES),
        ("dominant", "yes against no", Verdict.NOT_TESTED),
        ("recessive", "1 against 0", Verdict.NOT_TESTED),
    ],
)
def test_an_exposure_is_compared_in_the_same_genotypes_and_levels(tmp_path, model, levels, verdict):
    row = {"a": "rs1", "b": "smoke", "kind": "exposure", "finding": True, "se": 0.1}
    first = row | {"model": "dominant", "contrast": "dominant effect, yes against no", "effect": 1}
    second = row | {"model": model, "contrast": f"{model} effect, {levels}", "effect": -1}
    assert verdict_of(tmp_path, "interactions", first, second) == verdict
