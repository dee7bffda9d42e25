import numpy as np
import pytest

from lmlpipe.report.spots import MOST_SPOTS
from lmlpipe.report.study.scan_figures import ScanPoints, manhattan
from lmlpipe.report.study.traits import TraitSummary, write_traits_page
from lmlpipe.report.style import save_figure
from tests.report.reading import opened, table_with


def points(tails, chromosomes=4):
    each = len(tails) // chromosomes
    codes, positions = np.divmod(np.arange(len(tails)), each)
    return ScanPoints(list("1234"), codes, 1000 * positions + 1, tails, tails > 8, "rs{}".format)


def test_each_peak_gets_one_label_and_every_high_snp_a_spot():
    tails = np.random.default_rng(1).exponential(1 / np.log(10), 200_000)
    tails[[0, 70_000, 70_001, 70_002, 199_999]] = 9, 20, 30, 25, 12
    plot = manhattan(points(tails), 7.3, mapped=True)
    assert [text.get_text() for text in plot.axes.texts] == ["rs70001", "rs199999", "rs0"]
    assert plot.rows[0] == 70_001 and len(plot.rows) <= MOST_SPOTS
    assert set(np.flatnonzero(tails > 4.5)) <= set(plot.rows)


@pytest.mark.slow
def test_the_page_of_several_traits_starts_with_the_strongest(browser, tmp_path):
    traits = []
    for name, tail in (("height", 2), ("50% <b>", 400)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "report.html").touch()
        save_figure(manhattan(points(np.full(4, 1.0)), None, True).figure, tmp_path / name / "plot")
        figures = {"samples": 9, "adjustment": "mixed", "lambda": None, "loci": 1, "findings": 0}
        figures |= {"selected": int(tail > 8), "best": {"snp": "rs1", "neg_log10_p": tail}}
        locus = {"chromosome": "1", "start": 5, "end": 9, "position": None, "neg_log10_p": tail}
        locus |= {"snp": "rs1", "anchor": None, "gene": "", "effect": "", "set": []}
        figures |= {"places": [locus], "chromosomes": {"1": [0, 20]}, "heritability": None}
        figures |= {"mapped": True, "genetic_map": False}
        summary = {"headline": name, "notes": ["Shared.", f"Of {tail}."], "figures": figures}
        figures["tests"], summary["points"] = "Mixed.", {"How far to trust it": ["Not far."]}
        traits.append(TraitSummary(name, name, summary, tmp_path / name / "plot.svg"))
    summary = write_traits_page(traits, tmp_path / "report.html", tmp_path)
    assert summary["headline"].startswith("Of two traits, SNPs were selected for one.")
    assert summary["points"]["height"] == ["height", "Mixed."]
    assert summary["notes"] == ["Shared.", "height: Of 2.", "50% <b>: Of 400."]
    with opened(browser, tmp_path / "report.html") as page:
        assert page.get_by_text("Not far.").count() == 2
        rows = table_with(page, "trait")[["trait", "p"]].to_numpy().tolist()
        assert table_with(page, "leads")["extent"].tolist() == ["1:5-9"]
    assert rows == [["50% <b>", "1.00e-400"], ["height", "0.0100"]]
