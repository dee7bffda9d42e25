"""`Genotypes` and traits from a program's own arrays, and from a file."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from lmlpipe import Genotypes, InputError
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.from_values import trait_of
from tests.genotypes.studies import write_vcf

IDS = ["b", "a", "d", "c"]


@pytest.mark.parametrize("samples", [1, 3, 4, 31, 32, 33, 130])
def test_an_array_and_a_bed_give_their_calls_back(tmp_path, samples):
    random = np.random.default_rng(samples)
    calls = random.integers(-1, 3, (samples, 7))
    floats = np.where(calls < 0, np.nan, calls)
    for given in (calls, floats, pd.DataFrame(floats).astype("Int8"), np.ma.masked_less(calls, 0)):
        assert (Genotypes.from_array(given).to_array() == calls).all()
    to_bed(tmp_path / "g.bed", floats, {"chromosome": ["1"] * 7, "bp_position": range(1, 8)})
    opened, order = Genotypes.open(tmp_path / "g.bed"), random.permutation(samples)
    assert opened.shape == calls.shape
    assert (opened.subset(order).to_array() == calls[order]).all()
    assert (opened.subset([opened.ids[row] for row in order]).to_array() == calls[order]).all()
    for wrong in ([len(calls)], ["nobody"], [True] * 200, [0.5]):
        with pytest.raises(InputError):
            opened.subset(wrong)


def test_a_file_keeps_its_order_of_samples(tmp_path):
    path = write_vcf(tmp_path / "g.vcf", "b a c", "1 5 rs1 A G GT 1/1 0/1 ./.")
    genotypes = Genotypes.open(str(path))
    assert genotypes["rs1"].fillna(-1).to_dict() == {"b": 2, "a": 1, "c": -1}
    assert genotypes.ids == ["b", "a", "c"]
    assert repr(genotypes) == "Genotypes of 3 samples at 1 SNPs"


def test_snps_go_into_map_order_and_males_are_haploid_on_x():
    snps = pd.DataFrame({"snp": ["x", "one"], "chromosome": ["chrX", 1], "position": [9, 9]})
    genotypes = Genotypes.from_array([[2, 0], [1, 1], [0, 2]], snps, sex=["M", "F", None])
    assert genotypes.variants["snp"].to_pylist() == ["one", "x"]
    assert genotypes.to_array().tolist() == [[0, 2], [1, 1], [2, 0]]
    assert genotypes.ploidy().tolist() == [[2, 1], [2, 2], [2, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 2.5]],), "column 1 is 2.5"),
        (([[0, -9]],), "is -9"),
        (([0, 1, 2],), "samples by SNPs"),
        (([["AA", "AG"]],), "must be numbers"),
        (([[0, 1]], ["rs1"]), "2 columns"),
        (([[0], [1]], None, ["a", "a"]), "twice"),
    ],
)
def test_bad_calls_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Genotypes.from_array(*arguments)


@pytest.mark.parametrize(
    ("phenotype", "levels", "values"),
    [
        ([2, 1, 1, 2], ["1", "2"], [1, 0, 0, 1]),
        (np.array([1.0, 0, 0, 1]), ["0", "1"], [1, 0, 0, 1]),
        ([True, False, False, True], ["False", "True"], [1, 0, 0, 1]),
        (["case", "control", "control", "case"], ["control", "case"], [1, 0, 0, 1]),
        (pd.Categorical([*"xyzx"], [*"zxy"]), ["z", "x", "y"], [1, 2, 0, 1]),
        ([-9.0, 1, 2, 3], [], [-9, 1, 2, 3]),
        (pd.Series([0.1, 0.2, 0.3, 0.4, 9], [*"abcde"]), [], [0.2, 0.1, 0.4, 0.3]),
    ],
)
def test_a_phenotype_is_read_by_its_type_and_its_labels(phenotype, levels, values):
    trait = trait_of(IDS, phenotype)
    assert (trait.levels, trait.phenotype.values.tolist()) == (levels, values)


@pytest.mark.parametrize(
    ("phenotype", "message"),
    [
        ([0, 1, 2, 1], "levels or amounts"),
        ([0, 1], "2 rows for 4 samples"),
        ([1, 1, 1, 1], "does not vary"),
        (pd.Series([0, 1, 0, 1], [*"wxyz"]), "indexed by 'w'"),
    ],
)
def test_an_unclear_phenotype_is_refused(phenotype, message):
    with pytest.raises(InputError, match=message):
        trait_of(IDS, phenotype)


def test_samples_that_lack_a_value_are_left_out_with_their_reason():
    covariates = pd.DataFrame({"site": ["n", None, "s", "s"]})
    trait = trait_of(IDS, [0.5, 1.5, np.nan, 2.5], covariates)
    analysis = Analysis.of(Genotypes.from_array([[0], [1], [1], [2]], ids=IDS), trait)
    assert analysis.excluded == {"a": "missing covariate site", "d": "missing phenotype"}
    assert analysis.genotypes.to_array().ravel().tolist() == [0, 2]
