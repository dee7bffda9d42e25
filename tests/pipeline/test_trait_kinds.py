"""Ordinal traits and times to an event, from the files to the report."""

import numpy as np
import pandas as pd
import pytest

from tests.association import cohorts
from tests.association.studies import bed_study
from tests.support import run_study

LEVELS = ["well", "mild", "severe"]


@pytest.mark.slow
def test_both_kinds_reach_the_report(tmp_path):
    random = np.random.default_rng(0)
    copies, _ = cohorts.sibships(random, 250, 2, random.uniform(0.2, 0.4, 1200))
    copies[:, 6] = np.where(random.random(500) < 0.7, copies[:, 5], copies[:, 6])
    risk = 1.1 * copies[:, 5] + copies @ random.normal(0, 0.03, 1200)
    risk -= risk.mean()
    onset, end = random.exponential(np.exp(-risk)), random.uniform(0, 3, 500)
    grade = np.array(LEVELS)[np.digitize(1.3 * risk + random.logistic(size=500), [-0.5, 1])]
    columns = {"grade": grade, "years": np.minimum(onset, end).round(3)}
    columns["smoke"] = random.integers(2, size=500)
    bim = {"chromosome": (1 + np.arange(1200) // 120).astype(str)}
    study = bed_study(tmp_path, copies.T, 1 * (onset < end), columns, bim)
    study["phenotype"] = {
        "path": tmp_path / "s.tsv",
        "column": ["y", "grade"],
        "time": {"y": "years"},
        "levels": {"grade": LEVELS},
    }
    run = run_study(tmp_path, study | {"interactions": {"with": ["smoke"]}})
    assert run.returncode == 0, run.text
    for trait, effect, words in ("y", "hazard_ratio", "Cox"), ("grade", "odds_ratio", "McCullagh"):
        lead = run.table(f"{trait}/selected.tsv").set_index("snp").loc["v5"]
        assert lead["test"] == "mixed likelihood ratio" and lead[f"{effect}_additive"] > 2
        assert run.table(f"{trait}/signals.tsv")["snp"].tolist() == ["v5"]
        models = run.table(f"{trait}/genetic_models.tsv").query("model == 'additive'")
        np.testing.assert_allclose(models[effect], lead[f"{effect}_additive"], rtol=1e-6)
        ties = run.table(f"{trait}/direct_ties.tsv").set_index("variable")
        assert ties.at["v5", "neg_log10_p"] == pytest.approx(lead["neg_log10_p"], rel=1e-4)
        (heritability,) = pd.read_table(run.outdir / trait / "heritability.tsv").itertuples()
        assert 0 < heritability.heritability < 1 and 0 < heritability.se < 0.2
        page = (run.outdir / trait / "report.html").read_text()
        assert words in page and "Heritability from 1,200 markers" in page
