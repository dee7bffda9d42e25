"""Read a test of the association table as a Wald test, which is what other tools take it for."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import log_ndtr, ndtri_exp

from lmlpipe.io.arrow import text, to_numpy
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
    return next(it for it in EFFECT_KINDS if any(name.startswith(f"{it}_") for name in names))


def numbers(rows: pa.RecordBatch | pa.Table, name: str) -> Floats:
    """A column in double precision, with NaN for what is missing."""
    column = rows[name].cast(pa.float64())
    return to_numpy(column.fill_null(math.nan) if column.null_count else column)


def effects(rows: pa.RecordBatch | pa.Table, effect: str) -> Floats:
    """A beta, or the log of a ratio."""
    kind = effect_kind(rows.schema.names)
    values = numbers(rows, f"{kind}_{effect}")
    with np.errstate(divide="ignore"):
        return values if kind == "beta" else np.log(values)


def is_fisher(rows: pa.RecordBatch | pa.Table, model: str) -> Flags:
    """Fisher's p-value is discrete, and may be of the whole table: it implies no standard error."""
    if f"test_{model}" not in rows.schema.names:
        return np.zeros(rows.num_rows, bool)
    return to_numpy(pc.equal(rows[f"test_{model}"], text("Fisher")))


def wald_test(rows: pa.RecordBatch | pa.Table, model: str) -> Wald:
    """Of a model with one effect. The standard error is the one that the effect and p imply."""
    beta, se = effects(rows, model), numbers(rows, f"se_{model}")
    tails, fisher = numbers(rows, f"neg_log10_p_{model}").copy(), is_fisher(rows, model)
    with np.errstate(divide="ignore", invalid="ignore"):
        tails[fisher] = tail_of_z(beta[fisher] / se[fisher])
        z = z_of_tail(tails)
        se = np.where(z > LEAST_Z, np.abs(beta) / z, se)
    usable = np.isfinite(beta + se + tails) & (se > 0)
    return Wald(*(np.where(usable, it, np.nan) for it in (beta, se, tails)))


def z_of_tail(neg_log10_p: Floats) -> Floats:
    """The absolute normal deviates of two-sided p-values, however small."""
    return np.asarray(-ndtri_exp(-neg_log10_p * LOG_10 - LOG_2))


def tail_of_z(z: Floats) -> Floats:
    return np.asarray(np.maximum(-(log_ndtr(-np.abs(z)) + LOG_2) / LOG_10, 0))
