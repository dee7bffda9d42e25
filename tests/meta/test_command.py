import json
import shutil

import numpy as np
import pandas as pd
import pytest

from lmlpipe.commands.combine import command
from lmlpipe.errors import InputError
from lmlpipe.meta.cohort import open_cohorts
from lmlpipe.meta.combined import Combined
from lmlpipe.meta.replication import replication
from lmlpipe.report.cells import display
from tests.meta.folders import draw, folder, scan

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def folders(tmp_path):
    random, found = np.random.default_rng(1), []
    names = [f"rs{at}" for at in range(9)] + ["=1+1"]
    for name in ("a", "<b>"):
        copies = draw(random, [0.3] * 10, 500)
        table = scan(copies, random.normal(size=500) + (copies[9] > 0), snp=names)
        signals = [{"locus": 1, "signal": 1, "snp": "'=1+1", "mode": "dominant"}]
        found.append(folder(tmp_path / name, table, {"signals": signals}, trait=SCRIPT))
    return found


@pytest.mark.slow
def test_the_results_and_their_report(folders, tmp_path, capsys):
    out = tmp_path / "out"
    command(folders, out)
    assert "one replicates." in capsys.readouterr().out
    page = (out / "report.html").read_text()
    assert SCRIPT not in page and "forests/locus_1.png" in page and "manhattan.svg" in page
    assert pd.read_csv(out / "loci.tsv", sep="\t")["snp"].tolist() == ["'=1+1"]
    effects = pd.read_csv(out / "cohort_effects.tsv", sep="\t").set_index("model").loc["dominant"]
    tables = [pd.read_parquet(it / "association.parquet") for it in (*folders, out)]
    assert effects["beta"].tolist() == pytest.approx([it["beta_dominant"][9] for it in tables])
    additive = display(float(tables[-1]["beta_additive"][9]))
    assert f">{additive} (" in page.partition('id="section-2"')[0] and "Cochran 1954" in page
    assert effects["n"].tolist() == [500, 500, 1000]

    command(folders, out, threshold=1e-200)
    assert pd.read_csv(out / "loci.tsv", sep="\t").empty and not (out / "forests").exists()


def test_an_unfinished_study_and_a_study_as_the_output_are_refused(folders, tmp_path):
    with pytest.raises(InputError, match="one of the studies"):
        command(folders, folders[1])
    with pytest.raises(InputError, match=r"no cohort\.json"):
        (tmp_path / "empty").mkdir()
        command([folders[0], tmp_path / "empty"], tmp_path / "out")
    (folders[1] / "UNFINISHED.txt").touch()
    with pytest.raises(InputError, match="unfinished"):
        command(folders, tmp_path / "out")


def test_a_real_folder_needs_only_its_tables(small, tmp_path):
    """With a copy that passes for other samples, effects stay and every finding replicates."""
    for name in "ab":
        shutil.copytree(small.outdir, tmp_path / name, ignore=shutil.ignore_patterns("work", ".*"))
    facts = json.loads((small.outdir / "cohort.json").read_text())
    (tmp_path / "b/cohort.json").write_text(json.dumps(facts | {"digest": ""}))
    cohorts = open_cohorts([tmp_path / "a", tmp_path / "b"])
    combined = Combined(cohorts, tmp_path / "all.parquet", tmp_path / "sources")
    combined.write(tmp_path / "unaligned.tsv", "codominant")
    one, two = (pd.read_parquet(it.association) for it in (cohorts[0], combined))
    plain = (one["test"] != "Fisher") & (one["maf"] < 0.5)
    np.testing.assert_allclose(two["neg_log10_p"][plain], 2 * one["neg_log10_p"][plain], atol=1e-3)
    np.testing.assert_allclose(two["odds_ratio_wm"][plain], one["odds_ratio_wm"][plain], rtol=1e-5)
    found = replication(combined)
    assert len(found) > 3 and found["replicates"].all()
    listed = {row["snp"] for row in cohorts[0].rows("follow_up.tsv")}
    assert listed == {*found["a"], *found["b"]} - {""}


@pytest.mark.slow
def test_a_genetic_map_is_shown_in_centimorgans(tmp_path):
    random, found = np.random.default_rng(1), []
    for name in "ab":
        copies = draw(random, [0.3] * 4, 300)
        table = scan(copies, random.normal(size=300) + copies[2])
        table["position"] = [1, 5_000_000, 21_900_000, 40_000_000]
        found.append(folder(tmp_path / name, table, genetic_map=True, distance=500_000))
    command(found, tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert ":21.9 cM" in page and "0.5 cM apart" in page and "21,900,000" not in page


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["strand", "repeated"])
def test_the_summary_gives_only_advice_that_can_help(fault, tmp_path, capsys):
    random, found = np.random.default_rng(1), []
    for name in "ab":
        copies = draw(random, [0.3] * 40 + [0.49], 500)
        last = ("A", "T") if fault == "strand" else ("A", "G")
        table = scan(copies, random.normal(size=500), [("A", "G")] * 40 + [last])
        if fault == "repeated" and name == "b":
            table = pd.concat([table, table.tail(1)], ignore_index=True)
        signals = [{"locus": 1, "signal": 1, "snp": "rs40", "mode": "additive"}]
        found.append(folder(tmp_path / name, table, {"signals": signals}))
    command(found, tmp_path / "out")
    said = " ".join(capsys.readouterr().out.split())
    assert ("--same-strand" in said) == (fault == "strand")
    assert "none was tested in the others" in said and "follow_up.tsv" not in said
