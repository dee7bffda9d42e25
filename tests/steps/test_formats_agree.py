"""One study gives the same bytes in every result table, whatever its format."""

import io

import pandas as pd
import pytest

from tests.association.studies import analyse
from tests.genotypes import formats
from tests.genotypes.studies import Study
from tests.steps.pair_steps import TABLES, run_pair_steps
from tests.support import shared

STUDY = Study.random(1, samples=200)


def result_tables(folder, study, threshold):
    settings = {"selection": {"threshold": threshold}, "uncertainty": {"resamples": 20}}
    outdir = run_pair_steps(analyse(folder, study, **settings), figures=False).outdir
    names = ("association.parquet", "excluded.tsv", "selected.tsv", *TABLES)
    return {name: (outdir / name).read_bytes() for name in names}


def written(writer, folder, seed):
    """With the samples and SNPs shuffled, and half of the alleles swapped."""
    sheet = STUDY.scrambled(seed + 100).write_sheet(folder)
    section = writer(STUDY.scrambled(seed), folder)
    if writer in (formats.vcf_dosages, formats.vcf_probabilities):
        # Their genotypes are uncertain, so only their hard calls are the other formats'.
        section |= {"dosages": False, "hard_call_certainty": 0.6}
    study = {"genotypes": section, "phenotype": sheet}
    return result_tables(folder, study, 1e-4)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    tables = written(formats.bed, tmp_path_factory.mktemp("bed"), 99)
    assert tables["union.tsv"].count(b"\n") > 3
    return tables


@pytest.mark.parametrize("writer", formats.WRITERS, ids=lambda writer: writer.__name__)
def test_every_format_gives_the_same_result_tables(tmp_path, expected, writer):
    assert written(writer, tmp_path, formats.WRITERS.index(writer)) == expected


@pytest.mark.slow
def test_regenies_example_gives_the_same_result_tables_as_bed_pgen_and_bgen(tmp_path):
    folder = shared("data/regenie_example")
    phenotype = {"path": folder / "phenotype_bin_wNA.txt", "column": "Y1", "covariates": ["V1"]}
    phenotype["covariates_path"] = folder / "covariates.txt"

    def tables(ending):
        study = {"genotypes": {"path": folder / f"example.{ending}"}, "phenotype": phenotype}
        return result_tables(tmp_path / ending, study, 0.005)

    bed = tables("bed")
    assert len(pd.read_csv(io.BytesIO(bed["pairs.tsv"]), sep="\t")) > 3
    assert tables("pgen") == bed
    assert tables("bgen") == bed
