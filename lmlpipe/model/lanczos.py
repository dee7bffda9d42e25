"""Lanczos's iteration, on many vectors at once.

One run with a matrix A solves (I + hA) x = v for every h, as conjugate gradients would for one, and
gives the quadrature of any function of A (Golub and Meurant 2010).
"""

from collections.abc import Callable

import numpy as np

from lmlpipe.stats.arrays import Floats, Singles

MOST_STEPS = 150
# The iteration ends once no equation is further from holding than this share of its vector.
TOLERANCE = 3e-3


class Lanczos:
    """`times` multiplies (k, n) vectors, each by its own matrix. The first `kept` are solved."""

    def __init__(self, times: Callable[[Floats], Floats], vectors: Floats, kept: int = 0) -> None:
        self.times, self.kept, self.squares = times, kept, np.square(vectors).sum(axis=1)
        self._now = vectors / np.sqrt(np.maximum(self.squares, 1e-300))[:, None]
        self._before = np.zeros_like(vectors)
        self._diagonal: list[Floats] = []
        self._beside = [np.zeros(len(vectors))]
        self._basis: list[Singles] = []

    def run(self, largest: Callable[[], float]) -> None:
        """Until the solutions hold for every h up to the `largest`, as the steps show it."""
        for done in range(1, MOST_STEPS + 1):
            self._basis.append(self._now[: self.kept].astype(np.float32))
            image = self.times(self._now) - self._beside[-1][:, None] * self._before
            self._diagonal.append(np.vecdot(image, self._now))
            image -= self._diagonal[-1][:, None] * self._now
            length = np.linalg.norm(image, axis=1)
            # A vector may lie in a small space of its own, and then only rounding is left.
            self._beside.append(np.where(length > 1e-5, length, 0))
            self._before = self._now
            self._now = image / np.where(length > 1e-5, length, np.inf)[:, None]
            if done > 1 and (done < 10 or not done % 5):
                self._decompose()
                last = self._coordinates(np.full(len(image), h := largest()))[:, -1]
                if (np.abs(h * self._beside[-1] * last) < TOLERANCE).all():
                    return

    def _decompose(self) -> None:
        steps = np.arange(len(self._diagonal))
        matrices = np.zeros((len(self.squares), len(steps), len(steps)))
        matrices[:, steps, steps] = np.transpose(self._diagonal)
        matrices[:, steps[1:], steps[:-1]] = np.transpose(self._beside[1:-1])
        # (k, steps): v' f(A) v is the sum of `weights` times f(`nodes`).
        self.nodes, self._vectors = np.linalg.eigh(matrices)
        self.weights = self._vectors[:, 0] ** 2 * self.squares[:, None]

    def _coordinates(self, h: Floats) -> Floats:
        own = self._vectors[: len(h)]
        return np.einsum("kij,kj->ki", own, own[:, 0] / (1 + h[:, None] * self.nodes[: len(h)]))

    def solve(self, h: Floats) -> Floats:
        """(kept, n) each for its own h."""
        coordinates = self._coordinates(h) * np.sqrt(self.squares[: self.kept, None])
        solved = np.zeros(self._basis[0].shape)
        for own, vectors in zip(coordinates.T, self._basis, strict=True):
            solved += own[:, None] * vectors
        return solved
