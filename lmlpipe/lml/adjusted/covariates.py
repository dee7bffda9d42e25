"""Each subject's chance of each level of a variable, given the covariates."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.lml.adjusted.sums import variance_factors
from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import extend_basis, intercept
from lmlpipe.tables import MAX_LEVELS

if TYPE_CHECKING:
    import pandas as pd

# With fewer subjects a value, numbers are a measurement, and combinations of levels are no strata.
SUBJECTS_A_VALUE = 5
SUBJECTS_FOR_OWN_TEST = 20
MAX_TERMS = 200
MAX_REGRESSION_SUBJECTS = 2_000_000


class Covariates:
    """The complete rows of the columns that a graph is given, and each row's number of subjects.

    Columns of levels form strata. With a numeric column, or where the strata would be tiny, a
    multinomial logit takes the main effects.

    Attributes:
        numeric: the columns that enter as numbers.
        variance_factors, skew_factors: (rows,) the weights, times what makes the second and third
            cumulant of a count exact in small strata.
    """

    def __init__(self, frame: pd.DataFrame, weights: Floats) -> None:
        self.names, self.weights = tuple(map(str, frame.columns)), weights
        self._numbers: dict[str, Floats] = {}
        self._codes: dict[str, Integers] = {}
        most_levels = max(min(MAX_LEVELS, weights.sum() / SUBJECTS_A_VALUE), 2)
        for name, (_, column) in zip(self.names, frame.items(), strict=True):
            if column.dtype.kind in "iuf" and column.nunique() > most_levels:
                self._numbers[name] = column.to_numpy(float)
                if not np.isfinite(self._numbers[name]).all():
                    raise InputError(f"Column {name!r} holds an infinite number.")
            else:
                self._codes[name] = column.factorize()[0].astype(np.int64)
        self.numeric = tuple(self._numbers)
        self._strata = self._find_strata()
        self.variance_factors = self.skew_factors = weights
        if self._strata is None:
            self._subjects = self._subject_rows()
            self._first_subjects = np.searchsorted(self._subjects, range(len(weights)))
            terms = (it[self._subjects] for it in self._terms())
            self._design = extend_basis(intercept(len(self._subjects)), terms)
            self.variance_factors = weights * variance_factors(self._design)[self._first_subjects]
        else:
            self._sizes = np.bincount(self._strata, weights)
            n = self._sizes[self._strata]
            self.variance_factors = weights * (n > 1) * n / np.maximum(n - 1, 1)
            self.skew_factors = self.variance_factors * (n > 2) * n / np.maximum(n - 2, 1)

    @property
    def description(self) -> str:
        if self._strata is not None:
            return f"within {len(self._sizes):,} strata of {', '.join(self.names)}"
        terms = [
            f"{name} (a number)" if name in self.numeric else f"{name} (levels)"
            for name in self.names
        ]
        return f"by logistic regression on {', '.join(terms)}"

    def chances(self, codes: Integers, levels: int) -> Floats:
        """(levels, rows) the fitted probabilities of a variable with these level indices."""
        if self._strata is not None:
            cells = codes * len(self._sizes) + self._strata
            counts = np.bincount(cells, self.weights, levels * len(self._sizes))
            return np.asarray((counts.reshape(levels, -1) / self._sizes)[:, self._strata])
        fitted = level_chances(codes[self._subjects], levels, self._design)
        return fitted[:, self._first_subjects]

    def subgroups(self) -> Iterator[Integers]:
        """The rows at each sizeable level of a column, and in each half of a numeric one."""
        halves = [(it > np.median(it)).astype(np.int64) for it in self._numbers.values()]
        for codes in (*self._codes.values(), *halves):
            order = np.argsort(codes, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
                if len(rows) < len(codes) and self.weights[rows].sum() >= SUBJECTS_FOR_OWN_TEST:
                    yield rows

    def _find_strata(self) -> Integers | None:
        if self._numbers:
            return None
        strata = np.unique(np.array([*self._codes.values()]), axis=1, return_inverse=True)[1]
        count, terms = strata.max() + 1, sum(codes.max() for codes in self._codes.values())
        tiny = count * SUBJECTS_A_VALUE > self.weights.sum()
        # Matched sets stay strata: a regression cannot take a term for every few subjects.
        few_terms = terms < min(MAX_TERMS, self.weights.sum() / SUBJECTS_FOR_OWN_TEST)
        return None if tiny and few_terms else strata.ravel()

    def _terms(self) -> list[Floats]:
        """The main effects."""
        count = 1 + len(self._numbers) + sum(int(codes.max()) for codes in self._codes.values())
        if count > (most := min(MAX_TERMS, int(self.weights.sum() / SUBJECTS_A_VALUE))):
            raise InputError(
                f"The given columns need {count:,} terms in a regression; the limit for these "
                f"subjects is {most:,}. Give fewer, or cut the numeric ones into levels."
            )
        terms = list(self._numbers.values())
        for codes in self._codes.values():
            terms += [(codes == level).astype(float) for level in range(1, codes.max() + 1)]
        return terms

    def _subject_rows(self) -> Integers:
        if (self.weights % 1).any() or self.weights.sum() > MAX_REGRESSION_SUBJECTS:
            raise InputError(
                "A regression on the given columns needs whole counts, and at most "
                f"{MAX_REGRESSION_SUBJECTS:,} subjects. Cut the numeric ones into levels."
            )
        return np.repeat(np.arange(len(self.weights)), self.weights.astype(np.int64))


def level_chances(codes: Integers, levels: int, basis: Floats) -> Floats:
    """The (levels, n) probabilities of a multinomial logit."""
    family = Multinomial(codes.astype(np.float64), levels)
    chances = np.zeros((levels, len(codes)))
    if len(family.present) == 1:
        chances[family.present] = 1
    elif maximum := Fit.of(family, basis).maximum:
        others = maximum.point.fitted
        chances[family.present] = np.vstack([np.maximum(1 - others.sum(axis=0), 0), others])
    else:
        raise InputError(
            "The regression on the covariates did not converge. Give fewer of them, or cut the "
            "numeric ones into levels."
        )
    return chances
