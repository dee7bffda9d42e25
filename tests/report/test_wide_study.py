"""The pages of a study with many loci, dense genes, X, an exposure and two traits."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from lmlpipe.report.study.methods import REFERENCES
from tests.report import wide_study as planted
from tests.report.reading import CLIPPED, opened, table_with
from tests.report.test_study_report import A4_TEXT_WIDTH, numbers, to_three_figures

AMONG_GENES, X_LINKED, WITHHELD = (
    f"v{it}" for it in (planted.AMONG_GENES, planted.X_LINKED, planted.WITHHELD)
)
PARTIAL = [f"v{it}" for it in planted.PARTIAL]
LOCUS = "#section-4 article:visible"
# Places along each edge of a pair, on the screen.
ALONG = """(paths, shares) => {
    paths[0].scrollIntoView({block: 'center'});
    return paths.flatMap(path => shares.map(share => {
        const point = path.getPointAtLength(path.getTotalLength() * share);
        const {x, y} = point.matrixTransform(path.getScreenCTM());
        return [x, y];
    }));
}"""
BOXES = """parts => parts.map(it => it.getBoundingClientRect())
    .map(({left, right, top, bottom}) => [left, right, top, bottom])"""
SMALLEST_POINTS = """() => Math.min(...[...document.querySelectorAll('.plot text')]
    .filter(it => it.textContent && it.checkVisibility() && it.getClientRects().length)
    .map(it => {
        const {a, b} = it.getScreenCTM();
        return 0.75 * parseFloat(getComputedStyle(it).fontSize) * Math.hypot(a, b);
    }))"""


@pytest.fixture(scope="module")
def shared_page(wide, browser):
    with opened(browser, wide.outdir / "y" / "report.html") as page:
        yield page


@pytest.fixture
def page(shared_page):
    shared_page.emulate_media(media="screen")
    shared_page.set_viewport_size({"width": 1280, "height": 900})
    return shared_page


def follow(page, snp, link=None):
    """From the table of signals."""
    table = page.locator("#section-1 .table").first
    table.get_by_placeholder("Filter").fill(snp)
    table.get_by_role("link", name=link or snp).first.click()
    page.locator(f"{LOCUS} h3", has_text=snp).first.wait_for()
    table.get_by_placeholder("Filter").fill("")


def test_the_page_opens_with_each_signal_as_its_tables_have_it(wide, page):
    shown = table_with(page, "credible set").set_index("lead")
    signals = wide.table("y/signals.tsv").set_index("snp").loc[shown.index]
    models = wide.table("y/genetic_models.tsv").groupby(["snp", "model"])["beta"].last()
    alone = pd.Series([models[it] for it in signals["mode"].items()], signals.index)
    assert len(shown) == len(wide.table("y/signals.tsv")) > 50
    assert signals["conditional_effect"].count() >= 2
    assert numbers(shown["p"]) == to_three_figures(10 ** -signals["neg_log10_p"])
    assert numbers(shown["difference (95% interval)"]) == to_three_figures(
        signals["conditional_effect"].fillna(alone)
    )
    assert [it.split()[0] for it in shown["mode"]] == signals["mode"].tolist()
    assert shown.at[X_LINKED, "position"] == "X:50,125,000"
    assert shown.at[AMONG_GENES, "nearest gene"].startswith(signals.at[AMONG_GENES, "gene"])
    page.evaluate("scrollTo(0, 0)")
    assert page.locator("#section-1 tbody tr").first.bounding_box()["y"] < 450


def test_each_interaction_has_one_row_that_leads_to_its_details(wide, page):
    shown = table_with(page, "corrected for").set_index("interaction")
    pair, with_age = "v{} with v{}".format(*planted.PAIR), f"v{planted.WITH_AGE} with age"
    assert shown.index.tolist() == [pair, with_age]
    (found,) = wide.table("y/epistasis.tsv").query("finding")["corrected_p"]
    (slope,) = wide.table("y/interactions.tsv").query("finding").itertuples()
    assert numbers(shown["corrected p"]) == to_three_figures([found, slope.corrected_p])
    effect = shown.at[with_age, "change in effect (95% interval)"].split(": ")[1]
    assert numbers([effect]) == to_three_figures([slope.effect])
    page.get_by_role("link", name=with_age).click()
    assert effect in page.locator("tr:target:visible").inner_text()
    page.get_by_role("link", name=pair).click()
    assert "T/T at v970 together with T/T at v990" in page.locator("article:target").inner_text()


def test_every_hit_has_a_place_even_beyond_fifty_loci(wide, page):
    hits, loci = wide.table("y/selected.tsv"), wide.table("y/loci.tsv")
    assert (loci["signals"] == 0).any() and (loci["signals"] > 0).sum() > 50
    anchors = dict(table_links(page, "genotypes"))
    drawn = page.eval_on_selector_all(
        "[data-kind=locus]",
        "all => Object.fromEntries(all.map(it => [it.parentNode.id, plotData(it).snps.map(snp => "
        "snp[0])]))",
    )
    for hit in hits.itertuples():
        locus = loci.set_index("locus").loc[int(anchors[hit.snp].removeprefix("locus-"))]
        assert locus.chromosome == hit.chromosome and locus.start <= hit.position <= locus.end
        assert hit.snp in drawn.get(anchors[hit.snp], [locus.snp])

    plot = page.locator("#section-3 .canvas").first
    spots = plot.locator("script").evaluate("it => JSON.parse(it.textContent)")
    weakest = loci.query("signals == 0")["snp"].iloc[0]
    box = plot.bounding_box()
    for x, y, *_ in (
        next(it for it in spots if not it[4]),
        next(it for it in spots if it[2].startswith(f"{weakest} ")),
    ):
        plot.click(position={"x": x * box["width"], "y": y * box["height"]})
    assert weakest in page.locator("tr:target:visible").inner_text()


def table_links(page, head):
    table = page.locator("table", has=page.locator("th", has_text=head)).first
    return table.locator("a").evaluate_all("all => all.map(a => [a.textContent, a.hash.slice(1)])")


def test_a_credible_set_is_whole_and_names_a_withheld_hit(wide, page):
    sets = wide.table("y/credible_sets.tsv")
    (own,) = (it for _, it in sets.groupby(["locus", "signal"]) if WITHHELD in it["snp"].tolist())
    follow(page, AMONG_GENES, "1 failed QC")
    table = page.locator("h3:target ~ .table").first
    assert table.locator("tbody td:first-child").all_inner_texts() == own["snp"].tolist()
    assert "call rate" in table.locator("tr.marked").inner_text()
    assert table.get_by_role("link", name="credible_sets.tsv").count() == 1


def test_dense_genes_are_all_drawn_and_no_names_collide(wide, page):
    follow(page, AMONG_GENES)
    locus = wide.table("y/loci.tsv").query("chromosome == '21'").iloc[0]
    genes = pd.read_table(planted.GENES, skiprows=1, header=None)
    genes = genes[(genes[2] >= locus["start"]) & (genes[1] < locus["end"])][3]
    names = page.locator(f"{LOCUS} text[font-style=italic]")
    assert len(genes) > 25
    assert {it.strip("←→ ") for it in names.all_text_contents()} == set(genes)
    left, right, top, bottom = np.array(names.evaluate_all(BOXES)).T
    apart = (left[:, None] >= right) | (top[:, None] >= bottom)
    assert (apart | apart.T | np.eye(len(left), dtype=bool)).all()


def test_the_address_keeps_the_chosen_locus(wide, page):
    title = page.locator("#section-4 option", has_text=X_LINKED).inner_text()
    page.get_by_label("Locus", exact=True).select_option(label=title)
    page.reload()
    assert page.locator(f"{LOCUS} h3").first.inner_text() == title
    assert "Chromosome X (Mb)" in page.locator(f"{LOCUS} svg").first.text_content()


@pytest.mark.parametrize("section", [LOCUS, "#section-6 article:visible"])
def test_a_findings_edges_open_its_own_card(page, section):
    page.locator("#section-1").get_by_role("link", name=", ".join(PARTIAL)).first.click()
    title = "{} (rows) and {} (columns)".format(*PARTIAL)
    page.locator("#pair h3", has_text=title).wait_for()
    figure = page.locator(section)
    paths = figure.locator("g:has(.edge)", has_text=" and ".join(PARTIAL)).locator(".edge")
    for at in range(8):
        figure.get_by_role("button", name="v955 and v957").press("Enter")
        page.mouse.click(*paths.evaluate_all(ALONG, [0.25, 0.75])[at])
        assert figure.locator(".card h3").inner_text() == title


def test_a_saved_figure_has_no_controls(page):
    follow(page, AMONG_GENES)
    figure = page.locator(f"{LOCUS} .plot").first
    figure.evaluate("it => { GRAPH.snps = 4; drawPlot(it); GRAPH.snps = 10; }")
    assert figure.locator(".control").count()
    with page.expect_download() as download:
        figure.get_by_role("link", name="SVG").click()
    text = " ".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert AMONG_GENES in text and not re.search("[◀▶]", text)


def test_a_sample_is_found_coloured_and_named(wide, page):
    sheet = pd.read_table(wide.outdir.parent / "data" / "s.tsv").set_index("IID")
    samples = wide.table("sample_qc.tsv").set_index("id")
    figure, outermost = page.locator("[data-kind=samples]"), samples["PC3"].idxmax()
    figure.get_by_label("Colour by").select_option("site")
    figure.get_by_label("Across").select_option("PC3")
    assert {"north", "south"} <= set(figure.locator("text").all_text_contents())
    figure.get_by_label("Sample ID").fill(outermost.upper())
    ring = figure.locator(".found").first
    assert float(ring.get_attribute("cx")) == pytest.approx(490 - 18 - 8, abs=0.2)
    ring.hover(force=True)
    name, fifth, site, *_ = figure.locator(".tip").inner_text().split("\n")
    assert (name, site) == (outermost, f"site: {sheet.at[outermost, 'site']}")
    ends = [float(it) for it in re.findall(r"[\d.]+", fifth)]
    low, high = [-np.inf] * ("up to" in fifth) + ends + [np.inf] * ("over" in fifth)
    assert low < sheet.at[outermost, "y"] <= high
    figure.get_by_label("Sample ID").fill("nobody")
    assert "No sample" in figure.locator(".tools").inner_text() and not ring.count()


def test_the_methods_tell_what_ran_and_cite_only_what_they_list(wide, page):
    paragraphs = page.locator("section").last.locator("> p:not(:has(a))").all_inner_texts()
    text, tests = " ".join(paragraphs), wide.table("y/interactions.tsv")["kind"].value_counts()
    for words in (
        "call rate below 0.8: 1",
        "On X, males counted as homozygotes",
        "at most 500 kb apart",
        "Each of the strongest 52 was searched",
        f"“age”, under the codominant model, with Holm's correction for {tests['exposure']} tests",
        f"Holm's correction for {tests['snp']} pairs",
        "Epistasis was sought among all 549,676 pairs",
        planted.GENES.name,
    ):
        assert words in text
    assert not re.search(r"Of 1 |\w\.(tsv|max_|resamples)", text)
    references = page.locator("section").last.locator("li").all_inner_texts()
    cited = {key for key in REFERENCES if key in text}
    assert len(references) == len(cited) == len(set(re.findall(r"[\w.]+ (?:19|20)\d\d\b", text)))


def test_the_printed_page_can_be_read_and_says_what_it_lacks(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(CLIPPED) == []
    assert page.evaluate(SMALLEST_POINTS) > 5.8
    printed = page.locator(LOCUS).count()
    assert f"Printed: {printed} of 50 loci" in page.locator("#section-4").inner_text()
    assert not page.locator(".control:visible").count()


def test_the_traits_are_compared_and_each_level_has_its_effect(wide, browser):
    with opened(browser, wide.outdir / "report.html") as page:
        (shared,) = table_with(page, "credible sets in common").to_dict("records")
        loci = table_with(page, "shared with")
        assert shared["extent"].startswith("21:30,")
        assert AMONG_GENES in shared["credible sets in common"]
        counts = {it: len(wide.table(f"{it}/loci.tsv")) for it in ("y", "kind")}
        assert loci["trait"].value_counts().to_dict() == counts
        assert sorted(filter(None, loci["shared with"])) == ["kind", "y"]
        page.get_by_placeholder("Filter").fill(f"v{planted.OF_KIND}")
        page.get_by_role("link", name=f"v{planted.OF_KIND}").click()
        page.locator(f"{LOCUS} h3", has_text=f"v{planted.OF_KIND}").first.wait_for()
        signal = table_with(page, "credible set").set_index("lead").loc[AMONG_GENES]
        assert page.evaluate(CLIPPED) == []
        page.go_back()
    models = wide.table("kind/genetic_models.tsv").query("model == 'additive'")
    ratios = models[models["snp"] == AMONG_GENES].set_index("level")["odds_ratio"]
    shown = dict(it.split(": ") for it in signal["odds ratio (95% interval)"].split("; "))
    assert numbers(shown[level] for level in ratios.index) == to_three_figures(ratios)
