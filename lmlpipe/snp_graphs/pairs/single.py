"""The expanded graph of one pair of SNPs, from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lmlpipe.errors import InputError
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.samples.variables import Variable
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.design import make_design
from lmlpipe.snp_graphs.pairs.columns import conclude_all, pair_columns
from lmlpipe.snp_graphs.pairs.labelled import AXIS, crosstab_counts, genotype_codes
from lmlpipe.snp_graphs.pairs.verdicts import Verdict, edge_status
from lmlpipe.stats.arrays import Integers

MAX_SAMPLES = 2_000_000
MAX_COLUMNS = 500
Covariates: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike


@dataclass(frozen=True, repr=False, eq=False)
class PairGraph:
    """What `pair_graph` returns. Most attributes are the columns of pairs.tsv of those names.

    Attributes:
        counts: the 3x3 table, with the rows (first SNP) and columns WM, WW, MM.
        edges: for DD, DR, RD and RR, the status and gamma with its interval, pooled and adjusted.
        genotypes: for each SNP, the input's label of its vertices D and R.
        given: the names of the covariates.
    """

    n: int
    missing_edges: str
    not_estimable: str
    deviance: float
    df: int
    p_value: float
    bic: float
    r2: float
    pooled_p: float
    ld_model_p: float
    adjusted_missing_edges: str
    adjusted_p: float
    nonadditive_p: float
    finding: bool
    verdict: Verdict
    counts: pd.DataFrame
    edges: pd.DataFrame
    genotypes: tuple[dict[str, str], dict[str, str]]
    given: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [f"Two SNPs in {self.n:,} samples: {self.verdict}."]
        if self.verdict == Verdict.NO_MODEL:
            return lines[0]
        first, second = (" and ".join(map(" is ".join, it.items())) for it in self.genotypes)
        lines += [
            f"At the first SNP {first}; at the second {second}.",
            f"Missing edges: {self.missing_edges} (deviance {self.deviance:.4f} on {self.df} df, "
            f"p = {self.p_value:.3g}, BIC {self.bic:.2f}). Independence: p = {self.pooled_p:.3g}.",
        ]
        edges = self.edges
        if self.given or self.adjusted_missing_edges != self.missing_edges:
            lines.append(
                f"Given {', '.join(self.given) or 'nothing, by score tests'}, missing edges: "
                f"{self.adjusted_missing_edges}. Independence: p = {self.adjusted_p:.3g}."
            )
        else:
            edges = edges.loc[:, ~edges.columns.str.startswith("adjusted")]
        if not np.isnan(self.nonadditive_p):
            lines.append(f"Departure from ordinary LD: p = {self.nonadditive_p:.3g}.")
        return "\n".join([*lines, edges.to_string(float_format="{:.3f}".format, na_rep="")])


def pair_graph(
    a: ArrayLike | pd.DataFrame, b: ArrayLike | None = None, covariates: Covariates | None = None
) -> PairGraph:
    """Search the 16 models of two SNPs, pooled and given the covariates.

    Args:
        a, b: each sample's genotype, as 0, 1 or 2 copies of either allele (-1 or NaN for no call)
            or as text such as "AG". Or `a` alone, as `pd.crosstab(a, b)`.
        covariates: a column or columns with a row for each sample; text is categorical. A sample
            that lacks one is left out. The samples are taken to be unrelated.

    >>> pair_graph([0, 0, 1, 2] * 50, [0, 1, 1, 2] * 50).missing_edges
    'none'
    """
    if b is None:
        if covariates is not None:
            raise InputError("Covariates need the two SNPs' genotypes, not their table.")
        codes, labels = _from_table(a)
    else:
        codes, labels = _from_vectors(a, b)
    variables = [] if covariates is None else _variables(covariates, a, codes.shape[1])
    kept = np.all([np.full(codes.shape[1], True), *(~np.isnan(it.values) for it in variables)], 0)
    if not kept.any():
        raise InputError("No sample has genotypes and every covariate.")
    codes, variables = codes[:, kept], [it.among(np.flatnonzero(kept)) for it in variables]
    design = make_design(codes.shape[1], variables)
    both = codes[:, (codes >= 0).all(axis=0)]
    table = np.bincount(3 * both[0] + both[1], minlength=9).reshape(1, 1, 3, 3).astype(np.float64)
    columns = pair_columns(
        lambda rows: codes[rows].astype(np.int8),
        np.array([0]),
        np.array([1]),
        table,
        Adjustment(design),
        searched=1,
    )
    row = {name: np.asarray(column).tolist()[0] for name, column in conclude_all(columns).items()}
    counts = np.reshape([row[name] for name in COUNT_COLUMNS], (3, 3))
    row |= {
        "verdict": Verdict(row["verdict"]),
        "counts": pd.DataFrame(counts, index=AXIS, columns=AXIS),
        "edges": _edges(row),
        "genotypes": tuple(labels),
        "given": design.given,
    }
    return PairGraph(**{name: row[name] for name in PairGraph.__annotations__})


def _from_table(table: Any) -> tuple[Integers, list[dict[str, str]]]:
    if not isinstance(table, pd.DataFrame):
        raise InputError(
            "pair_graph takes two vectors of genotypes, or their pd.crosstab. For a plain array of "
            "counts in the order WM, WW, MM, use search_pairs."
        )
    counts, *codes = crosstab_counts(table)
    if not 0 < counts.sum() <= MAX_SAMPLES or (counts % 1).any():
        raise InputError(f"The table must count 1 to {MAX_SAMPLES:,} samples, in whole numbers.")
    cells = np.repeat(np.arange(9), counts.ravel().astype(np.int64))
    return np.array(np.divmod(cells, 3)), list(map(_vertex_labels, table.axes, codes))


def _from_vectors(a: Any, b: Any) -> tuple[Integers, list[dict[str, str]]]:
    vectors = [np.asarray(it, dtype=object) for it in (a, _aligned(b, a, "The second SNP"))]
    if vectors[0].ndim != 1 or vectors[0].shape != vectors[1].shape:
        shapes = " and ".join(str(it.shape) for it in vectors)
        raise InputError(f"The two SNPs must be vectors of one length, not of the shapes {shapes}.")
    if not 0 < len(vectors[0]) <= MAX_SAMPLES:
        raise InputError(f"The two SNPs must have 1 to {MAX_SAMPLES:,} samples.")
    codes, labels = [], []
    for vector, which in zip(vectors, ("first", "second"), strict=True):
        seen, places, counts = np.unique(vector.astype(str), False, True, True)
        own = genotype_codes(seen.tolist(), counts.astype(np.float64), f"The {which} SNP's values")
        codes.append(own[places])
        labels.append(_vertex_labels(seen, own))
    return np.array(codes), labels


def _vertex_labels(labels: Any, codes: Integers) -> dict[str, str]:
    named = {
        code: str(label).removesuffix(".0") for label, code in zip(labels, codes, strict=False)
    }
    return {vertex: named.get(code, "not observed") for code, vertex in ((1, "D"), (2, "R"))}


def _aligned(values: Any, first: Any, what: str) -> Any:
    """Labelled samples are matched by their labels."""
    labelled = isinstance(first, pd.Series) and isinstance(values, pd.Series | pd.DataFrame)
    if not labelled or values.index.equals(first.index):
        return values
    if not (values.index.is_unique and first.index.isin(values.index).all()):
        raise InputError(f"{what} must have each label of the first SNP's index, once.")
    return values.loc[first.index]


def _variables(covariates: Any, first: Any, samples: int) -> list[Variable]:
    try:
        frame = pd.DataFrame(covariates).infer_objects()
    except (TypeError, ValueError) as error:
        raise InputError("The covariates must be a column, or columns of one length.") from error
    if isinstance(covariates, pd.Series | pd.DataFrame | Mapping) and not (
        isinstance(covariates, Mapping) and isinstance(frame.index, pd.RangeIndex)
    ):
        frame = _aligned(frame, first, "The covariates")
    if len(frame) != samples:
        raise InputError(f"The covariates have {len(frame):,} rows, for {samples:,} samples.")
    variables: list[Variable] = []
    for label, column in frame.items():
        name = label if isinstance(label, str) else f"covariate {len(variables) + 1}"
        if pd.api.types.is_numeric_dtype(column):
            variables.append(Variable(name, column.to_numpy(np.float64, na_value=np.nan)))
        else:
            codes, levels = pd.factorize(column)
            variables.append(
                Variable(name, np.where(codes < 0, np.nan, codes), [*map(str, levels)])
            )
        if np.isinf(variables[-1].values).any():
            raise InputError(f"{name!r} has an infinite value.")
    width = sum(len(it.levels) - 1 if it.levels else 1 for it in variables)
    if width > min(MAX_COLUMNS, samples // 2):
        raise InputError(
            f"The covariates make {width:,} columns, too many for {samples:,} samples or over the "
            f"limit of {MAX_COLUMNS}. Is one of them an ID, or numbers held as text?"
        )
    return variables


def _edges(row: dict[str, Any]) -> pd.DataFrame:
    columns = {}
    for prefix in ("", "adjusted_"):
        model, not_estimable = row[f"{prefix}model"], row[f"{prefix}not_estimable_bits"]
        columns[f"{prefix}status"] = [edge_status(model, not_estimable, bit) for bit in range(4)]
        for end in ("", "_low", "_high"):
            columns[f"{prefix}gamma{end}"] = [row[f"{prefix}gamma_{edge}{end}"] for edge in EDGES]
    return pd.DataFrame(columns, index=EDGES)
