"""A DAG with the posterior of its probability tables."""

from itertools import combinations

import numpy as np

from lmlpipe.bayesnet.elimination import Elimination, Factor
from lmlpipe.bayesnet.graph import Dag
from lmlpipe.bayesnet.inference import Evidence, Joint, Model, Parameters, beta_intervals
from lmlpipe.bayesnet.score import DEFAULT_ESS, check_ess, check_family
from lmlpipe.stats.arrays import Floats
from lmlpipe.tables import Data, as_table


class BayesianNetwork(Model):
    """The BDeu prior on a DAG, updated with a table's counts.

    Attributes:
        counts: for each variable, an array with an axis for each parent and then its own.
        posterior: the same plus the prior. Each row holds the parameters of a Dirichlet.
    """

    def __init__(self, table: Data, dag: Dag, ess: float = DEFAULT_ESS) -> None:
        check_ess(ess)
        table = as_table(table)
        self.table = table if table.variables == dag.variables else table.margin(dag.variables)
        self.dag = dag
        self.ess = ess
        self.counts: dict[str, Floats] = {}
        for name in dag.variables:
            family = [*dag.parents(name), name]
            check_family(table, family)
            self.counts[name] = table.margin(family).dense()
        self.posterior = {name: cells + ess / cells.size for name, cells in self.counts.items()}

    def __repr__(self) -> str:
        given = {name: ", ".join(self.dag.parents(name)) for name in self.dag.variables}
        factors = [f"P({name}{' | ' * bool(it)}{it})" for name, it in given.items()]
        return f"Bayesian network, ESS {self.ess:g}: {' '.join(factors)}"

    def probability_table(self, variable: str) -> Floats:
        """The posterior mean of P(variable | parents), shaped as `counts[variable]`."""
        self.table.axis(variable)
        cells = self.posterior[variable]
        means: Floats = cells / cells.sum(axis=-1, keepdims=True)
        return means

    def intervals(self, variable: str, mass: float = 0.95) -> Floats:
        """(2, ...) the lower and upper credible limits of each entry of `probability_table`."""
        self.table.axis(variable)
        return beta_intervals(self.posterior[variable], mass)

    def joint(self, variable: str | None, evidence: Evidence) -> Joint:
        # The tables of all other variables sum to one.
        needed = self.dag.ancestral_set([*evidence, *([] if variable is None else [variable])])
        rows = {name: self._rows(name, evidence) for name in needed}
        scopes = {
            name: tuple(other for other in (*self.dag.parents(name), name) if other not in evidence)
            for name in needed
        }
        sizes = dict(zip(self.table.variables, self.table.shape, strict=True))
        elimination = Elimination(list(scopes.values()), sizes, variable)

        def logs(parameters: Parameters, draws: int) -> Floats:
            factors: list[Factor] = []
            for name in needed:
                values = parameters(rows[name], draws)
                if name in evidence:
                    values = values[..., self.table.level_index(name, evidence[name])]
                factors.append((scopes[name], values))
            return elimination.run(factors, draws)

        return Joint(logs, elimination.cells + sum(cells.size for cells in rows.values()))

    def dirichlet(self, variable: str, evidence: Evidence) -> Floats | None:
        parents_known = all(parent in evidence for parent in self.dag.parents(variable))
        if parents_known and variable not in self.dag.ancestral_set(evidence):
            return self._rows(variable, evidence)
        # Equivalent DAGs share their posterior, and one of them may start with these variables.
        family = [*evidence, variable]
        complete = all(self.dag.adjacent(*pair) for pair in combinations(family, 2))
        if complete and not any(child in family for _, child in self.dag.cpdag.directed):
            cells = self.table.margin(family).dense()
            row = tuple(self.table.level_index(*given) for given in evidence.items())
            return np.asarray(cells[row] + self.ess / cells.size)
        return None

    def _rows(self, variable: str, evidence: Evidence) -> Floats:
        """The part of a variable's posterior in which its parents agree with the evidence."""
        index = tuple(
            self.table.level_index(parent, evidence[parent]) if parent in evidence else slice(None)
            for parent in self.dag.parents(variable)
        )
        return self.posterior[variable][index]
