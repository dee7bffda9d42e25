"""Read a test of the association table as a Wald test, which is what other tools take it for."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import log_ndtr, ndtri_exp

from lmlpipe.io.arrow import to_numpy
from lmlpipe.stats.arrays import Flags, Floats

EFFECT_KINDS = ("beta", "odds_ratio", "hazard_ratio")
LOG_10, LOG_2 = math.log(10), math.log(2)
# Nearer to no effect, the ratio of an effect to its z is mostly rounding error.
LEAST_Z = 0.01


class Wald(NamedTuple):
    """(k,) effects on the scale of the test, and the p-values of `beta / se`. NaN is no test."""

    beta: Floats
    se: Floats
    neg_log10_p: Floats


def effect_kind(names: list[str]) -> str:
    """Which of `EFFECT_KINDS` a table with these columns holds."""
    return next(it for it in EFFECT_KINDS if any(f"{it}_additive" in name for name in names))


def numbers(rows: pa.RecordBatch | pa.Table, name: str) -> Floats:
    """A column in double precision, with NaN for what is missing."""
    column = rows[name].cast(pa.float64())
    return to_numpy(column.fill_null(math.nan) if column.null_count else column)


def estimate_columns(names: list[str], effect: str) -> tuple[str, str]:
    """The columns of an effect and of its standard error, on the scale that was tested."""
    scale = "ranked_" * (f"ranked_beta_{effect}" in names)
    return f"{scale}{effect_kind(names)}_{effect}", f"{scale}se_{effect}"


def has_stand_in(rows: pa.RecordBatch | pa.Table, effect: str) -> Flags:
    """As where a cell is empty. The row's own effect and p-value then cannot be pooled."""
    name = f"stand_in_{effect}"
    return (
        ~np.isnan(numbers(rows, name)) if name in rows.schema.names else np.zeros(len(rows), bool)
    )


def estimates(rows: pa.RecordBatch | pa.Table, effect: str) -> tuple[Floats, Floats]:
    """A beta or the log of a ratio, and its standard error."""
    beta, se = (numbers(rows, it) for it in estimate_columns(rows.schema.names, effect))
    with np.errstate(divide="ignore"):
        beta = beta if effect_kind(rows.schema.names) == "beta" else np.log(beta)
    if (replaced := has_stand_in(rows, effect)).any():
        beta = np.where(replaced, numbers(rows, f"stand_in_{effect}"), beta)
        se = np.where(replaced, numbers(rows, f"stand_in_se_{effect}"), se)
    return beta, se


def tested_by(rows: pa.RecordBatch | pa.Table, model: str, method: str) -> Flags:
    """Whatever words qualify the method's name."""
    return to_numpy(pc.ends_with(rows[f"test_{model}"].cast(pa.string()), method))


def wald_test(rows: pa.RecordBatch | pa.Table, model: str) -> Wald:
    """Of a model with one effect. The standard error is the one that the effect and p imply.

    An F test is a Wald test already, and so is a stand-in.
    """
    beta, se = estimates(rows, model)
    tails, replaced = numbers(rows, f"neg_log10_p_{model}").copy(), has_stand_in(rows, model)
    with np.errstate(divide="ignore", invalid="ignore"):
        tails[replaced] = tail_of_z(beta[replaced] / se[replaced])
        z = z_of_tail(tails)
        se = np.where((z > LEAST_Z) & ~tested_by(rows, model, "F"), np.abs(beta) / z, se)
    usable = np.isfinite(beta + se + tails) & (se > 0)
    return Wald(*(np.where(usable, it, np.nan) for it in (beta, se, tails)))


def z_of_tail(neg_log10_p: Floats) -> Floats:
    """The absolute normal deviates of two-sided p-values, however small."""
    return np.asarray(-ndtri_exp(-neg_log10_p * LOG_10 - LOG_2))


def tail_of_z(z: Floats) -> Floats:
    return np.asarray(np.maximum(-(log_ndtr(-np.abs(z)) + LOG_2) / LOG_10, 0))
