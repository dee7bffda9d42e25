"""The posterior mode and Laplace evidence of graphical log-linear models on one table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmlpipe.errors import InputError
from lmlpipe.loglinear import graphs, newton
from lmlpipe.loglinear.newton import Indices
from lmlpipe.loglinear.settings import MAX_PARAMETERS, check_prior, check_size
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.tables import Data, as_table


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """One graph's normal approximation to the posterior of its d parameters.

    Attributes:
        columns: (d,) each parameter as a flat cell index: its levels, and baselines elsewhere.
        mode: (d,) the posterior mode, in baseline coding.
        factor: (d, d) its upper triangle U has U'U = the Hessian; the rest is undefined.
        log_constant: the constants of the log likelihood and the log prior, less d log(2 pi) / 2.
        log_means: (K,) the fitted cells.
    """

    log_evidence: float
    columns: Indices
    mode: Floats
    factor: Floats
    log_constant: float
    log_means: Floats

    def __repr__(self) -> str:
        return f"Model of {len(self.columns)} parameters, log evidence {self.log_evidence:.3f}"

    def root_covariance(self) -> Floats:
        """(d, d) R such that R R' is the covariance."""
        return np.asarray(np.linalg.inv(np.triu(self.factor)), dtype=float)


class Evidence:
    """Poisson log-linear models with the prior N(m, scale K (X'X)^-1) on a table of K cells.

    Graphs are integers (see `graphs`) or text such as "ADE+AC+BC+BE+F". An instance holds
    scratch space, so each thread needs its own.
    """

    def __init__(self, table: Data, prior_scale: float = 1.0, zero_fill: float = 0.0):
        table = as_table(table)
        check_size(table)
        check_prior(prior_scale, zero_fill)
        self.table, self.prior_scale, self.zero_fill = table, prior_scale, zero_fill
        counts = table.dense()
        counts[counts == 0] = zero_fill
        self._problem = _lay_out(counts, prior_scale)
        self._log_factorials = sum(math.lgamma(count + 1) for count in counts.flat)
        self._needs = _completeness_rules(counts.ndim)
        self._cells = np.empty((4, counts.size + 1))
        self._known: dict[int, float] = {}
        self.refusals = 0

    def log_evidence(self, graph: int) -> float:
        """The Laplace evidence, remembered. Past `MAX_PARAMETERS`: -inf, counted in `refusals`."""
        if graph not in self._known:
            columns = self.columns(graph)
            if len(columns) > MAX_PARAMETERS:
                self.refusals += 1
                return -math.inf
            self._known[graph] = self._fit(columns).log_evidence
        return self._known[graph]

    def fit(self, model: int | str) -> Fit:
        """Find the posterior mode and the Laplace evidence of one model."""
        graph = graphs.parse_model(model, self.table.variables) if isinstance(model, str) else model
        columns = self.columns(graph)
        if len(columns) > MAX_PARAMETERS:
            raise InputError(
                f"The model has {len(columns):,} parameters; the limit is {MAX_PARAMETERS:,}. "
                "Use fewer variables or levels."
            )
        return self._fit(columns)

    def columns(self, graph: int) -> Indices:
        """The graph's parameters, as flat cell indices."""
        (columns,), (size,) = self._select([graph])
        return np.array(columns[:size])

    def survey(self, some: Sequence[int], best: float) -> tuple[Floats, Integers, Floats]:
        """Each graph's log evidence, its parameters, and (b - m)' Q (b - m) at its mode.

        Those far below the `best` log evidence are approximate. Q is the prior precision.
        """
        columns, sizes = self._select(some)
        found = self._find_modes(columns, sizes, best + self._log_factorials)[0]
        return found[:, 0] - self._log_factorials, sizes, self._problem.ridge * found[:, 1]

    def log_joints(self, fit: Fit, coefficients: Floats) -> Floats:
        """Log likelihood plus log prior at (k, d) coefficients, plus d log(2 pi) / 2."""
        found = np.empty(len(coefficients))
        newton.log_kernels(self._problem, fit.columns, coefficients, self._cells, found)
        return found + fit.log_constant

    def _select(self, some: Sequence[int]) -> tuple[Indices, Integers]:
        edges, support = (
            graphs.edge_indicators(some, len(self.table.variables)),
            self._problem.support,
        )
        columns, sizes = (
            np.empty((len(some), len(support)), np.uint32),
            np.empty(len(some), np.int64),
        )
        newton.select_columns(edges, self._needs, support, columns, sizes)
        return columns, sizes

    def _fit(self, columns: Indices) -> Fit:
        size = len(columns)
        found, mode, factor = self._find_modes(columns[None], np.array([size]), -math.inf)
        constant = float(self._problem.log_prior_pivots[columns].sum()) - self._log_factorials
        log_evidence, log_means = found.item(0) - self._log_factorials, self._cells[0, :-1].copy()
        return Fit(log_evidence, columns, mode, factor[:, :size], constant, log_means)

    def _find_modes(self, columns: Indices, sizes: Integers, best: float) -> tuple[Floats, ...]:
        size, found = max(sizes.tolist()), np.empty((len(sizes), 2))
        vectors, factor = np.empty((3, size)), np.zeros((size, size + newton.STRIP))
        newton.find_modes(self._problem, columns, sizes, best, vectors, factor, self._cells, found)
        if math.isnan(found.sum()):
            raise InputError(
                "A model's posterior mode is beyond the reach of double precision, as happens "
                "with huge counts beside empty cells. Use a smaller prior scale or fewer variables."
            )
        return found, vectors[0], factor


def _lay_out(counts: Floats, prior_scale: float) -> newton.Problem:
    cells = np.arange(counts.size)
    total = counts.sum()
    support, packed, fields = np.zeros((3, counts.size), dtype=np.int64)
    log_independent = np.full(counts.size, math.log(total))
    independence = np.zeros(counts.size)
    independence[0] = math.log(total)
    children, parents = [], []
    shift = 0
    for axis, level in enumerate(np.unravel_index(cells, counts.shape)):
        size, stride = counts.shape[axis], math.prod(counts.shape[axis + 1 :])
        bits = (size - 1).bit_length()
        support |= (level > 0) << axis
        packed |= level << shift
        fields |= (level > 0) * (2**bits - 1) << shift
        shift += bits
        children.append(cells[level > 0])
        parents.append((cells - level * stride)[level > 0])
        margin = np.bincount(level, counts.ravel(), size) + 0.5
        log_shares = np.log(margin / margin.sum())
        log_independent += log_shares[level]
        independence[0] += log_shares[0]
        independence[stride * np.arange(1, size)] = log_shares[1:] - log_shares[0]
    unpacked = np.zeros(2**shift, dtype=np.uint32)
    unpacked[packed] = cells
    rough_means = (counts.ravel() + np.exp(log_independent)) / 2
    return newton.Problem(
        counts.ravel(),
        math.log(total / counts.size),
        1 / (prior_scale * counts.size),
        _log_prior_pivots(counts.shape, prior_scale),
        np.log(rough_means),
        rough_means,
        independence,
        np.concatenate(children).astype(np.uint32),
        np.concatenate(parents).astype(np.uint32),
        support.astype(np.uint32),
        packed.astype(np.uint32),
        fields.astype(np.uint32),
        unpacked,
    )


def _log_prior_pivots(shape: tuple[int, ...], prior_scale: float) -> Floats:
    """(K,) terms whose sum over a model's parameters is half the log determinant of Q.

    The saturated Q is a Kronecker product, and a hierarchical model's Cholesky pivots are its own.
    """
    pivots = np.array(-0.5 * math.log(prior_scale))
    for size in shape:
        design = np.eye(size)
        design[:, 0] = 1
        diagonal = np.diag(np.linalg.cholesky(design.T @ design / size))
        pivots = np.add.outer(pivots, np.log(diagonal))
    return pivots.ravel()


def _completeness_rules(size: int) -> Indices:
    """The `needs` of `newton.select_columns`."""
    subsets = np.arange(2**size)
    rules = np.zeros((len(subsets), 3), dtype=np.uint32)
    for edge, (first, second) in enumerate(graphs.pairs(size)):
        chosen = subsets[subsets % (2 << second) == (1 << first) + (1 << second)]
        rules[chosen, 0], rules[chosen, 1] = chosen - (1 << first), chosen - (1 << second)
        rules[chosen, 2] = edge
    return rules
