from pathlib import Path

import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.io.cells import Column
from lmlpipe.samples.missing_codes import settle_missing

RANDOM = np.random.default_rng(1)
HEIGHTS = [f"{value:.1f}" for value in RANDOM.normal(170, 9, 200)]
CHANGES = [f"{value:.0f}" for value in RANDOM.normal(-4, 5, 200)]
SCORES = [f"{value:.4f}" for value in RANDOM.normal(0, 1, 200)]
AGES = [str(value) for value in RANDOM.integers(20, 71, 200)]


def blanked(cells, codes=None, **options):
    column = Column(Path("sheet"), "x", cells, range(len(cells)), **options)
    settled, _ = settle_missing(column, codes)
    return set(cells) - set(settled.seen)


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        (HEIGHTS, ["-9999", "999", "-9", "NA"]),
        (HEIGHTS, ["999.9"]),
        ([cell.replace(".", ",") for cell in HEIGHTS], ["-99,0", "-9,0"]),
        (SCORES, ["-9", "99"]),
        (CHANGES, ["-999", "."]),
        (["1", "2"] * 9, ["99", "-9"]),
        (["case", "control"], ["-9", "NA"]),
    ],
)
def test_codes_far_from_the_rest_are_missing(cells, codes):
    assert blanked(cells + codes * 3) == set(codes)


@pytest.mark.parametrize("cells", [CHANGES, [*AGES, "99"], [*AGES, "77", "88"], ["-1", "0", "1"]])
def test_values_among_their_neighbours_are_kept(cells):
    assert blanked(cells) == set()


@pytest.mark.parametrize(
    "cells",
    [
        CHANGES + ["-9"] * 40,
        AGES + ["99"] * 5,
        HEIGHTS + ["-1"] * 3,
        [*HEIGHTS, "0"],
        ["0", "1", "9"],
    ],
)
def test_a_doubtful_number_stops_the_run(cells):
    with pytest.raises(InputError, match=rf"{cells[-1]} in 'x'.*phenotype\.missing"):
        blanked(cells)


def test_named_codes_replace_the_usual_ones():
    assert blanked(["0", "0.0", "1", "-9", "NA"], [0]) == {"0", "0.0", "NA"}
    assert blanked(["1", "-9", "NA"], []) == {"NA"}
    assert blanked(["EU", "NA", "refused"], ["Refused"]) == {"refused"}
    assert blanked(["EU", "NA", "-9999"], [-9999]) == {"NA", "-9999"}


def test_minus_9_is_always_missing_in_a_plink_file():
    assert blanked(CHANGES, plink_coding=True) == {"-9"}


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_traits_lose_no_value(seed):
    random = np.random.default_rng(seed)
    for values in (random.normal(0, 30, 300), random.poisson(5, 300), random.normal(100, 15, 300)):
        assert blanked([f"{value:.0f}" for value in values]) == set()
