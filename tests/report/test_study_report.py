"""The report as a reader meets it: its words, and the page in a browser."""

import contextlib
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest

from lmlpipe.report.page import Section, Table, write_page
from lmlpipe.report.study.wording import p_text
from tests.pipeline.small_study import FORMULA, SCRIPT
from tests.support import program, run_study

SECTIONS = [
    "What was found",
    "Data and QC",
    "Association",
    "Union graph",
    "Final fits",
    "Marginal against direct",
    "Methods and provenance",
]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@contextlib.contextmanager
def opened(browser, path):
    """The page, which must log no error, open no dialog, ask for nothing and link to no gap."""
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda it: it.url == path.as_uri() or faults.append(it.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    links = page.evaluate(
        "[...document.querySelectorAll('main a')].map(a => a.getAttribute('href'))"
    )
    links = [unquote(link) for link in links if not link.startswith(("#", "blob:"))]
    assert [link for link in links if not (path.parent / link).exists()] == []
    assert faults == []


def column(table, index):
    return table.locator(f"tbody tr:visible td:nth-child({index})").all_inner_texts()


def test_the_hapmap_findings_are_in_the_report_and_the_terminal(hapmap, browser):
    with opened(browser, hapmap.outdir / "report.html") as page:
        assert page.locator("h2").all_inner_texts() == SECTIONS
        found = page.locator("#section-1").inner_text()
    for text in (found, " ".join(hapmap.text.split())):
        assert re.search(r"rs11165510's dominant version \(CC .* with its neighbours", text)
        assert "no association was detected for its recessive version (TT" in text
        assert "rests on six TT samples" in text
        assert "Nearly all pair associations are gone within the population groups" in text
        assert "joint fit is adequate in 10 windows and one block; rejected in one block." in text
    assert hapmap.text.endswith(f"Report: {hapmap.outdir / 'report.html'}\n")


def test_pairs_can_be_sorted_filtered_and_chosen(hapmap, browser):
    pairs = hapmap.table("pairs.tsv")
    with opened(browser, hapmap.outdir / "report.html") as page:
        table = page.locator("#pairs .table")
        table.get_by_role("button", name="within-group p").click()
        assert column(table, 1)[:5] == pairs.nsmallest(5, "within_group_p")["snp_a"].tolist()
        table.get_by_placeholder("Filter").fill("rs10782748 RS11165510")
        (row,) = table.locator("tbody tr:visible").all()
        row.click()
        observed, fitted, edges, checks, groups, models = page.locator("#pair table").all()
        assert column(observed, 2) == ["12", "34", "34"]
        assert sum(float(cell) for at in (2, 3, 4) for cell in column(fitted, at)) == pytest.approx(
            120, abs=0.5
        )
        assert column(edges, 2) == ["present", "missing", "present", "missing"]
        assert column(checks, 2)[0] == "0.245"
        assert column(groups, 1) == ["CEU", "YRI"]
        assert len(column(models, 1)) == 16
        assert models.locator(".chosen td").all_inner_texts()[:3] == ["DR+RR", "2", "4.34"]


def test_awkward_names_stay_text(small, browser):
    for name in ("report.html", "bayesnet/report.html", "loglinear/report.html"):
        with opened(browser, small.outdir / name) as page:
            assert SCRIPT in page.locator("main").inner_text()
    with opened(browser, small.outdir / "report.html") as page:
        page.locator("#pairs .table").get_by_placeholder("Filter").fill(f"{SCRIPT} {FORMULA}")
        page.locator("#pairs .table tbody tr:visible").click()
        assert page.locator("#pair h3").inner_text() == f"{SCRIPT} (rows) and {FORMULA} (columns)"
    assert f"\n'{FORMULA}\t" in (small.outdir / "selected.tsv").read_text()
    for figure in small.outdir.rglob("*.svg"):
        assert figure.with_suffix(".png").exists()
        assert not [it for it in ElementTree.parse(figure).iter() if it.tag.endswith("script")]
    assert not list(small.folder.rglob("x*"))


@pytest.mark.parametrize("hits", [0, 1])
def test_a_run_with_no_hit_or_one_is_complete_and_says_so(small, browser, tmp_path, hits):
    small.copy(tmp_path)
    tails = pd.read_parquet(small.outdir / "association.parquet")["neg_log10_p"].nlargest(2)
    threshold = float(10 ** -(tails.mean() if hits else tails.max() + 1))
    run = run_study(tmp_path, small.config({"selection.threshold": threshold, "panel.snps": []}))
    assert run.returncode == 0, run.text
    assert len(run.table("selected.tsv")) == hits
    assert run.table("pairs.tsv").empty and run.table("union.tsv").empty
    with opened(browser, run.outdir / "report.html") as page:
        assert page.locator("h2").all_inner_texts() == SECTIONS
        found = page.locator("#section-1").inner_text()
    assert f"{'One' if hits else 'No'} SNP was selected" in found
    assert "no pair to search" in found


def test_numbers_sort_as_numbers_with_the_missing_last(browser, tmp_path):
    frame = pd.DataFrame({"x": [10, None, -3.5, 2e-9, 0, 9, float("-inf")]})
    write_page(tmp_path / "page.html", "Title", [Section("Numbers", [Table(frame)])])
    rising = ["-inf", "-3.50", "0", "2.00e-09", "9", "10"]
    with opened(browser, tmp_path / "page.html") as page:
        for order in (rising, rising[::-1]):
            page.get_by_role("button", name="x").first.click()
            assert column(page, 1) == [*order, ""]


def test_p_values_are_written_however_small():
    assert [p_text(tail) for tail in (2, 28.77, 1000.5)] == ["0.0100", "1.70e-29", "3.16e-1001"]
