"""The manual's commands and examples run, and its links lead somewhere."""

import os
import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import ROOT, run_command

PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def code(page, language):
    return "\n".join(blocks(page, language))


def follow(name, folder, **variables):
    """Give a page's commands, which must print each text that the page shows."""
    page = ROOT / "docs" / name
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euc", code(page, "sh")]
    run = run_command(
        command, folder, folder / "results", env=os.environ | {"PATH": path} | variables
    )
    assert run.returncode == 0, run.text
    assert [text for text in blocks(page, "text") if text not in run.text] == [], run.text
    return run


def planted(folder):
    return pd.read_csv(folder / "data" / "truth.tsv", sep="\t", index_col="snp")


@pytest.mark.slow
def test_the_walk_through_of_an_imputed_cohort(tmp_path):
    run = follow("tutorial-cohort.md", tmp_path)
    plain, adjusted = (
        float(next(filter(None, found)))
        for found in re.findall(r"lambda is (\d+\.\d+)|(\d+\.\d+)\s+times\s+its\s+chance", run.text)
    )
    assert plain > 3 and 0.9 < adjusted < 1.2
    assert set(run.table("selected.tsv")["snp"]) == set(planted(tmp_path).index)
    assert run.table("selected.tsv")["test"].str.contains("mixed").all()
    assert run.table("excluded.tsv")["reason"].mode()[0].startswith("imputation")


@pytest.mark.slow
def test_the_walk_through_of_a_cross(tmp_path):
    run = follow("tutorial-cross.md", tmp_path)
    causes = planted(tmp_path).query("model != 'epistasis'").index
    sets = run.table("signals.tsv")["credible_set"].str.split(",")
    assert all(snp in members for snp, members in zip(causes, sets, strict=True))
    found = run.table("epistasis.tsv").query("finding")
    assert found[["chromosome_a", "chromosome_b", "edges"]].values.tolist() == [[3, 20, "RR"]]
    assert "snp\tchromosome\tposition\twild\tmutant\tcredible_set\tmode\n" in run.text
    assert "\tchromosome_b\tneg_log10_p\tfinding\tedges\n" in run.text


@pytest.mark.slow
def test_the_walk_through_of_candidate_genes(tmp_path):
    run = follow("tutorial-candidates.md", tmp_path)
    assert set(run.table("signals.tsv")["snp"]) == set(planted(tmp_path).index)
    found = run.table("pairs.tsv").query("finding")
    assert found[["snp_a", "snp_b", "missing_edges"]].values.tolist() == [
        ["snp36", "snp37", planted(tmp_path)["missing_edges"]["snp36"]]
    ]
    assert not run.table("interactions.tsv")["finding"].any()
    assert "\tcontrols\tcases\todds_ratio\tci_lower\tci_upper\tneg_log10_p\n" in run.text


@pytest.mark.slow
def test_the_walk_through_of_a_real_array(tmp_path):
    if not (examples := os.environ.get("GEMMA_EXAMPLES")):
        pytest.skip("needs the example folder of Debian's gemma-doc in GEMMA_EXAMPLES")
    run = follow("tutorial-graphs.md", tmp_path, EXAMPLES=examples)
    deleted = run.table("null_alleles.tsv").query("deletion_snps > 2")
    assert deleted.snp.tolist() == ["rs10772040", "rs983985", "rs2018498"]
    assert set(deleted.tag) == {"rs1379534"}


@pytest.mark.parametrize("page", [it for it in PAGES if code(it, "python")], ids=lambda it: it.name)
def test_the_python_examples(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(code(page, "python"), {})
    assert capsys.readouterr().out


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "run docs/write_api.py"


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [it.name for it in PAGES[1:] if f"({it.relative_to(ROOT)})" not in table] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda it: str(it.relative_to(ROOT)))
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]
