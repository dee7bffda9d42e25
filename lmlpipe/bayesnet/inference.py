"""Exact probabilities, with credible intervals, from a network or a multiDAG."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from lmlpipe.bayesnet.elimination import log_sum
from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Flags, Floats
from lmlpipe.tables import CountTable

MOST_DRAWS, FEWEST_DRAWS = 20_000, 1_000
CELLS_IN_ALL_DRAWS = 2**25
CELLS_AT_ONCE = 2**21

Evidence = Mapping[str, str]
# From Dirichlet parameters (..., levels) to log probabilities (draws, ..., levels).
Parameters = Callable[[Floats, int], Floats]


@dataclass(frozen=True)
class Joint:
    """How to get log P(variable, evidence), of shape (draws, levels), and the cells of one draw."""

    logs: Callable[[Parameters, int], Floats]
    cells: int


@dataclass(frozen=True, repr=False)
class Answer:
    """P(variable | evidence); each array has an entry for each of the variable's `levels`.

    Attributes:
        probability: exact, at the posterior means of the parameters. It is also the predictive
            probability for one more subject.
        lower, upper: the equal-tailed credible interval, given the graph.
        subjects: how many in the data match the evidence.
        dirichlet: the answer's posterior, if it has a closed form; the interval is then exact.
        draws: otherwise, (draws, levels) exact answers for draws of the parameters.
    """

    variable: str
    evidence: Evidence
    levels: tuple[str, ...]
    probability: Floats
    lower: Floats
    upper: Floats
    subjects: float
    dirichlet: Floats | None
    draws: Floats | None

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={level}" for name, level in self.evidence.items())
        given = f" | {given}" if given else ""
        rows = zip(self.levels, self.probability, self.lower, self.upper, strict=True)
        return "\n".join(
            f"P({self.variable}={level}{given}) = {p:.4f} ({low:.4f} to {high:.4f})"
            for level, p, low, high in rows
        )


class Model(ABC):
    """A distribution over a table's variables, with a posterior on its parameters."""

    table: CountTable

    def probabilities(self, variable: str, evidence: Evidence | None = None) -> Floats:
        """P(variable | evidence) for each level, at the posterior means of the parameters."""
        joint = self.joint(variable, self._checked(variable, evidence))
        means: Floats = _normalised(joint.logs(_posterior_means, 1))[0]
        return means

    def beliefs(self, evidence: Evidence | None = None) -> dict[str, Floats]:
        """Every variable's `probabilities`; one that is given is certain."""
        given = {name: str(level) for name, level in (evidence or {}).items()}
        return {
            name: np.eye(size)[self.table.level_index(name, given[name])]
            if name in given
            else self.probabilities(name, given)
            for name, size in zip(self.table.variables, self.table.shape, strict=True)
        }

    def query(
        self, variable: str, evidence: Evidence | None = None, mass: float = 0.95, seed: int = 1
    ) -> Answer:
        """`probabilities`, with credible intervals that hold this `mass` of the posterior."""
        evidence = self._checked(variable, evidence)
        dirichlet, draws = self.dirichlet(variable, evidence), None
        if dirichlet is None:
            draws = _draw(self.joint(variable, evidence), np.random.default_rng(seed))
            lower, upper = np.quantile(draws, _tails(mass), axis=0)
        else:
            lower, upper = beta_intervals(dirichlet, mass)
        return Answer(
            variable,
            evidence,
            self.table.levels[self.table.axis(variable)],
            self.probabilities(variable, evidence),
            lower,
            upper,
            float(self.table.counts[matching(self.table, evidence)].sum()),
            dirichlet,
            draws,
        )

    @abstractmethod
    def joint(self, variable: str | None, evidence: Evidence) -> Joint:
        """The recipe for P(variable, evidence) or, with no variable, for P(evidence)."""

    @abstractmethod
    def dirichlet(self, variable: str, evidence: Evidence) -> Floats | None:
        """The posterior of P(variable | evidence), if it is a Dirichlet of the counts."""

    def _checked(self, variable: str, evidence: Evidence | None) -> dict[str, str]:
        checked = {name: str(level) for name, level in (evidence or {}).items()}
        self.table.axis(variable)
        if variable in checked:
            raise InputError(f"{variable} is both asked about and given as evidence.")
        for name, level in checked.items():
            self.table.level_index(name, level)
        return checked


def matching(table: CountTable, evidence: Evidence) -> Flags:
    """(m,) whether each of the table's profiles has all these levels."""
    axes = [table.axis(name) for name in evidence]
    codes = [table.level_index(name, level) for name, level in evidence.items()]
    found: Flags = np.all(table.profiles[:, axes] == codes, axis=1)
    return found


def beta_intervals(dirichlet: Floats, mass: float) -> Floats:
    """(2, ..., levels) equal-tailed limits of each share of Dirichlets (..., levels)."""
    others = dirichlet.sum(axis=-1, keepdims=True) - dirichlet
    limits = [betaincinv(dirichlet, others, tail) for tail in _tails(mass)]
    return np.where(others > 0, limits, 1.0)


def _tails(mass: float) -> tuple[float, float]:
    if not 0 < mass < 1:
        raise InputError(f"A credible interval's mass must be between 0 and 1, not {mass:g}.")
    return (1 - mass) / 2, (1 + mass) / 2


def _posterior_means(dirichlet: Floats, _draws: int) -> Floats:
    logs: Floats = np.log(dirichlet / dirichlet.sum(axis=-1, keepdims=True))
    return logs[None]


def _draw(joint: Joint, random: np.random.Generator) -> Floats:
    def parameters(dirichlet: Floats, draws: int) -> Floats:
        # Gamma(a) is Gamma(a + 1) U^(1/a). Drawn directly, it underflows to 0 for an empty cell.
        shape = (draws, *dirichlet.shape)
        logs = np.log(random.standard_gamma(dirichlet + 1, shape))
        logs -= random.standard_exponential(shape) / dirichlet
        normalised: Floats = logs - log_sum(logs, -1)
        return normalised

    total = min(max(CELLS_IN_ALL_DRAWS // joint.cells, FEWEST_DRAWS), MOST_DRAWS)
    step = max(CELLS_AT_ONCE // joint.cells, 1)
    batches = [joint.logs(parameters, min(step, total - done)) for done in range(0, total, step)]
    return _normalised(np.concatenate(batches))


def _normalised(logs: Floats) -> Floats:
    return np.exp(logs - log_sum(logs, 1))
