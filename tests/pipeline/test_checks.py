"""What can be known before the scan is refused before it."""

import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.pipeline.checks import check_later_stages
from tests.association.studies import bed_study, draw
from tests.support import finished_job, load_config, prepare, write_study


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("checks"), np.random.default_rng(1)
    columns = {"age": random.uniform(20, 80, 90), "a,b": ["u", "v"] * 45}
    study = bed_study(
        folder, draw(random, [0.3] * 4, 90), np.arange(90) % 3, columns, covariates=["age", "a,b"]
    )
    prepare(load_config(write_study(folder, study)), folder / "work")
    return lambda sections: check_later_stages(
        finished_job(load_config(write_study(folder, study | sections)), folder / "work")
    )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"panel": {"snps": ["v1", "v9"]}}, "panel.snps: 'v9' is no SNP"),
        ({"panel": {"covariates": ["height"]}}, "panel.covariates: .* no column 'height'"),
        ({"panel": {"cuts": {"height": [1]}}}, "panel.cuts: 'height'"),
        ({"union": {"sets": [["v1", "Y2"]]}}, "union.sets: 'Y2' is no SNP"),
        ({"bayesnet": {"forbid": ["*->aeg"]}}, "bayesnet.forbid: 'aeg'"),
        ({"bayesnet": {"query": ["y | v7=CC"]}}, "bayesnet.query: 'v7'"),
        ({"bayesnet": {"evidence": ["v1=CC, y=7"]}}, "gives y a level that it lacks"),
        ({"bayesnet": {"expect": ["y~v2"]}, "panel": {"snps": ["v1"]}}, "bayesnet.expect: 'v2'"),
        ({"selection": {"chromosomes": [2]}}, "no chromosome '2'"),
        ({"selection": {"gwas_ssf": True}}, "two-level or quantitative"),
    ],
)
def test_a_setting_that_must_fail_is_refused(check, sections, message):
    with pytest.raises(InputError, match=message):
        check(sections)


def test_every_form_of_a_clause_passes(check):
    clauses = {
        "require": ["a,b -> v1"],
        "query": ["P(y=1 | age=(40, 60], v1=CT)", "y", "y | a,b=u"],
        "evidence": ["age=>60", "v2=CC, age=<=40"],
        "d_separation": ["y ~ v1, v2 | age"],
    }
    assert check({"bayesnet": clauses, "panel": {"cuts": {"age": [40, 60]}}}) is None
