"""Variable elimination, on logs, for many sets of parameters at once."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.stats.arrays import Floats

MAX_CELLS = 2**22
Scope = tuple[str, ...]
Factor = tuple[Scope, Floats]


class TooDenseError(InputError):
    """An exact answer would need too large a table."""


def log_sum(logs: Floats, axis: int) -> Floats:
    """log(sum(exp(logs))) along an axis, which is kept with length 1."""
    top = logs.max(axis, keepdims=True)
    total: Floats = top + np.log(np.exp(logs - top).sum(axis, keepdims=True))
    return total


class Elimination:
    """An order in which to sum a product of factors over every variable but `keep`.

    Attributes:
        cells: the total size of the tables that it builds, as a measure of the work.
    """

    def __init__(self, scopes: Sequence[Scope], sizes: Mapping[str, int], keep: str | None) -> None:
        joined: dict[str, set[str]] = {}
        for scope in scopes:
            for name in scope:
                joined.setdefault(name, set()).update(scope)
        self._order: list[str] = []
        self.cells = 1
        while waiting := [name for name in joined if name != keep]:
            cells = {name: math.prod(sizes[other] for other in joined[name]) for name in waiting}
            cheapest = min(waiting, key=cells.__getitem__)
            self._order.append(cheapest)
            self.cells += cells[cheapest]
            if self.cells > MAX_CELLS:
                raise TooDenseError(
                    f"The network is too dense for an exact answer: it needs over {MAX_CELLS:,} "
                    "cells. Use fewer variables, or allow fewer parents."
                )
            neighbours = joined.pop(cheapest) - {cheapest}
            for name in neighbours:
                joined[name] = (joined[name] | neighbours) - {cheapest}

    def run(self, factors: Sequence[Factor], draws: int) -> Floats:
        """The log of the sum, (draws, levels of `keep` or 1), from log factors (draws, *scope)."""
        for name in self._order:
            scope, logs = reduce(_product, (factor for factor in factors if name in factor[0]))
            axis = 1 + scope.index(name)
            summed = (scope[: axis - 1] + scope[axis:], log_sum(logs, axis).squeeze(axis))
            factors = [*(factor for factor in factors if name not in factor[0]), summed]
        one: Factor = ((), np.zeros(draws))
        return reduce(_product, factors, one)[1].reshape(draws, -1)


def _product(first: Factor, second: Factor) -> Factor:
    scope = tuple(dict.fromkeys(first[0] + second[0]))
    return scope, _aligned(first, scope) + _aligned(second, scope)


def _aligned(factor: Factor, scope: Scope) -> Floats:
    own, logs = factor
    ordered = logs.transpose(0, *(1 + own.index(name) for name in scope if name in own))
    return np.expand_dims(ordered, [1 + i for i, name in enumerate(scope) if name not in own])
