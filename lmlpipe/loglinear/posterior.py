"""Posterior probabilities of graphs, however they were found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmlpipe.errors import InputError, examples
from lmlpipe.loglinear import graphs
from lmlpipe.stats.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Graphs (see `graphs`), most probable first, and their probabilities."""

    variables: tuple[str, ...]
    graphs: list[int]
    probabilities: Floats

    @classmethod
    def from_weights(
        cls, variables: tuple[str, ...], found: list[int], weights: Floats
    ) -> "Posterior":
        """Normalise and sort. Graphs of equal weight keep their order."""
        order = np.argsort(-weights, kind="stable")
        return cls(variables, [found[index] for index in order], weights[order] / weights.sum())

    @cached_property
    def edge_probabilities(self) -> Floats:
        """(pairs,) in the order of `graphs.pairs`."""
        indicators = graphs.edge_indicators(self.graphs, len(self.variables))
        return np.minimum([self.probabilities[edge > 0].sum() for edge in indicators.T], 1.0)

    def edge(self, a: str, b: str) -> float:
        """The probability that two variables are joined."""
        if a == b or not {a, b} <= {*self.variables}:
            raise InputError(
                f"An edge joins two of {examples(self.variables, 16)}, not {a!r} and {b!r}."
            )
        bit = graphs.from_cliques([map(self.variables.index, (a, b))], len(self.variables))
        return float(self.edge_probabilities[bit.bit_length() - 1])

    def probability(self, model: int | str) -> float:
        """The probability of one graph, or of a model such as "ADE+AC+BC+BE+F"."""
        graph = graphs.parse_model(model, self.variables) if isinstance(model, str) else model
        return float(self.probabilities[self.graphs.index(graph)]) if graph in self.graphs else 0.0

    def __repr__(self) -> str:
        return "\n".join(
            ["probability  model", *(f"{p:11.3f}  {name}" for name, p in self.best(5))]
        )

    def best(self, count: int = 10) -> list[tuple[str, float]]:
        """The names and probabilities of the most probable models."""
        names = [graphs.model_name(graph, self.variables) for graph in self.graphs[:count]]
        return list(zip(names, self.probabilities[:count].tolist(), strict=True))
