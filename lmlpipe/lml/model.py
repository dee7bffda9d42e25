"""A fitted log-mean linear model of a count table, in the table's own names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from lmlpipe.errors import InputError, examples
from lmlpipe.lml.graphs import Cell, ExpandedGraph, Vertex
from lmlpipe.lml.independence import independences
from lmlpipe.lml.likelihood.bootstrap import bootstrap_p_value
from lmlpipe.lml.likelihood.constraints import Constraints, build_constraints
from lmlpipe.lml.likelihood.fitting import fit_counts
from lmlpipe.lml.likelihood.uncertainty import unit_variances
from lmlpipe.lml.limits import check_cells, check_constraints
from lmlpipe.lml.names import named_sets, short_names, vertex_name
from lmlpipe.lml.parameters import gamma_from_mu, mu_from_probabilities
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.tables import CountTable

if TYPE_CHECKING:
    import pandas as pd

NO_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Fit:
    """The maximum-likelihood fit of one model. Its arrays have the shape of `table`.

    Attributes:
        table: the counts, without unobserved levels and variables that do not vary.
        zeros: the cells whose gamma was set to zero besides the graph's.
        min_expected: the smallest fitted count in the table that the deviance depends on.
        not_estimable: the edges and zeros asked for that name a dropped level.
        notes: sentences on what was dropped.
    """

    table: CountTable
    graph: ExpandedGraph
    zeros: tuple[Cell, ...]
    deviance: float
    df: int
    p_value: float
    bic: float
    min_expected: float
    fitted: Floats
    not_estimable: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def baselines(self) -> dict[str, str]:
        table = self.table
        return {name: levels[0] for name, levels in zip(table.variables, table.levels, strict=True)}

    @property
    def missing_edges(self) -> list[tuple[str, str]]:
        """Each as two vertices, such as ("Type=Atrium", "Sat=High")."""
        edges = sorted(self.graph.missing)
        return [(vertex_name(self.table, a), vertex_name(self.table, b)) for a, b in edges]

    @property
    def expanded(self) -> list[str]:
        """The smallest B: the variables that must be expanded to show every missing edge."""
        return [self.table.variables[axis] for axis in self.graph.expanded_axes()]

    @cached_property
    def independences(self) -> list[str]:
        """What the graph states, in sentences of which none follows from the others."""

        def words(side: frozenset[Vertex]) -> str:
            names = short_names(self.table, side)
            return names[0] if len(names) == 1 else f"({', '.join(names)})"

        return [f"{words(a)} is independent of {words(b)}" for a, b in independences(self.graph)]

    @cached_property
    def mu(self) -> Floats:
        return mu_from_probabilities(self.fitted / self.table.n)

    @cached_property
    def constrained(self) -> Flags:
        """Whether the model sets each cell's gamma to zero."""
        mask = np.zeros(self.table.shape, dtype=bool)
        mask.flat[self._constraints.involved[: self.df + 1]] = True
        return mask

    @cached_property
    def gamma(self) -> Floats:
        """NaN where it is undefined, which is where mu is 0."""
        return np.where(self.constrained & (self.mu > 0), 0.0, gamma_from_mu(self.mu))

    @cached_property
    def standard_errors(self) -> Floats:
        """Of gamma. NaN where it is constrained or undefined, or no subject has its levels."""
        variances = self._variances[0]
        known = ~self.constrained & (self._subjects > 0) & (variances > NO_VARIANCE)
        return np.where(known, np.sqrt(variances / self.table.n), np.nan)

    @property
    def boundary_notes(self) -> list[str]:
        """What empty cells mean for the estimates."""
        notes = []
        if vanished := np.count_nonzero(self.fitted == 0):
            notes.append(
                f"The maximum is on the boundary: {vanished:,} of {self.table.cells:,} cells are "
                "fitted as 0. Standard errors take that as known, so intervals may be too narrow."
            )
        if self.fitted[self.table.dense() == 0].any():
            notes.append(
                "Some empty cells have a fitted count. Other counts for them may fit equally well, "
                "and give other values of the gammas that depend on them."
            )
        return notes

    def parameters(self, confidence: float = 0.95) -> pd.DataFrame:
        """A row for each gamma, lowest order first, with its Wald interval."""
        import pandas as pd

        if not 0 < confidence < 1:
            raise InputError(f"The confidence must be between 0 and 1, not {confidence}.")
        margin = ndtri(0.5 + confidence / 2) * self.standard_errors
        status = np.select(
            [self.constrained, self.mu == 0, self._subjects == 0, np.isnan(margin)],
            ["zero", "undefined", "no subjects", "boundary"],
            "estimated",
        )
        columns = {
            "order": (np.indices(self.table.shape, dtype=np.int16) > 0).sum(axis=0),
            "subjects": self._subjects,
            "mu": self.mu,
            "gamma": self.gamma,
            "standard_error": self.standard_errors,
            "lower": self.gamma - margin,
            "upper": self.gamma + margin,
            "status": status,
        }
        terms = [self.term(cell) for cell in np.ndindex(self.table.shape)]
        frame = pd.DataFrame({"term": terms} | {k: v.ravel() for k, v in columns.items()})
        # Within an order, the terms of one set of variables stay together.
        absent = np.indices(self.table.shape, dtype=np.int16).reshape(-1, self.table.cells) == 0
        return frame.iloc[np.lexsort([*absent[::-1], frame["order"]])[1:]].reset_index(drop=True)

    def cells(self) -> pd.DataFrame:
        """Observed and fitted counts and residuals, indexed by the levels of each cell."""
        import pandas as pd

        observed, variances = self.table.dense(), self._variances[1]
        difference = observed - self.fitted
        varies = variances > NO_VARIANCE * self.fitted / self.table.n
        columns = {
            "observed": observed,
            "fitted": self.fitted,
            "pearson_residual": difference
            / np.sqrt(np.where(self.fitted > 0, self.fitted, np.nan)),
            "adjusted_residual": difference
            / np.sqrt(np.where(varies, self.table.n * variances, np.nan)),
        }
        index = pd.MultiIndex.from_product(self.table.levels, names=self.table.variables)
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def bootstrap_p_value(self, resamples: int = 999, seed: int | Sequence[int] = 1) -> float:
        """The model's p-value by the parametric bootstrap, for when expected counts are small."""
        return bootstrap_p_value(self.table.dense(), self.graph, resamples, seed, self.zeros)

    def term(self, cell: Cell) -> str:
        """The name of a cell's gamma, such as "Type=Atrium:Sat=High"."""
        return ":".join(vertex_name(self.table, vertex) for vertex in enumerate(cell) if vertex[1])

    @cached_property
    def _subjects(self) -> Floats:
        return mu_from_probabilities(self.table.dense())

    @cached_property
    def _constraints(self) -> Constraints:
        return build_constraints(self.graph, self.zeros)

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        return unit_variances(self.fitted / self.table.n, self._constraints)


def fit_graph(
    table: CountTable, missing: Iterable[Sequence[str]] = (), zeros: Iterable[Sequence[str]] = ()
) -> Fit:
    """Fit a graph of your own. The first level of each variable is its baseline.

    A name is one vertex, such as "Type=Atrium", or all those of a variable, such as "Type".

    Args:
        table: the counts.
        missing: the pairs of names that have no edge.
        zeros: further interactions to set to zero, each as two or more names.
    """
    observed, notes = observed_part(table)
    check_cells(observed.shape)
    kept = {
        (table.axis(variable), table.level_index(variable, name)): (axis, level)
        for axis, (variable, names) in enumerate(
            zip(observed.variables, observed.levels, strict=True)
        )
        for level, name in enumerate(names)
        if level > 0
    }
    not_estimable = []

    def estimable_sets(names: Sequence[str]) -> Iterable[list[Vertex]]:
        for vertices in named_sets(table, names):
            if kept.keys() >= set(vertices):
                yield [kept[vertex] for vertex in vertices]
            else:
                not_estimable.append(tuple(vertex_name(table, vertex) for vertex in vertices))

    edges = []
    for names in missing:
        if len(names) != 2:
            raise InputError(f"A missing edge has two ends, not {examples(names)}.")
        edges += [(a, b) for a, b in estimable_sets(names)]
    cells = {
        tuple(dict(vertices).get(axis, 0) for axis in range(len(observed.shape)))
        for names in zeros
        for vertices in estimable_sets(names)
    }
    check_constraints(len(cells))
    fit = fit_observed(observed, ExpandedGraph(observed.shape, edges), sorted(cells))
    return replace(fit, not_estimable=tuple(not_estimable), notes=tuple(notes))


def fit_observed(table: CountTable, graph: ExpandedGraph, zeros: Sequence[Cell] = ()) -> Fit:
    """Fit a table in which every level is observed."""
    found = fit_counts(table.dense(), graph, zeros)
    if not found.converged:
        raise InputError(
            "No maximum of this model's likelihood could be confirmed, so there is no result. "
            "Merge rare levels, use fewer variables, or set fewer gammas to zero."
        )
    statistics = found.deviance, found.df, found.p_value, found.bic, found.min_expected
    return Fit(table, graph, tuple(zeros), *statistics, found.fitted)


def observed_part(table: CountTable) -> tuple[CountTable, list[str]]:
    """The table without unobserved levels and variables that do not vary, and notes on those."""
    observed = table.observed()
    sizes = dict(zip(observed.variables, observed.shape, strict=True))
    varying = [name for name, size in sizes.items() if size > 1]
    if len(varying) < 2:
        raise InputError("A graph needs at least two variables that vary.")
    notes = []
    if constant := [name for name in sizes if name not in varying]:
        notes.append(f"Left out, as they do not vary: {examples(constant)}.")
    for name, given, seen in zip(table.variables, table.levels, observed.levels, strict=True):
        if name in varying and (empty := [level for level in given if level not in seen]):
            baseline = f"; its baseline is {seen[0]!r} instead" if given[0] in empty else ""
            notes.append(f"{name} has no subject at {examples(empty)}{baseline}.")
    return observed.margin(varying), notes
