"""The page's tables, on made-up rows."""

import math

import numpy as np
import pandas as pd
import pytest

from lmlpipe.report import cells
from lmlpipe.report.page import Section, Table, write_page
from lmlpipe.report.study.effects import SCORES, contrast, odds_ratio_cell
from lmlpipe.report.study.results import Results
from tests.report.reading import column, opened


def page_of(folder, frame):
    write_page(folder / "page.html", "Title", [Section("Rows", [Table(frame)])])
    return folder / "page.html"


@pytest.mark.slow
def test_columns_sort_by_value_with_the_missing_last(browser, tmp_path):
    frame = pd.DataFrame(
        {
            "x": [10, None, -3.5, 2e-9, -math.inf],
            "p": cells.p_cells([2, math.nan, 1000.5, 0, 400]),
            "effect": cells.effect_cells(
                [10, math.nan, 9, -1, 2], [8, math.nan, 1, -2, 1], [11] * 5
            ),
            "place": cells.MapUnits().place_cells(
                ["X", "10", "2", "2", "1"], [1, 5, 1000, 999, 10**8]
            ),
        }
    )
    rising = {
        "x": ["-inf", "-3.50", "2.00e-09", "10"],
        "p": ["3.16e-1001", "1.00e-400", "0.0100", "1"],
        "effect": ["-1 (-2 to 11)", "2 (1 to 11)", "9 (1 to 11)", "10 (8 to 11)"],
        "place": ["1:100,000,000", "2:999", "2:1,000", "10:5", "X:1"],
    }
    with opened(browser, page_of(tmp_path, frame)) as page:
        for index, (name, texts) in enumerate(rising.items(), 1):
            for order in (texts, texts[::-1]):
                page.get_by_role("button", name=name, exact=True).press("Enter")
                assert column(page, index) == [*order, ""][:5]


@pytest.mark.slow
def test_a_filter_holds_after_back_and_in_print(browser, tmp_path):
    names = [f"{'odd' if at % 2 else 'even'}{at}" for at in range(40)]
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    with opened(browser, page_of(tmp_path, pd.DataFrame({"name": names}))) as page:
        page.get_by_placeholder("Filter").press_sequentially("odd")
        page.goto((tmp_path / "other.html").as_uri())
        page.go_back()
        page.get_by_text("Rows 1 to 15 of 20").wait_for(timeout=5000)
        assert column(page, 1) == names[1::2][:15]
        page.emulate_media(media="print")
        assert column(page, 1) == names[1::2]
        # With a box of its own, a button is blank in the heading of every page but the first.
        assert page.locator("th button").evaluate("it => it.getClientRects().length") == 0


@pytest.mark.slow
def test_a_position_is_found_however_it_is_typed(browser, tmp_path):
    places = cells.MapUnits().place_cells(["17"] * 6, [37_131_683, *range(5)])
    with opened(browser, page_of(tmp_path, pd.DataFrame({"position": places}))) as page:
        for typed in "37131683", "37,131,683", "chr17:37131683", "17:37,13":
            page.get_by_placeholder("Filter").fill(typed)
            assert column(page, 1) == ["17:37,131,683"]


@pytest.mark.slow
def test_an_axis_has_three_ticks_within_its_range(browser, tmp_path):
    rng = np.random.default_rng(1)
    lows = rng.normal(size=2000) * 10.0 ** rng.integers(-4, 5, 2000)
    ranges = np.c_[lows, lows + np.abs(lows) * 10 ** rng.uniform(-3, 1, 2000)].tolist()
    with opened(browser, page_of(tmp_path, pd.DataFrame())) as page:
        found = page.evaluate("all => all.map(([low, high]) => ticks(low, high, 4))", ranges)
    for (low, high), marks in zip(ranges, found, strict=True):
        assert 3 <= len(marks) <= 8 and low <= marks[0] < marks[-1] <= high


@pytest.mark.parametrize(
    ("model", "controls", "cases", "text"),
    [
        ("recessive", [5, 5, 0], [5, 5, 3], "∞†"),
        ("dominant", [5, 5, 0], [5, 5, 3], "2 (1 to 4)"),
        ("dominant", [5, 5, 1], [5, 0, 0], "0†"),
        ("overdominant", [5, 0, 1], [5, 2, 0], "∞†"),
        ("additive", [5, 5, 0], [0, 5, 3], "∞†"),
        ("additive", [5, 5, 0], [1, 5, 3], "2 (1 to 4)"),
    ],
)
def test_an_odds_ratio_with_no_finite_value_is_marked(model, controls, cases, text):
    assert odds_ratio_cell((2.0, 1.0, 4.0), SCORES[model], controls, cases).text == text


def test_an_effect_names_its_genotypes():
    assert [contrast(model, "C", "T") for model in SCORES] == [
        "CT+TT against CC",
        "TT against CC+CT",
        "CT against CC+TT",
        "each T in place of C",
    ]


def test_a_genetic_map_is_written_in_centimorgans():
    units = cells.MapUnits(genetic=True)
    assert units.place_text("16", 33_600_000) == "16:33.6 cM"
    assert units.span_text("16", 1, 40_000_000) == "16:0-40 cM"
    assert units.distance_text(1_600_000) == "1.6 cM"


@pytest.mark.parametrize(("info", "shown"), [(1.0, []), (0.834, [[1.0, 0.83]])])
def test_leads_get_their_imputation_quality_only_in_an_imputed_study(tmp_path, info, shown):
    path = tmp_path / "snps.parquet"
    pd.DataFrame({"snp": ["a", "b", "c"], "info": [info, 1, 1]}).to_parquet(path)
    results = Results({"selected": path, "association": path}, None, None)
    assert [
        it.tolist() for it in results.imputation_column(pd.Series(["c", "a"])).values()
    ] == shown
