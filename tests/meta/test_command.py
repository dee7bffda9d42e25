import numpy as np
import pandas as pd
import pytest

from lmlpipe.commands.combine import command
from lmlpipe.errors import InputError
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
