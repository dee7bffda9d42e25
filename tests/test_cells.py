from pathlib import Path

import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.io.cells import Column


def column(cells, delimiter="\t"):
    return Column(Path("sheet"), "x", cells, range(2, len(cells) + 2), delimiter)


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.5", "-2", "3e2", "NA", "-9"], "\t", [1.5, -2, 300, np.nan, np.nan]),
        (["1,5", "2,345", "\u22123"], "\t", [1.5, 2.345, -3]),
        (["1,234", "5"], ";", [1.234, 5]),
        (["1.234", "5"], ",", [1.234, 5]),
        (["1.234,5", "2.000"], ";", [1234.5, 2000]),
        (["1,234.5", "2,000"], "\t", [1234.5, 2000]),
        (["1,234,567", "1 234"], "\t", [1234567, 1234]),
    ],
)
def test_numbers(cells, delimiter, expected):
    np.testing.assert_array_equal(column(cells, delimiter).numbers(), expected)


def test_thousands_in_counts():
    assert column(["1,234", "5"]).numbers(whole=True).tolist() == [1234, 5]
    assert column(["1.234", "5"], ";").numbers(whole=True).tolist() == [1234, 5]
    assert column(["12.000", "5.000"]).numbers(whole=True).tolist() == [12, 5]


@pytest.mark.parametrize(
    ("cells", "delimiter", "whole", "cause"),
    [
        (["5", "1,234"], "\t", False, "ambiguous"),
        (["5", "1.234"], ";", False, "ambiguous"),
        (["5", "1.234"], "\t", True, "ambiguous"),
        (["5.000", "1.234"], "\t", True, "whole number"),
        (["1.5", "2,5"], "\t", False, "not a number"),
        (["1", "1e999"], "\t", False, "not a number"),
    ],
)
def test_doubtful_numbers_are_refused_by_line(cells, delimiter, whole, cause):
    with pytest.raises(InputError, match=f"line 3: '{cells[1]}'.*{cause}"):
        column(cells, delimiter).numbers(whole)


def test_spellings_of_one_level_are_merged_but_genotypes_are_not():
    assert column(["case", "case", "Case", "case.", "NA"]).labels() == ["case"] * 4 + [None]
    assert column(["1", "1.0", "1.10", "01"]).labels() == ["1", "1", "1.10", "01"]
    for distinct in (["AA", "Aa", "aa"], ["AaBb", "AABB"], ["None", "-", "+"]):
        assert column(distinct).labels() == distinct
