"""Cohorts with empty cells, scanned by the product and judged by their joint counts."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import lmlpipe
from lmlpipe.association.wald import wald_test
from tests.meta.folders import combine, folder


def scanned(calls, trait, covariates=None, **more):
    snps = pd.DataFrame({"snp": [f"rs{at}" for at in range(calls.shape[1])], "chromosome": "1"})
    snps = snps.assign(position=1000 * (snps.index + 1), ref="A", alt="G")
    genotypes, qc = lmlpipe.Genotypes.from_array(calls, snps), {"min_maf": 0, "min_hwe_p": 0}
    table = lmlpipe.scan(genotypes, trait, covariates, adjust="none", qc=qc, **more)
    table.attrs = {}
    return table


def combined(tmp_path, tables):
    folders = (folder(tmp_path / f"c{at}", it, levels=["0", "1"]) for at, it in enumerate(tables))
    return combine(*folders)[1]


@pytest.mark.parametrize(("adjusted", "snps"), [(False, 1500), (True, 60)])
def test_a_genotype_that_no_case_has_is_no_risk(tmp_path, adjusted, snps):
    random, trait = np.random.default_rng(1), 1 * (np.arange(1020) < 20)
    frequencies = random.uniform(0.05, 0.2, snps)
    tables = []
    for _ in range(8):
        calls = random.binomial(2, frequencies, (len(trait), snps))
        tables.append(scanned(calls, trait, random.normal(size=len(trait)) if adjusted else None))
    assert (tables[0]["cases_mm"] == 0).mean() > 0.5
    table = combined(tmp_path, tables)
    z = np.log(table["odds_ratio_recessive"]) / table["se_recessive"]
    assert abs(z.mean()) < 0.1 + 3 / snps**0.5
    assert (table["odds_ratio_recessive"][table["cases_mm"] == 0] < 1).all()
    assert (table["neg_log10_p_codominant"] > 2).sum() <= stats.binom.isf(0.001, snps, 0.015)


def test_hits_with_an_empty_cell_keep_their_strength(tmp_path):
    cases = [(380, 80, 40), (460, 40, 0), (449, 50, 1)]
    controls = [(410, 90, 0), (500, 0, 0), (497, 3, 0)]
    columns = [np.repeat([0, 1, 2] * 2, [*a, *b]) for a, b in zip(cases, controls, strict=True)]
    one = scanned(np.column_stack(columns), 1 * (np.arange(1000) < 500))
    assert (one["test"] == "Fisher").all()
    both = combined(tmp_path, [one, one])
    for row, cells in enumerate(2 * np.stack([cases, controls], axis=1)):
        joint = stats.chi2_contingency(cells[:, cells.any(axis=0)], False, "log-likelihood")
        assert both["neg_log10_p"].iloc[row] == pytest.approx(-np.log10(joint.pvalue), rel=0.12)
    # The export of one cohort, against the mid-p value of 40 carriers who are all cases.
    exported = wald_test(pa.Table.from_pandas(one), "additive").neg_log10_p[1]
    assert exported == pytest.approx(-np.log10(stats.hypergeom.pmf(40, 1000, 500, 40)), abs=0.3)


def test_carriers_with_no_event_have_an_effect_to_hand_on():
    random, carriers = np.random.default_rng(1), np.arange(600) < 60
    event = 1 * (random.random(600) < 0.5) * ~carriers
    table = scanned(1 * carriers[:, None], event, time=random.exponential(size=600))
    exported = wald_test(pa.Table.from_pandas(table), "additive")
    assert np.isnan(table["hazard_ratio_additive"][0])
    assert exported.beta[0] < 0
    assert exported.neg_log10_p[0] == pytest.approx(table["neg_log10_p_additive"][0], rel=0.1)
