"""Greedy search with restarts, and simulated annealing, for tables too wide for the exact search.

A DAG is a list with the mask of each variable's parents.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from operator import or_
from random import Random

import numpy as np

from lmlpipe.bayesnet.score import Scorer
from lmlpipe.bayesnet.space import SearchSpace, members
from lmlpipe.stats.arrays import Floats

ANNEALING_STEPS_PER_VARIABLE = 100
FINAL_TEMPERATURE = 0.5


@dataclass(frozen=True, slots=True)
class Family:
    """A variable's score with some parents, and what one parent more or fewer would gain.

    Attributes:
        gains: (p,) for adding or dropping each variable; -inf where the constraints bar it.
        improving: the variables whose gain is positive, best first.
    """

    score: float
    gains: Floats
    improving: list[int]


class LocalSearch:
    """Searches that share their family scores and one seeded stream of random numbers."""

    def __init__(self, scorer: Scorer, space: SearchSpace, seed: int) -> None:
        self._scorer = scorer
        self._space = space
        self._count = len(space.allowed)
        self._random = Random(seed)
        self._families: dict[tuple[int, int], Family] = {}
        self._margins: dict[int, tuple[float, Floats]] = {}
        self._movable = [
            np.isin(np.arange(self._count), list(members(allowed & ~required)))
            for allowed, required in zip(space.allowed, space.required, strict=True)
        ]

    def score(self, dag: list[int]) -> float:
        return sum(self._family(child, parents).score for child, parents in enumerate(dag))

    def greedy(self, restarts: int) -> list[int]:
        """Climb from the required arcs; then climb again from the best DAG so far, shaken."""
        best = self.climb(list(self._space.required))
        for _ in range(restarts):
            dag = self.climb(self._shaken(best))
            if self.score(dag) > self.score(best) - self._scorer.tolerance:
                best = dag
        return best

    def climb(self, start: list[int]) -> list[int]:
        """Add, drop or reverse the arc that gains most, until none gains."""
        dag = list(start)
        while True:
            for _, parent, child, reverse in sorted(self._improving_moves(dag), reverse=True):
                if _try_move(dag, parent, child, reverse):
                    break
            else:
                return dag

    def anneal(self, start: list[int]) -> list[int]:
        """The best DAG met while annealing the order of the variables.

        A step moves one variable in the order, and the variables affected choose their parents
        afresh. This crosses valleys that are hundreds of log units deep for single arcs.
        """
        best = dag = start
        order = _topological_order(dag)
        best_score = score = self.score(dag)
        steps = ANNEALING_STEPS_PER_VARIABLE * self._count
        hottest = self._starting_temperature()
        for temperature in np.geomspace(hottest, FINAL_TEMPERATURE, steps).tolist():
            old_place, new_place = self._propose(dag, order)
            proposal = self._reordered(dag, order, old_place, new_place)
            if proposal is None:
                continue
            changed, new_order = proposal
            gain = sum(
                self._family(child, parents).score - self._family(child, dag[child]).score
                for child, parents in changed.items()
            )
            if gain >= 0 or self._random.random() < math.exp(gain / temperature):
                dag = [changed.get(child, parents) for child, parents in enumerate(dag)]
                order, score = new_order, score + gain
                if score > best_score + self._scorer.tolerance:
                    best, best_score = dag, score
        return self.climb(best)

    def _starting_temperature(self) -> float:
        """A fraction of what a typical variable gains from its best single parent."""
        gains = [
            max(self._family(child, parents).gains.max(), 0.0)
            for child, parents in enumerate(self._space.required)
        ]
        return max(float(np.mean(gains)) / 10, 4 * FINAL_TEMPERATURE)

    def _propose(self, dag: list[int], order: list[int]) -> tuple[int, int]:
        """Mostly, move one end of an arc just past the other; else make any move."""
        place = self._random.randrange(self._count)
        parents = list(members(dag[order[place]]))
        if not parents or self._random.random() < 0.3:
            return place, self._random.randrange(self._count)
        parent_place = order.index(self._random.choice(parents))
        return (place, parent_place) if self._random.random() < 0.5 else (parent_place, place)

    def _reordered(
        self, dag: list[int], order: list[int], old_place: int, new_place: int
    ) -> tuple[dict[int, int], list[int]] | None:
        """The new parents and order after a move; None if it turns a required arc round."""
        moved = order[old_place]
        new_order = order[:old_place] + order[old_place + 1 :]
        new_order.insert(new_place, moved)
        earlier = list(accumulate((1 << node for node in new_order), or_, initial=0))
        changed = {}
        for place in range(min(old_place, new_place), max(old_place, new_place) + 1):
            child = new_order[place]
            if self._space.required[child] & ~earlier[place]:
                return None
            parents = self._choose_parents(child, dag[child] & earlier[place], earlier[place])
            if parents != dag[child]:
                changed[child] = parents
        return changed, new_order

    def _choose_parents(self, child: int, parents: int, candidates: int) -> int:
        while True:
            for other in self._family(child, parents).improving:
                if candidates >> other & 1:
                    parents ^= 1 << other
                    break
            else:
                return parents

    def _improving_moves(self, dag: list[int]) -> Iterator[tuple[float, int, int, bool]]:
        families = [self._family(child, parents) for child, parents in enumerate(dag)]
        for child, family in enumerate(families):
            for parent in family.improving:
                if not dag[parent] >> child & 1:
                    yield family.gains[parent], parent, child, False
            for parent in members(dag[child]):
                gain = family.gains[parent] + families[parent].gains[child]
                if gain > self._scorer.tolerance:
                    yield gain, parent, child, True

    def _shaken(self, start: list[int]) -> list[int]:
        """The DAG with the arcs at a few random variables reversed, or else dropped."""
        dag = list(start)
        chosen = self._random.sample(range(self._count), min(3, self._count))
        for child, parents in enumerate(start):
            for parent in members(parents & ~self._space.required[child]):
                if parent in chosen or child in chosen:
                    reversible = self._family(parent, dag[parent]).gains[child] > -np.inf
                    if not (reversible and _try_move(dag, parent, child, reverse=True)):
                        dag[child] ^= 1 << parent
        return dag

    def _family(self, child: int, parents: int) -> Family:
        family = self._families.get((child, parents))
        if family is None:
            together, together_toggled = self._margin(parents | 1 << child)
            alone, alone_toggled = self._margin(parents)
            gains = together_toggled - alone_toggled - (together - alone)
            gains[~self._movable[child] | np.isnan(gains)] = -np.inf
            # Each arc costs a little, so that a tie goes to the smaller graph.
            arc_cost = 2 * self._scorer.tolerance
            gains -= arc_cost
            gains[list(members(parents))] += 2 * arc_cost
            better = np.flatnonzero(gains > self._scorer.tolerance)
            family = self._families[child, parents] = Family(
                together - alone - arc_cost * parents.bit_count(),
                gains,
                better[np.argsort(-gains[better], kind="stable")].tolist(),
            )
        return family

    def _margin(self, mask: int) -> tuple[float, Floats]:
        """h of a set, and (p,) h with each variable added or dropped; NaN if that is too many."""
        if mask not in self._margins:
            inside = list(members(mask))
            toggled = np.full(self._count, np.nan)
            if inside:
                smaller = [[axis for axis in inside if axis != gone] for gone in inside]
                toggled[inside] = self._scorer.margins(np.array(smaller, dtype=np.int64))
            if len(inside) <= self._space.max_parents:
                outside = np.flatnonzero(np.isnan(toggled))
                larger = np.empty((len(outside), len(inside) + 1), dtype=np.int64)
                larger[:, :-1], larger[:, -1] = inside, outside
                toggled[outside] = self._scorer.margins(larger)
            own = self._scorer.margins(np.array([inside], dtype=np.int64))
            self._margins[mask] = float(own[0]), toggled
        return self._margins[mask]


def _try_move(dag: list[int], parent: int, child: int, reverse: bool) -> bool:
    """Add, drop or reverse an arc in place, unless that would close a cycle."""
    if not dag[child] >> parent & 1:
        if _is_ancestor(dag, child, dag[parent]):
            return False
    elif reverse:
        if _is_ancestor(dag, parent, dag[child] ^ 1 << parent):
            return False
        dag[parent] |= 1 << child
    dag[child] ^= 1 << parent
    return True


def _is_ancestor(dag: list[int], node: int, of: int) -> bool:
    """Whether the node is in the set `of`, or has a path into it."""
    seen = frontier = of
    while frontier and not seen >> node & 1:
        reached = 0
        for member in members(frontier):
            reached |= dag[member]
        frontier = reached & ~seen
        seen |= reached
    return bool(seen >> node & 1)


def _topological_order(dag: list[int]) -> list[int]:
    order: list[int] = []
    placed = 0
    while len(order) < len(dag):
        for node, parents in enumerate(dag):
            if not placed >> node & 1 and not parents & ~placed:
                order.append(node)
                placed |= 1 << node
    return order
