"""Search the tables of SNP pairs that a user has counted."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from lmlpipe.lml.three_by_three.search import (
    MODELS,
    NO_MODEL,
    checked_tables,
    model_deviances,
    select_models,
)
from lmlpipe.snp_graphs.pairs.labelled import crosstab_counts
from lmlpipe.stats.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


def search_pairs(counts: ArrayLike) -> pd.DataFrame:
    """Select, for each table, the model of lowest BIC among those with p >= 0.05.

    Args:
        counts: (k, 3, 3), with the axes WM, WW, MM. Or the `pd.crosstab` of two SNPs, or a list
            of those, which are read by their labels: 0, 1 and 2 copies, or text such as "AG".

    Returns:
        k rows with `missing_edges` (such as "DR+RR"; "none" is the saturated model), `deviance`,
        `df`, `p_value`, `bic`, `n`, and `not_estimable`, the edges of genotypes that were not
        observed. Where a SNP shows only one genotype there is no model: `missing_edges` is
        "not estimable", and `reason` says why.
    """
    import pandas as pd

    selection = select_models(_tables(counts))
    names = pd.array([*MODELS, NO_MODEL], dtype="str")
    reasons = pd.array(["", "a SNP has fewer than two observed genotypes"], dtype="str")
    columns = {
        "missing_edges": names.take(selection.label),
        "deviance": selection.deviance,
        "df": selection.df,
        "p_value": selection.p_value,
        "bic": selection.bic,
        "n": selection.n,
        "not_estimable": names.take(selection.not_estimable),
        "reason": reasons.take(selection.label // len(MODELS)),
    }
    return pd.DataFrame(columns, copy=False)


def pair_deviances(counts: ArrayLike) -> Floats:
    """The (k, 16) deviances of all models, for `counts` as in `search_pairs`.

    A model that names an edge that is not estimable gets NaN.
    """
    return model_deviances(_tables(counts))


def _tables(counts: Any) -> Floats:
    if hasattr(counts, "columns"):
        counts = [counts]
    if isinstance(counts, list | tuple):
        counts = [crosstab_counts(it)[0] if hasattr(it, "columns") else it for it in counts]
    return checked_tables(counts)
