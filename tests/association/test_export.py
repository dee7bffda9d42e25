import gzip
import subprocess
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmlpipe.association import export
from tests.support import program


def exported(folder, tails, wild_is_alt=None, threads=1, **columns):
    """The export of a table whose standard errors do not agree with its p-values."""
    count = len(tails)
    rows = {"snp": [f"rs{at}" for at in range(count)], "chromosome": "1"}
    rows |= {"position": np.arange(count) * 10, "wild": "A", "mutant": "G", "n": 6, "maf": 0.25}
    rows |= {"n_additive": 10, "neg_log10_p": 2.0, "neg_log10_p_additive": np.array(tails, float)}
    rows |= {"beta_additive": -0.5, "se_additive": 1.0, "test_additive": "score"}
    folder.mkdir(exist_ok=True)
    rows = {name: it for name, it in (rows | columns).items() if it is not None}
    pd.DataFrame(rows).to_parquet(folder / "all.parquet")
    export.write_summary_statistics(folder / "all.parquet", folder / "t.gz", wild_is_alt, threads)
    return folder / "t.gz"


def read(path, **options):
    return pd.read_csv(path, sep=r"\s+", **options)


def test_p_is_plain_however_small_and_the_same_for_any_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 3)
    tails = [0, 2.2e-5, 7.3, np.nan, 36.9, 37.1, 45, 1000.5]
    one, three = (exported(tmp_path / str(it), tails, threads=it) for it in (1, 3))
    assert one.read_bytes() == three.read_bytes()
    written = read(one, dtype={"P": str})
    found = [np.nan if pd.isna(p) else -float(Decimal(p).log10()) for p in written["P"]]
    assert found == pytest.approx(tails, abs=1e-6, nan_ok=True)
    assert set(written["SELECTION_P"]) == {0.01}


def test_effect_error_p_and_n_are_of_one_test(tmp_path):
    columns = {"test_additive": ["score", "likelihood ratio", "Fisher"]}
    columns |= {
        "stand_in_additive": [np.nan, np.nan, -2],
        "stand_in_se_additive": [np.nan, np.nan, 4],
    }
    table = read(exported(tmp_path, [6.2, 0.4, 9], np.array([0, 1, 0], bool), **columns))
    wald = 2 * stats.norm.sf(abs(table["BETA"] / table["SE"]))
    assert wald == pytest.approx(table["P"], rel=1e-5)
    assert table["P"].tolist() == pytest.approx([10**-6.2, 10**-0.4, 0.617075], rel=1e-5)
    alleles = table[["A1", "ALT", "A2", "REF", "FRQ", "BETA", "N"]].values.tolist()
    assert alleles[:2] == [[*"GGAA", 0.25, -0.5, 10], [*"AAGG", 0.75, 0.5, 10]]


def test_a_ranked_trait_is_given_on_the_scale_that_was_tested(tmp_path):
    columns = {"ranked_beta_additive": 0.2, "ranked_se_additive": 0.04, "test_additive": "mixed F"}
    table = read(exported(tmp_path, [6.2], **columns))
    assert table.loc[0, ["BETA", "SE"]].tolist() == [0.2, 0.04]


def test_every_line_splits_alike_at_white_space(tmp_path):
    path = exported(tmp_path, [np.nan, 1], snp=["my snp", "rs2"], info=[np.nan, 0.5])
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    assert all(line.split() == line.split("\t") for line in lines)
    assert read(path)["INFO"].tolist() == [1, 0.5]


def test_several_outcomes_have_no_beta(tmp_path):
    columns = {"beta_additive": None, "se_additive": None}
    columns |= {"odds_ratio_additive_stage 2": np.e, "se_additive_stage 2": 0.5}
    table = read(exported(tmp_path, [2], **columns))
    assert "BETA" not in table
    assert table.loc[0, ["BETA_stage_2", "SE_stage_2", "P"]].tolist() == [1, 0.5, 0.01]


@pytest.mark.parametrize("start", [0, 800_000_000])
def test_tabix_finds_a_region(tmp_path, start):
    path = exported(tmp_path, np.ones(5000), position=start + np.arange(5000) * 10)
    command = [program("tabix"), path, f"1:{start + 40_000}-{start + 40_010}"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert [line.split()[2] for line in lines] == ["rs4000", "rs4001"]


def test_plink_combines_it_as_it_is(tmp_path):
    paths = [exported(tmp_path / str(it), [3, 5], np.full(2, it)) for it in (False, True)]
    command = [program("plink1.9"), "--meta-analysis", *paths, "+", "qt"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    combined = read(tmp_path / "plink.meta")
    z = np.sqrt(2) * stats.norm.isf(np.array([1e-3, 1e-5]) / 2)
    assert combined["P"].tolist() == pytest.approx(2 * stats.norm.sf(z), rel=1e-3)
    assert combined["BETA"].tolist() == [-0.5, -0.5]


def test_a_tiny_negative_effect_is_a_number_and_a_formula_is_text(tmp_path):
    table = read(exported(tmp_path, [1e-7, 2], beta_additive=-9.5e-9, snp=["=1+1", "rs2"]))
    assert table["BETA"].tolist() == pytest.approx([-9.5e-9] * 2)
    assert table["SNP"].tolist() == ["'=1+1", "rs2"]
