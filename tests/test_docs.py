"""The manual's commands and examples run, and its links lead somewhere."""

import os
import re
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import ROOT, run_command

PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S))


def follow(page, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euc", code(ROOT / "docs" / page, "sh")]
    run = run_command(
        command, folder, folder / "results", env=os.environ | {"PATH": path} | variables
    )
    assert run.returncode == 0, run.text
    return run


@pytest.mark.slow
def test_the_tutorial_on_a_cohort(tmp_path):
    run = follow("tutorial-cohort.md", tmp_path)
    naive, adjusted = map(float, re.findall(r"lambda is (\d+\.\d+)", run.text))
    assert naive > 3 and 0.9 < adjusted < 1.2 and "mixed model" in run.text
    truth = pd.read_csv(tmp_path / "data" / "truth.tsv", sep="\t")
    assert set(run.table("selected.tsv")["snp"]) == set(truth["snp"])


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    run = follow("tutorial.md", tmp_path)
    pairs, truth = run.table("pairs.tsv"), pd.read_csv(tmp_path / "data" / "truth.tsv", sep="\t")
    found = pairs[pairs["verdict"].str.contains("partial association")]
    planted = truth.dropna(subset="partner")[["snp", "partner", "missing_edges"]]
    assert found[["snp_a", "snp_b", "missing_edges"]].values.tolist() == planted.values.tolist()
    assert len(run.table("sets.tsv")) == 1
    assert (tmp_path / "housing" / "report.html").exists()


@pytest.mark.slow
def test_the_tutorial_on_graphs(tmp_path):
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
