"""After the scan of a study in which a few cases were typed and everyone else imputed."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import lmlpipe
from lmlpipe.association.in_memory import config_of, scan_trait
from lmlpipe.samples.from_values import trait_of
from lmlpipe.samples.variables import Variable
from lmlpipe.settings.signals import Interactions
from lmlpipe.signals.graph_differences import graph_differences
from lmlpipe.signals.interaction_tables import find_interactions
from lmlpipe.signals.scanned import Scanned

N, LOG_ODDS_RATIO = 6000, 0.9


@pytest.fixture(scope="module")
def scanned():
    rng, status = np.random.default_rng(0), np.arange(N) < 400
    alleles = rng.random((2, N, 2)) < expit(logit(0.3) + LOG_ODDS_RATIO * status)[:, None]
    signal = np.where(status, 14, 1.6)[:, None]
    seen = alleles * signal + rng.normal(size=alleles.shape)
    dosages = expit(logit(0.3) + signal * seen - signal**2 / 2).sum(axis=0)
    genotypes = lmlpipe.Genotypes.from_array(dosages, ids=[f"s{at:04}" for at in range(N)])
    trait, config = trait_of(genotypes.ids, status), config_of(genotypes, {}, None)
    table, null, locations = scan_trait(genotypes, trait, config)
    return Scanned(table, locations, null)


def test_effects_in_groups_are_corrected_and_genotypes_get_no_cells(scanned):
    site, snps = (
        Variable("site", np.arange(N) % 2 * 1.0, ["a", "b"]),
        pd.DataFrame({"locus": [0, 0]}),
    )
    found = find_interactions(scanned, snps, [site], Interactions(model="additive"))
    effects = np.log(found.group_effects["odds_ratio"])
    assert effects.mean() == pytest.approx(LOG_ODDS_RATIO, abs=0.15)
    assert found.joint_effects.empty


def test_the_graphs_of_the_levels_are_not_compared(scanned):
    snps, pair = pd.DataFrame(scanned.locations), np.array([[0], [1]])
    assert graph_differences(scanned.null, snps, *pair, None).empty
