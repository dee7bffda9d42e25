"""A count table with named variables and levels: what all three model families take."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lmlpipe.errors import InputError, examples
from lmlpipe.io.ordering import natural_key
from lmlpipe.stats.arrays import Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVELS = 50
MAX_DENSE_CELLS = 2**24
# What R, SAS and people call the counts. Taken for a variable, they would give a wrong table.
OTHER_COUNT_NAMES = ("counts", "freq", "frequency", "n")

# What the model families take. See `as_frame` for the layouts of a data frame.
Data: TypeAlias = "CountTable | pd.DataFrame"


@dataclass(frozen=True, eq=False, repr=False)
class CountTable:
    """Counts of the joint levels of categorical variables.

    Only occupied cells are held, so a table may be far too wide for `dense`. The first level of
    each variable is its baseline.

    Attributes:
        variables: the p names.
        levels: the level names of each variable.
        profiles: (m, p) level indices of the occupied cells, distinct and sorted.
        counts: (m,) their positive counts.
        dropped: how many subjects were left out for a missing value.
    """

    variables: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    profiles: Integers
    counts: Floats
    dropped: int = 0

    @classmethod
    def from_codes(
        cls,
        codes: ArrayLike,
        levels: Mapping[str, Sequence[str]],
        counts: ArrayLike | None = None,
    ) -> CountTable:
        """Count the rows of an (n, p) array of level indices; a negative index is missing."""
        indices = _numbers(codes, "The level indices")
        if (indices % 1 != 0).any():
            raise InputError("The level indices must be whole numbers; a negative one is missing.")
        rows = indices.astype(np.int64, copy=False)
        weights = np.ones(rows.shape[:1]) if counts is None else _checked_counts(counts)
        if weights.shape != rows.shape[:1]:
            raise InputError("There must be one count for each row of level indices.")
        if any(len(set(names)) < len(names) for names in levels.values()):
            raise InputError("The levels of a variable must have different names.")
        shape = [len(names) for names in levels.values()]
        if not shape:
            raise InputError("A table needs at least one variable.")
        if rows.ndim != 2 or rows.shape[1] != len(shape) or (rows >= shape).any():
            raise InputError("The level indices do not fit the variables and levels given.")
        complete = (rows >= 0).all(axis=1)
        used = complete & (weights > 0)
        profiles, totals = _add_up_equal_rows(rows[used], weights[used])
        return cls(
            tuple(levels),
            tuple(tuple(names) for names in levels.values()),
            profiles,
            totals,
            round(weights[~complete].sum()),
        )

    @classmethod
    def from_array(cls, counts: ArrayLike, levels: Mapping[str, Sequence[str]]) -> CountTable:
        """From a dense array with one axis for each entry of `levels`."""
        array = _checked_counts(counts)
        shape = tuple(len(names) for names in levels.values())
        if array.shape != shape:
            raise InputError(f"The counts have shape {array.shape}, but the levels give {shape}.")
        return cls.from_codes(np.argwhere(array != 0), levels, array[array != 0])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, count: str | None = None) -> CountTable:
        """From a row for each subject or, with a `count` column, for each cell; or a crosstab.

        Incomplete rows are dropped and counted. The levels are those of the complete rows: in
        their own order for a categorical column, else in natural order.
        """
        return cls.from_rows(*as_frame(frame, count))

    @classmethod
    def from_rows(cls, frame: pd.DataFrame, counts: ArrayLike | None = None) -> CountTable:
        """`from_frame` where every column is a variable, whatever its name."""
        complete = frame.notna().all(axis=1).to_numpy()
        levels: dict[str, list[str]] = {}
        codes = np.full(frame.shape, -1)
        for axis, name in enumerate(frame.columns):
            column = frame[name].astype("category").array
            used, places = np.unique(column.codes[complete], return_inverse=True)
            seen = column.categories[used]
            if len(seen) > MAX_LEVELS:
                raise InputError(
                    f"Column {name!r} has {len(seen):,} levels; the limit is {MAX_LEVELS}. "
                    "Leave it out or, if it is numeric, give points to cut it at."
                )
            names, order = list(map(str, seen)), list(range(len(seen)))
            if frame[name].dtype != "category":
                order.sort(key=lambda at: natural_key(names[at]))
            levels[str(name)] = [names[at] for at in order]
            codes[complete, axis] = np.argsort(order)[places]
        return cls.from_codes(codes, levels, counts)

    def __repr__(self) -> str:
        dropped = f" ({self.dropped:,} more lack a value)" if self.dropped else ""
        lines = [
            f"  {name}: {', '.join(levels)}"
            for name, levels in zip(self.variables, self.levels, strict=True)
        ]
        return "\n".join([f"CountTable of {self.n:,.0f} subjects{dropped}", *lines])

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of levels of each variable."""
        return tuple(len(names) for names in self.levels)

    @property
    def cells(self) -> int:
        """The number of cells, empty ones included."""
        return math.prod(self.shape)

    @property
    def n(self) -> float:
        """The number of subjects."""
        return float(self.counts.sum())

    def axis(self, variable: str) -> int:
        if variable not in self.variables:
            raise InputError(
                f"There is no variable {variable!r}; the table has {examples(self.variables, 12)}."
            )
        return self.variables.index(variable)

    def level_index(self, variable: str, level: str) -> int:
        names = self.levels[self.axis(variable)]
        if level not in names:
            raise InputError(f"{variable} has no level {level!r}; it has {examples(names, 12)}.")
        return names.index(level)

    def dense(self) -> Floats:
        """All counts, with an axis for each variable."""
        if self.cells > MAX_DENSE_CELLS:
            raise InputError(
                f"The table has {self.cells:,} cells; the limit is {MAX_DENSE_CELLS:,}. "
                "Use fewer variables."
            )
        array = np.zeros(self.shape)
        array[tuple(self.profiles.T)] = self.counts
        return array

    def margin(self, variables: Sequence[str]) -> CountTable:
        """The table of these variables, in this order."""
        axes = [self.axis(name) for name in variables]
        levels = {self.variables[axis]: self.levels[axis] for axis in axes}
        table = CountTable.from_codes(self.profiles[:, axes], levels, self.counts)
        return replace(table, dropped=self.dropped)

    def with_baselines(self, baselines: Mapping[str, str]) -> CountTable:
        """The same table with the given level of each named variable moved to the front."""
        if not baselines:
            return self
        orders = [list(range(size)) for size in self.shape]
        for variable, level in baselines.items():
            order = orders[self.axis(variable)]
            order.insert(0, order.pop(self.level_index(variable, str(level))))
        return self._with_levels(orders)

    def observed(self) -> CountTable:
        """The same table without the levels that no subject has."""
        return self._with_levels([np.unique(column).tolist() for column in self.profiles.T])

    def copies(self) -> list[list[str]]:
        """Groups of variables that vary and determine one another, as SNPs in perfect LD do."""
        by_split: dict[bytes, list[str]] = {}
        for name, column in zip(self.variables, self.profiles.T, strict=True):
            _, first_rows, codes = np.unique(column, return_index=True, return_inverse=True)
            if len(first_rows) > 1:
                by_split.setdefault(first_rows[codes].tobytes(), []).append(name)
        return [names for names in by_split.values() if len(names) > 1]

    def _with_levels(self, orders: Sequence[Sequence[int]]) -> CountTable:
        codes = np.empty_like(self.profiles)
        levels = {}
        for axis, order in enumerate(orders):
            new_index = np.zeros(self.shape[axis], dtype=np.int64)
            new_index[list(order)] = np.arange(len(order))
            codes[:, axis] = new_index[self.profiles[:, axis]]
            levels[self.variables[axis]] = [self.levels[axis][index] for index in order]
        return replace(CountTable.from_codes(codes, levels, self.counts), dropped=self.dropped)


def as_table(data: Data) -> CountTable:
    """The data that a model was given, as a table with at least one subject if it was a frame."""
    if isinstance(data, CountTable):
        return data
    table = CountTable.from_frame(data)
    if table.n == 0:
        raise InputError("The data frame has no subject with a value in every column.")
    return table


def as_frame(data: Data, count: str | None = None) -> tuple[pd.DataFrame, Floats]:
    """A column for each variable, and the number of subjects in each row.

    A data frame has a row for each subject; or one for each cell, and a column that is named
    `count`, by default "count"; or it is a `pandas.crosstab`, with the variables on its two axes.
    """
    import pandas as pd

    if isinstance(data, CountTable):
        columns = zip(data.variables, data.profiles.T, data.levels, strict=True)
        coded = {
            name: pd.Categorical.from_codes(it, pd.Index(levels)) for name, it, levels in columns
        }
        return pd.DataFrame(coded), data.counts
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"The data must be a data frame or a CountTable, not {type(data).__name__}. "
            "read_count_table reads a file, and CountTable.from_array takes an array."
        )
    if None not in (*data.index.names, *data.columns.names) and count is None:
        return _crosstab_cells(data)
    frame = data.rename(columns=str)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()]
        raise InputError(f"The data frame has more than one column named {examples(twice)}.")
    numeric = [name for name in frame.columns if frame[name].dtype.kind in "iuf"]
    if count is None:
        count = next((name for name in numeric if name.lower() == "count"), None)
    if count is None:
        _refuse_unnamed_counts(frame, numeric)
        return frame, np.ones(len(frame))
    if str(count) not in frame.columns:
        raise InputError(f"There is no column {count!r} of counts.")
    return frame.drop(columns=str(count)), _checked_counts(frame[str(count)])


def _crosstab_cells(crosstab: pd.DataFrame) -> tuple[pd.DataFrame, Floats]:
    import pandas as pd

    counts = _numbers(crosstab, "A data frame with names on both axes is a crosstab, so its cells")
    rows, columns = np.indices(counts.shape).reshape(2, -1)
    sides = crosstab.index.take(rows), crosstab.columns.take(columns)
    frame = pd.concat([side.to_frame(index=False) for side in sides], axis=1).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError("The variables of a crosstab must have different names.")
    if (
        min(counts.shape) > 2
        and np.allclose(counts[-1], counts[:-1].sum(axis=0))
        and np.allclose(counts[:, -1], counts[:, :-1].sum(axis=1))
    ):
        raise InputError("The crosstab ends in totals. Make it without margins.")
    return frame, _checked_counts(counts.ravel())


def _refuse_unnamed_counts(frame: pd.DataFrame, numeric: Sequence[str]) -> None:
    for name in numeric:
        if name.lower() in OTHER_COUNT_NAMES and not frame.drop(columns=name).duplicated().any():
            raise InputError(
                f"Column {name!r} looks like the counts of the cells. If it is, rename it 'count'; "
                "if it is a variable, make it categorical."
            )


def _numbers(values: ArrayLike, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind == "i" else array.astype(float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be numbers, in rows of equal length.") from None


def _checked_counts(counts: ArrayLike) -> Floats:
    weights = _numbers(counts, "Counts").astype(float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Counts must be finite and not negative.")
    return weights


def _add_up_equal_rows(rows: Integers, weights: Floats) -> tuple[Integers, Floats]:
    if len(rows) == 0:
        return rows, weights
    order = np.lexsort(rows.T[::-1])
    rows = rows[order]
    starts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]).any(axis=1)])
    return rows[starts], np.add.reduceat(weights[order], starts)
