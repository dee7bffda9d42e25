"""A fitted log-mean linear model of a count table, in the table's own names."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from lmlpipe.errors import InputError, examples
from lmlpipe.lml import criterion
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import Cell, ExpandedGraph, Vertex, edges_between
from lmlpipe.lml.independence import independences
from lmlpipe.lml.likelihood.bootstrap import bootstrap_p_value
from lmlpipe.lml.likelihood.constraints import Constraints, build_constraints
from lmlpipe.lml.likelihood.fitting import fit_counts
from lmlpipe.lml.likelihood.uncertainty import unit_variances
from lmlpipe.lml.limits import check_cells
from lmlpipe.lml.names import NamedModel, short_names, vertex_name
from lmlpipe.lml.parameters import gamma_from_mu, mu_from_probabilities
from lmlpipe.lml.two_way import edge_deviances, edge_gammas
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.tables import CountTable, Data, as_table

if TYPE_CHECKING:
    import pandas as pd

NO_VARIANCE = 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphModel(ABC):
    """An expanded graph, and how well it fits a table.

    Attributes:
        table: the counts, without unobserved levels and variables that do not vary.
        min_expected: the smallest fitted count in the table that the deviance depends on.
        not_estimable: the edges and zeros asked for that name a dropped level.
        notes: sentences on what was dropped.
    """

    table: CountTable
    graph: ExpandedGraph
    deviance: float
    df: int
    p_value: float
    bic: float
    min_expected: float
    not_estimable: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def baselines(self) -> dict[str, str]:
        """Each variable's baseline, the level that has no vertex."""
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

    @property
    def independences(self) -> list[str]:
        """What the graph states, in sentences of which none follows from the others."""

        def words(side: frozenset[Vertex]) -> str:
            names = short_names(self.table, side)
            return names[0] if len(names) == 1 else f"({', '.join(names)})"

        return [f"{words(a)} is independent of {words(b)}" for a, b in independences(self.graph)]

    @cached_property
    def constraint_p(self) -> float:
        """The joint test of the graph's constraints, which holds in a sparse table too."""
        return self._constraint_test().p_value(self.graph)

    @cached_property
    def failing_constraints(self) -> list[tuple[str, str, float]]:
        """Worst first: two events that are not independent, and the corrected p-value."""

        def words(event: Sequence[Vertex]) -> str:
            return " & ".join(vertex_name(self.table, vertex) for vertex in event)

        failures = self._constraint_test().failures(self.graph)
        return [(words(it.first), words(it.second), it.p) for it in failures]

    @property
    def sparse(self) -> bool:
        """Whether an expected count is too small for `p_value` to be trusted."""
        return self.min_expected < criterion.SMALL_EXPECTED

    @property
    def verdict(self) -> criterion.Verdict:
        """Whether the graph is saturated, adequate or rejected."""
        return criterion.verdict(self.df, self.constraint_p, self._trusted_p)

    @abstractmethod
    def edges(self) -> pd.DataFrame:
        """A row for every possible edge, with the evidence for it alone."""

    def __repr__(self) -> str:
        baselines = ", ".join(f"{name}={level}" for name, level in self.baselines.items())
        lines = [
            f"Expanded graph of {self.table.n:,.0f} subjects. Baselines: {baselines}.",
            f"Deviance {self.deviance:.4f} on {self.df} df, p = {self.p_value:.3g}, "
            f"BIC {self.bic:.2f}; constraint p = {self.constraint_p:.3g}: {self.verdict}.",
        ]
        return "\n".join([*lines, *(f"  {it}" for it in self.independences), *self.notes])

    @property
    def _trusted_p(self) -> float:
        return np.nan if self.sparse else self.p_value

    @abstractmethod
    def _constraint_test(self) -> ConstraintTest: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(GraphModel):
    """The maximum-likelihood fit of one model. Its arrays have the shape of `table`.

    Attributes:
        zeros: the cells whose gamma was set to zero besides the graph's.
    """

    zeros: tuple[Cell, ...]
    fitted: Floats

    @cached_property
    def mu(self) -> Floats:
        """For each cell, the fitted probability of all its non-baseline levels together."""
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

    def edges(self) -> pd.DataFrame:
        """A row for every possible edge, with the evidence from its own two-way table."""
        import pandas as pd

        table, frames = self.table, []
        for first, second in combinations(range(len(table.shape)), 2):
            counts = table.margin([table.variables[first], table.variables[second]]).dense()
            edges = edges_between(table.shape, first, second)
            gamma, lower, upper = (values.ravel() for values in edge_gammas(counts))
            columns = {
                "a": [vertex_name(table, a) for a, _ in edges],
                "b": [vertex_name(table, b) for _, b in edges],
                "missing": [edge in self.graph.missing for edge in edges],
                "subjects": counts[1:, 1:].ravel(),
                "gamma": gamma,
                "lower": lower,
                "upper": upper,
                "p_value": criterion.p_value(edge_deviances(counts).ravel(), 1),
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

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

    @property
    def _trusted_p(self) -> float:
        # Further zeros are no independences, so nothing else would test them.
        return self.p_value if self.zeros else super()._trusted_p

    def _constraint_test(self) -> ConstraintTest:
        return ConstraintTest.exact(self.table.dense())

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
    table: Data,
    missing: Iterable[Sequence[str]] = (),
    zeros: Iterable[Sequence[str]] = (),
    *,
    baselines: Mapping[str, str] | None = None,
) -> Fit:
    """Fit a graph of your own.

    A name is one vertex, such as "Type=Atrium", or all those of a variable, such as "Type".

    Args:
        table: a `CountTable` or a data frame.
        missing: the pairs of names that have no edge.
        zeros: further interactions to set to zero, each as two or more names.
        baselines: a level for some variables; by default, the first.
    """
    counts = as_table(table).with_baselines(baselines or {})
    observed, notes = observed_part(counts)
    check_cells(observed.shape)
    named = NamedModel(counts, observed, missing, zeros)
    fit = fit_observed(observed, named.graph, named.zeros)
    return replace(fit, not_estimable=tuple(named.not_estimable), notes=tuple(notes))


def fit_observed(table: CountTable, graph: ExpandedGraph, zeros: Sequence[Cell] = ()) -> Fit:
    """Fit a table in which every level is observed."""
    found = fit_counts(table.dense(), graph, zeros)
    if not found.converged:
        raise InputError(
            "No maximum of this model's likelihood could be confirmed, so there is no result. "
            "Merge rare levels, use fewer variables, or set fewer gammas to zero."
        )
    return Fit(
        table=table,
        graph=graph,
        deviance=found.deviance,
        df=found.df,
        p_value=found.p_value,
        bic=found.bic,
        min_expected=found.min_expected,
        zeros=tuple(zeros),
        fitted=found.fitted,
    )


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
