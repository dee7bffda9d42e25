"""Search for, or test, an expanded graph that holds given other columns."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lmlpipe.errors import InputError, examples
from lmlpipe.lml import criterion
from lmlpipe.lml.adjusted.covariates import Covariates
from lmlpipe.lml.adjusted.scores import Scores
from lmlpipe.lml.constraint_test import ConstraintTest
from lmlpipe.lml.graphs import Edge, ExpandedGraph, all_edges
from lmlpipe.lml.limits import search_problem
from lmlpipe.lml.model import GraphModel, observed_part
from lmlpipe.lml.names import NamedModel, vertex_name
from lmlpipe.lml.searches.cache import GraphCache, Link
from lmlpipe.lml.searches.search import Search, run_search
from lmlpipe.tables import CountTable, Data, as_frame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedFit(GraphModel):
    """A graph given covariates.

    `deviance` is the score statistic of its missing edges, and `df` their number. `table` holds
    the graph's variables, summed over the covariates.
    """

    scores: Scores

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the columns that the graph is given."""
        return self.scores.covariates.names

    @property
    def adjustment(self) -> str:
        """How the given columns were used, in words."""
        return self.scores.covariates.description

    @property
    def independences(self) -> list[str]:
        """What the graph states, in sentences that name the given columns."""
        return [f"{it}, given {', '.join(self.given)}" for it in super().independences]

    def edges(self) -> pd.DataFrame:
        """A row for every possible edge: log(observed / expected given the covariates)."""
        return pd.DataFrame(
            {"a": vertex_name(self.table, a), "b": vertex_name(self.table, b)}
            | {"missing": (a, b) in self.graph.missing, **self.scores.edge((a, b))}
            for a, b in all_edges(self.table.shape)
        )

    def _constraint_test(self) -> ConstraintTest:
        return self.scores.constraint_test


def search_adjusted(
    data: Data,
    given: str | Sequence[str],
    method: str = "auto",
    expand: Collection[str] | None = None,
    choose_baselines: Collection[str] = (),
    *,
    baselines: Mapping[str, str] | None = None,
) -> Search[AdjustedFit]:
    """Search for the graph of the other columns of `data`, given the columns named in `given`.

    Those may hold levels, or numbers such as age. The other arguments are those of `search_graph`.
    """
    subjects = _Subjects(data, given, baselines)
    return run_search(subjects.table, method, expand, choose_baselines, subjects.family)


def fit_adjusted(
    data: Data,
    given: str | Sequence[str],
    missing: Iterable[Sequence[str]] = (),
    *,
    baselines: Mapping[str, str] | None = None,
) -> AdjustedFit:
    """Test a graph of your own on the other columns, given these. Names are as in `fit_graph`."""
    subjects = _Subjects(data, given, baselines)
    observed, notes = observed_part(subjects.table)
    if problem := search_problem(observed.shape, 0):
        raise InputError(problem)
    named = NamedModel(subjects.table, observed, missing)
    fit = subjects.family(observed).fit(named.graph)
    return replace(fit, not_estimable=(*named.not_estimable, *fit.not_estimable), notes=(*notes,))


class _Subjects:
    """The complete rows, as the table of the graph's variables and as covariates."""

    def __init__(
        self, data: Data, given: str | Sequence[str], baselines: Mapping[str, str] | None
    ) -> None:
        frame, weights = as_frame(data)
        names = list(dict.fromkeys([given] if isinstance(given, str) else given))
        if unknown := [name for name in names if name not in frame.columns]:
            raise InputError(
                f"There is no column {examples(unknown)} to be given; the table has "
                f"{examples(frame.columns, 12)}."
            )
        if not names or len(frame.columns) - len(names) < 2:
            raise InputError("Give at least one column, and leave at least two for the graph.")
        complete = frame.notna().all(axis=1).to_numpy()
        dropped = data.dropped if isinstance(data, CountTable) else round(weights[~complete].sum())
        used = complete & (weights > 0)
        if not used.any():
            raise InputError("No subject has a value in every column.")
        self.variables = frame[used].drop(columns=names)
        table = CountTable.from_rows(self.variables, weights[used])
        self.table = replace(table, dropped=dropped).with_baselines(baselines or {})
        self.covariates = Covariates(frame.loc[used, names], weights[used])

    def family(self, table: CountTable) -> _Family:
        codes = [
            pd.Index(levels).get_indexer(pd.Index(self.variables[name].astype(object).map(str)))
            for name, levels in zip(table.variables, table.levels, strict=True)
        ]
        return _Family(table, Scores(np.array(codes), table.shape, self.covariates))


class _Family:
    """The graphs of one table, under one set of baselines."""

    def __init__(self, table: CountTable, scores: Scores) -> None:
        if not scores.estimable:
            raise InputError(
                f"No two variables vary together {scores.covariates.description}, so nothing can "
                "be tested. Give other columns."
            )
        self.table, self.scores, self.estimable = table, scores, frozenset(scores.estimable)

    def cache(self, links: Sequence[Link]) -> GraphCache:
        testable = [link for link in links if self.estimable.issuperset(link)]
        return _ScoreCache(self.table, testable, self.scores)

    def fit(self, graph: ExpandedGraph) -> AdjustedFit:
        missing = graph.missing & self.estimable
        statistic, df = self.scores.statistic(missing), len(missing)
        untested: list[Edge] = sorted(set(all_edges(graph.shape)) - self.estimable)
        return AdjustedFit(
            table=self.table,
            graph=ExpandedGraph(graph.shape, missing),
            deviance=statistic,
            df=df,
            p_value=self.scores.p_value(missing, statistic),
            bic=float(criterion.bic(statistic, df, self.table.n)),
            min_expected=min(map(self.scores.variance, missing), default=np.nan),
            not_estimable=tuple(tuple(vertex_name(self.table, v) for v in it) for it in untested),
            scores=self.scores,
        )


class _ScoreCache(GraphCache):
    def __init__(self, table: CountTable, links: Sequence[Link], scores: Scores) -> None:
        super().__init__(table.shape, table.n, links, scores.constraint_test)
        self.scores = scores

    def _df(self, graph: ExpandedGraph) -> int:
        return len(graph.missing)

    def _fit(self, mask: int, limit: float) -> None:
        self.deviances[mask] = self.floors[mask] = self.scores.statistic(self.graph(mask).missing)

    def _is_hopeless(self, mask: int, limit: float) -> bool:
        # A score statistic is quicker to compute than to bound.
        return False
