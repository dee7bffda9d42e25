"""What `samples.js` needs to draw the samples, colour them and name them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import display
from lmlpipe.report.study.sample_figures import component_axes, quality_axes
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.stats.arrays import Integers

MOST_SAMPLES, MOST_COORDINATES = 50_000, 200_000
MOST_COLOURINGS, MOST_LEVELS = 8, 30
# A number is shown only by its fifth, so that the page holds no sample's measurement.
BINS = 5


def explorer_data(
    samples: pd.DataFrame, structure: Mapping[str, Any], trait: Trait, analysed: Integers
) -> dict[str, Any]:
    """`samples` is sample_qc.tsv, and `analysed` each one's row of the `trait`, or -1."""
    components = component_axes(samples, structure["variance_explained"])
    quality, limits = quality_axes(samples), structure["limits"]
    rows = _notable_first(samples, [*components[:2], *quality])
    components = components[: MOST_COORDINATES // max(len(rows), 1)]
    failed = samples["failed"].fillna("").to_numpy()[rows]
    fates = pd.Categorical(
        np.where(
            failed != "", "failed: " + failed, np.where(analysed[rows] < 0, "not analysed", "")
        )
    )

    def axis(values: pd.Series, *names: str) -> dict[str, Any]:
        drawn = [limits[name] for name in names if limits[name] is not None]
        digits = 4 if names else 2
        return {
            "title": values.name,
            "values": values.to_numpy(float)[rows].round(digits),
            "limits": drawn,
        }

    return {
        "total": len(samples),
        "ids": samples["id"].iloc[rows].tolist(),
        "failed": (failed != "").astype(int),
        "fates": {"levels": fates.categories.tolist(), "codes": fates.codes},
        "components": list(map(axis, components)),
        "quality": [
            axis(quality[0], "call_rate") | {"covers": [0.99, 1]},
            axis(quality[1], "inbreeding_low", "inbreeding_high"),
        ],
        "colourings": [
            {
                "name": name,
                "levels": it.categories.tolist(),
                "ordered": it.ordered,
                "codes": it.codes,
            }
            for name, it in _colourings(samples.iloc[rows], trait, analysed[rows])
        ],
    }


def _notable_first(samples: pd.DataFrame, axes: list[pd.Series]) -> Integers:
    """Those that failed, then outliers. Of too many, the less notable half is an even spread."""
    away = sum(((it - it.median()).abs() / (it.std() or 1)).fillna(0) for it in axes)
    order = np.lexsort((-np.asarray(away), samples["failed"].fillna("") == ""))
    if len(order) <= MOST_SAMPLES:
        return order
    half = MOST_SAMPLES // 2
    return np.r_[order[:half], order[np.linspace(half, len(order) - 1, half).astype(int)]]


def _colourings(
    samples: pd.DataFrame, trait: Trait, analysed: Integers
) -> Iterator[tuple[str, pd.Categorical]]:
    own = [] if trait.absent else [trait.phenotype]
    variables = {it.name: it for it in (*own, trait.groups, *trait.covariates) if it}
    for name, variable in list(variables.items())[:MOST_COLOURINGS]:
        levels = _levels(variable, trait.ordered and variable is trait.phenotype)
        yield name, levels.take(analysed, allow_fill=True)
    sex = samples["sex_recorded"].replace("", None)
    if sex.notna().any() and "sex" not in map(str.lower, variables):
        yield "recorded sex", pd.Categorical(sex)


def _levels(variable: Variable, ordered: bool) -> pd.Categorical:
    values = variable.values
    if variable.levels is not None:
        codes = np.nan_to_num(values, nan=-1).astype(int)
        every = pd.Categorical.from_codes(codes, pd.Index(variable.levels), ordered)
        return every.remove_categories(pd.Series(every).value_counts().index[MOST_LEVELS:])
    cuts = np.unique(np.nanquantile(values, np.arange(1, BINS) / BINS, method="lower"))
    shown = list(map(display, cuts))
    names = [f"up to {shown[0]}", *(f"{a} to {b}" for a, b in pairwise(shown)), f"over {shown[-1]}"]
    labels = np.where(
        np.isnan(values), None, np.array(names, object)[np.searchsorted(cuts, values)]
    )  # type: ignore[call-overload]
    return pd.Categorical(labels, list(dict.fromkeys(names)), True).remove_unused_categories()
