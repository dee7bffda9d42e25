"""Two Markov chains on graphs. Each yields its graph after every iteration, without end."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any

import numpy as np

from lmlpipe.loglinear.evidence import Evidence, Fit
from lmlpipe.loglinear.moves import Jumps
from lmlpipe.loglinear.settings import MAX_PARAMETERS
from lmlpipe.stats.arrays import Floats

JUMP_SHARE = 0.4
# A proposal holds two d x d matrices.
CACHED_MATRIX_ENTRIES = 2**24


def collapsed(evidence: Evidence, jumps: Jumps, rng: np.random.Generator) -> Iterator[int]:
    """Metropolis-Hastings on the Laplace evidence: every iteration attempts a jump."""
    random = Random(int(rng.integers(2**63)))
    current = evidence.log_evidence(jumps.graph)
    while True:
        graph, log_hastings = jumps.propose(random)
        if graph != jumps.graph:
            proposed = evidence.log_evidence(graph)
            if _accept(proposed - current + log_hastings, random):
                jumps.move_to(graph)
                current = proposed
        yield jumps.graph


def reversible_jump(evidence: Evidence, jumps: Jumps, rng: np.random.Generator) -> Iterator[int]:
    """A chain on graphs and parameters whose target is the exact posterior.

    A jump draws all parameters afresh from the new graph's `StudentProposal`. The other
    iterations are random-walk updates of the parameters, shaped by the same covariance.
    """
    random = Random(int(rng.integers(2**63)))
    largest = min(evidence.table.cells, MAX_PARAMETERS)

    @lru_cache(maxsize=max(CACHED_MATRIX_ENTRIES // (largest**2 + evidence.table.cells), 128))
    def proposal_of(graph: int) -> StudentProposal:
        return StudentProposal.at_mode(evidence, evidence.fit(graph))

    proposal = proposal_of(jumps.graph)
    point = proposal.draw(rng)
    log_joint = proposal.log_joint(point)
    while True:
        if random.random() < JUMP_SHARE:
            graph, log_hastings = jumps.propose(random)
            if graph != jumps.graph and evidence.log_evidence(graph) > -math.inf:
                other = proposal_of(graph)
                other_point = other.draw(rng)
                other_joint = other.log_joint(other_point)
                there = other_joint - other.log_density(other_point)
                here = log_joint - proposal.log_density(point)
                if _accept(there - here + log_hastings, random):
                    jumps.move_to(graph)
                    proposal, point, log_joint = other, other_point, other_joint
        else:
            moved = point + rng.normal(0, 2.38 / math.sqrt(len(point)), len(point))
            moved_joint = proposal.log_joint(moved)
            if _accept(moved_joint - log_joint, random):
                point, log_joint = moved, moved_joint
        yield jumps.graph


@dataclass(frozen=True, eq=False)
class StudentProposal:
    """A multivariate t at a graph's mode, with the inverse Hessian as its scale.

    A point z stands for the parameters mode + root z. Both `log_joint` and `log_density` are
    densities of the parameters, plus d log(2 pi) / 2.
    """

    evidence: Evidence
    fit: Fit
    root: Floats
    freedom: float
    log_peak: float

    @classmethod
    def at_mode(cls, evidence: Evidence, fit: Fit) -> "StudentProposal":
        size = len(fit.mode)
        # With few degrees of freedom, most draws in many dimensions miss the posterior's shell.
        freedom = 10.0 + size
        log_peak = (
            math.lgamma((freedom + size) / 2)
            - math.lgamma(freedom / 2)
            - size / 2 * math.log(freedom / 2)
            + float(np.log(fit.factor.diagonal()).sum())
        )
        return cls(evidence, fit, fit.root_covariance(), freedom, log_peak)

    def draw(self, rng: np.random.Generator, *count: int) -> Floats:
        spreads = np.sqrt(self.freedom / rng.chisquare(self.freedom, (*count, 1)))
        return np.asarray(spreads * rng.standard_normal((*count, len(self.root))))

    def log_joint(self, point: Floats) -> float:
        return self.evidence.log_joints(self.fit, (self.fit.mode + self.root @ point)[None]).item()

    def log_density(self, points: Floats) -> Any:
        """Of one point, or of each row."""
        power = (self.freedom + len(self.root)) / 2
        return self.log_peak - power * np.log1p(np.vecdot(points, points) / self.freedom)

    def log_evidence(self, draws: int, rng: np.random.Generator) -> float:
        """By importance sampling."""
        points = self.draw(rng, draws)
        log_joints = self.evidence.log_joints(self.fit, self.fit.mode + points @ self.root.T)
        return float(np.logaddexp.reduce(log_joints - self.log_density(points))) - math.log(draws)


def _accept(log_ratio: float, random: Random) -> bool:
    return log_ratio >= 0 or random.random() < math.exp(log_ratio)
