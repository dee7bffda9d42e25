"""The exact tests against enumeration in whole numbers."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

from lmlpipe.association.exact import fisher_tail
from lmlpipe.qc.exact import hardy_weinberg_p


def tail_of(weights, observed):
    no_likelier = sum(weight for weight in weights if weight * 10**7 <= observed * (10**7 + 1))
    return math.log10(sum(weights)) - math.log10(no_likelier)


def slow_hardy_weinberg(one, hets, other):
    n, alleles = one + hets + other, 2 * min(one, other) + hets

    def weight(h):
        return math.comb(n, h) * math.comb(n - h, (alleles - h) // 2) * 2**h

    return 10 ** -tail_of([weight(h) for h in range(alleles % 2, alleles + 1, 2)], weight(hets))


def slow_fisher(table):
    columns, top = table.sum(axis=0).tolist(), int(table[0].sum())

    def weight(*cells):
        return math.prod(map(math.comb, columns, cells))

    rows = product(range(columns[0] + 1), range(columns[1] + 1))
    weights = [weight(a, b, top - a - b) for a, b in rows if a + b <= top]
    return tail_of(weights, weight(*table[0].tolist()))


def test_hardy_weinberg_on_all_small_and_some_large_counts():
    random = np.random.default_rng(1)
    large = [random.multinomial(600, random.dirichlet([9, 12, 4])) for _ in range(40)]
    counts = np.array([*product(range(9), repeat=3), *large, (300, 0, 300), (0, 600, 0)])
    expected = [slow_hardy_weinberg(*row) for row in counts.tolist()]
    np.testing.assert_allclose(hardy_weinberg_p(counts), expected, rtol=1e-9)


def test_hardy_weinberg_underflows_to_zero():
    assert hardy_weinberg_p(np.array([[50_000, 0, 50_000], [0, 100_000, 0]])).tolist() == [0, 0]


def test_fisher_on_random_tables():
    random = np.random.default_rng(2)
    sizes = random.choice([4, 12, 60, 120], 300)
    tables = np.array([random.multinomial(n, random.dirichlet([0.7] * 6)) for n in sizes])
    symmetric = [[[5, 0, 5], [0, 10, 0]], [[60, 0, 0], [0, 0, 60]], [[3, 3, 0], [0, 3, 3]]]
    tables = np.vstack([tables.reshape(-1, 2, 3), symmetric])
    np.testing.assert_allclose(fisher_tail(tables), list(map(slow_fisher, tables)), atol=1e-9)


def test_fisher_on_large_tables():
    found = fisher_tail(np.array([[[49_000, 0, 0], [50_970, 30, 0]], [[2000, 0, 0], [0, 0, 2000]]]))
    expected = stats.fisher_exact([[49_000, 0], [50_970, 30]]).pvalue
    assert found[0] == pytest.approx(-math.log10(expected), abs=1e-8)
    assert found[1] == pytest.approx(math.log10(math.comb(4000, 2000) // 2), abs=1e-8)
