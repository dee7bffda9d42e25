"""The report as a reader meets it: its words, and the page in a browser."""

import re
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import Image

from lmlpipe.association.models import MODELS
from lmlpipe.io.exports import read_json
from lmlpipe.report.study.wording import number
from tests.pipeline.small_study import COMMAND, FORMULA, SCRIPT
from tests.report.reading import CLIPPED, column, opened, table_with
from tests.support import run_study

pytestmark = pytest.mark.slow
SECTIONS = [
    "What was found",
    "Data and QC",
    "Association",
    "Loci",
    "Interacting pairs",
    "Union graph",
    "Final fits",
    "Null alleles",
    "Marginal against direct",
    "Methods and provenance",
]
A4_TEXT_WIDTH = 703
MIDDLE = """path => {
    path.scrollIntoView({block: 'center'});
    const middle = path.getPointAtLength(path.getTotalLength() / 2);
    const {x, y} = middle.matrixTransform(path.getScreenCTM());
    return [x, y];
}"""


def to_three_figures(values):
    return pytest.approx(list(values), rel=6e-3, abs=0, nan_ok=True)


def numbers(texts):
    return [float(text.split()[0]) if text else float("nan") for text in texts]


def test_the_hapmap_findings_are_in_the_report_and_the_terminal(hapmap, browser):
    with opened(browser, hapmap.outdir / "report.html") as page:
        assert page.locator("h2").all_inner_texts() == SECTIONS
        found = page.locator("#section-1").inner_text()
        assert "no conditional test" in page.locator("section").last.inner_text()
        assert page.locator("main p").first.inner_text().startswith("These SNPs differ between anc")
    for text in (found, " ".join(hapmap.text.split())):
        assert "There is no finding" in text
        assert "rs11165510's dominant version (CC" in text
        assert "no association was detected for its recessive version (TT" in text
        assert "rests on six TT samples" in text
        assert "joint fit is adequate in 19 windows and one block." in text


@pytest.mark.parametrize("study", ["hapmap", "small"])
def test_each_number_agrees_with_its_table(study, browser, request):
    outdir = request.getfixturevalue(study).outdir
    terminal = read_json(outdir / "work" / "summary.json")["headline"]
    snps = pd.read_parquet(outdir / "association.parquet").set_index("snp")
    pairs = pd.read_parquet(outdir / "work" / "pairs.parquet").set_index(["snp_a", "snp_b"])
    arcs = pd.read_csv(outdir / "bayesnet" / "arcs.tsv", sep="\t")
    with opened(browser, outdir / "report.html") as page:
        selected, models = table_with(page, "effect of"), table_with(page, "overdominant")
        signals, shown_pairs = table_with(page, "lead"), table_with(page, "first SNP")
        by_model, panel = table_with(page, "AIC"), table_with(page, "arc in bootstraps")
        summary = page.locator("#section-1").inner_text()
        methods = page.locator("section").last.inner_text()

    own = snps.loc[selected["SNP"]]
    assert own["neg_log10_p"].is_monotonic_decreasing
    assert numbers(selected["p"]) == to_three_figures(10 ** -own["neg_log10_p"])
    for model in MODELS:
        assert numbers(models[model]) == to_three_figures(10 ** -own[f"neg_log10_p_{model}"])
    for snp, (what, effect) in zip(own.index, selected.iloc[:, -2:].to_numpy(), strict=True):
        if "†" in effect:
            assert "empty cell" in own.loc[snp, "note"]
        else:
            assert numbers([effect]) == to_three_figures(
                [own.loc[snp, f"odds_ratio_{what.split(':')[0]}"]]
            )
    leads = snps.loc[signals["lead"]]
    alone = [it.get("p alone") or it["p"] for it in signals.to_dict("records")]
    assert numbers(alone) == to_three_figures(10 ** -leads["neg_log10_p"])
    assert numbers(by_model["p"][by_model["model"] != ""]) == to_three_figures(
        10 ** -leads.iloc[0][f"neg_log10_p_{model}"] for model in MODELS
    )
    named = re.findall(r"(\S+) \(chromosome \w+, p = (\S+)\)", terminal)
    assert named
    for snp, p in named:
        assert [float(p)] == to_three_figures([10 ** -snps.loc[snp, "neg_log10_p"]])
    assert f"{number(len(selected))} snps at" in summary.lower()
    assert f"and kept {number(len(selected))} SNPs." in methods

    ends = list(zip(shown_pairs["first SNP"], shown_pairs["second SNP"], strict=True))
    assert shown_pairs["verdict"].tolist() == pairs.loc[ends, "verdict"].tolist()
    assert f"Of {len(pairs)} pairs" in summary
    support = {frozenset(row[:2]): row for row in panel.to_numpy().tolist()}
    at = panel.columns.get_loc("arc in bootstraps")
    for first, second, share in arcs[["from", "to", "bootstrap"]].to_numpy():
        row = support[frozenset(name.removeprefix("'") for name in (first, second))]
        assert float(row[at]) == pytest.approx(share, abs=1e-3)


def test_the_manhattan_plot_names_its_points_and_leads_to_a_locus(hapmap, browser):
    snps = hapmap.table("association.parquet").sort_values("neg_log10_p", ascending=False)
    lead = snps[snps["chromosome"] == "1"]["snp"].iloc[0]
    assert snps["snp"].iloc[0] in (hapmap.outdir / "manhattan.svg").read_text()
    with opened(browser, hapmap.outdir / "report.html") as page:
        plot = page.locator("#section-3 .canvas").first
        plot.press("ArrowRight")
        assert plot.locator(".tip").inner_text().startswith(snps["snp"].iloc[0])

        # The highest selected SNP is found by its colour in the picture, not by the page's data.
        picture = Image.open(hapmap.outdir / "manhattan.png").convert("RGB")
        width, height = picture.size
        x, y = next(
            (x, y)
            for y in range(0, height, 4)
            for x in range(0, width // 4, 4)
            if picture.getpixel((x, y)) == (213, 94, 0)
        )
        box = plot.bounding_box()
        place = {"x": x / width * box["width"], "y": y / height * box["height"]}
        page.get_by_label("Locus", exact=True).select_option(index=3)
        plot.hover(position=place)
        assert plot.locator(".tip").inner_text().startswith(f"{lead} at 1:53,224,962")
        plot.click(position=place)
        page.locator("article:visible h3", has_text=lead).first.wait_for()


def test_the_locus_graph_and_the_pair_table_lead_to_each_other(hapmap, browser):
    with opened(browser, hapmap.outdir / "report.html") as page:
        locus = page.locator("#section-4 article:visible")
        locus.get_by_role("button", name="rs6670842 and rs9436924").press("Enter")
        assert locus.locator(".card h3").inner_text() == "rs6670842 (rows) and rs9436924 (columns)"
        edges = locus.locator("g:has(.edge)", has_text="rs3767067 and rs4926966")
        page.mouse.click(*edges.locator(".edge").first.evaluate(MIDDLE))
        assert locus.locator(".card h3").inner_text().startswith("rs3767067 (rows) and rs4926966")

        table = page.locator("#pairs .table")
        table.get_by_placeholder("Filter").fill("rs1413241 RS11165510")
        table.locator("tbody tr:visible").press("Enter")
        page.get_by_role("link", name="See this pair in its locus").click()
        marked = locus.locator("[aria-pressed=true]").get_attribute("aria-label")
        assert marked.startswith("rs11165510 and rs1413241")


def test_figures_can_be_saved_at_300_dpi(hapmap, browser):
    with opened(browser, hapmap.outdir / "report.html") as page:
        for figure in page.locator("figure:visible").all():
            assert figure.locator("figcaption a").all_inner_texts() == ["SVG", "PNG"]
        saved = {}
        for kind in ("SVG", "PNG"):
            with page.expect_download() as download:
                page.locator("#section-4 .plot:visible").first.get_by_role(
                    "link", name=kind
                ).click()
            saved[kind] = download.value.path()
        assert "rs6670842" in "".join(ElementTree.parse(saved["SVG"]).getroot().itertext())
        for path in (saved["PNG"], hapmap.outdir / "manhattan.png"):
            with Image.open(path) as picture:
                assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)
                assert picture.width > 3000 and len(picture.convert("L").getcolors()) > 50


@pytest.mark.parametrize("name", ["report.html", "bayesnet/report.html", "loglinear/report.html"])
def test_no_table_is_cut_off_on_screen_or_in_print(hapmap, browser, name):
    with opened(browser, hapmap.outdir / name) as page:
        assert "Association study of “population”" in page.locator("header").inner_text()
        assert page.locator("header a").count() == name.count("/")
        assert page.evaluate(CLIPPED) == []
        page.set_viewport_size({"width": 1024, "height": 768})
        assert page.evaluate(CLIPPED) == []
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
        assert page.evaluate(CLIPPED) == []


def test_pairs_can_be_sorted_filtered_and_chosen(hapmap, browser):
    pairs = hapmap.table("pairs.tsv")
    with opened(browser, hapmap.outdir / "report.html") as page:
        table = page.locator("#pairs .table")
        table.get_by_role("button", name="distance").click()
        assert column(table, 1)[:5] == pairs.nsmallest(5, "distance")["snp_a"].tolist()
        table.get_by_placeholder("Filter").fill("rs10782748 RS11165510")
        (row,) = table.locator("tbody tr:visible").all()
        row.click()
        observed, assays, fitted, edges, checks, groups, models = page.locator("#pair table").all()
        assert column(observed, 2) == ["12", "34", "34", "0"]
        assert column(assays, 2) == ["100.0%", "100.0%"]
        assert sum(float(cell) for at in (2, 3, 4) for cell in column(fitted, at)) == pytest.approx(
            120, abs=0.5
        )
        assert column(edges, 4) == ["present", "missing", "present", "missing"]
        assert "0.245" in column(checks, 2)
        assert column(groups, 1) == ["CEU", "YRI"]
        assert len(column(models, 1)) == 16
        assert models.locator(".chosen td").all_inner_texts()[:3] == ["DR+RR", "2", "4.34"]


@pytest.mark.parametrize("analysis", ["bayesnet", "loglinear"])
def test_a_graphs_page_repeats_the_adjusted_verdicts_and_asserts_no_other(small, browser, analysis):
    ties = read_json(small.outdir / "work" / "panel.json")["ties"]
    verdicts = {it["variable"]: it["verdict"] for it in ties}
    with opened(browser, small.outdir / analysis / "report.html") as page:
        assert page.locator("h2").first.inner_text() == "The adjusted tests"
        shown, edges = table_with(page, "p needed"), table_with(page, "after adjustment")
        assert "indirect" not in page.locator("main").inner_text()
    assert dict(zip(shown["variable"], shown["verdict"], strict=True)) == verdicts
    to_trait = [row for row in edges.to_numpy().tolist() if COMMAND in row[:2]]
    assert to_trait
    for first, second, verdict, *_ in to_trait:
        assert verdict == verdicts[second if first == COMMAND else first]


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
    assert ("One SNP at one locus was selected" if hits else "No SNP was selected") in found
    assert "no pair to search" in found


def test_listed_snps_that_are_no_hits_are_not_counted_into_loci(small, tmp_path):
    small.copy(tmp_path)
    snps = pd.read_parquet(small.outdir / "association.parquet").sort_values("neg_log10_p")["snp"]
    (tmp_path / "listed.txt").write_text(f"{snps.iloc[0]}\n{snps.iloc[-1]}\n")
    run = run_study(tmp_path, small.config({"selection.snps": "listed.txt", "panel.snps": []}))
    assert "Two SNPs were selected" in run.text
