"""Add what depends on all of a study's pairs: q-values, bootstraps, verdicts and a summary."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.genotypes.labels import COUNT_COLUMNS
from lmlpipe.lml.criterion import ALPHA, SMALL_EXPECTED
from lmlpipe.lml.three_by_three.search import EDGES
from lmlpipe.settings.uncertainty import Uncertainty
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.pairs.bootstrap import (
    bootstrap_p,
    by_relevance,
    disagree,
    drop_shares,
    is_sparse,
)
from lmlpipe.snp_graphs.pairs.columns import TESTS, Columns, conclude, q_values
from lmlpipe.snp_graphs.pairs.highlights import clearest_partial_model
from lmlpipe.snp_graphs.pairs.verdicts import is_partial
from lmlpipe.stats.arrays import Integers

# Among more pairs, the strongest are near copies that nobody looks at.
GENOME_OF_PAIRS = 100_000


class PairMerger:
    """Call it on each piece of the searched pairs in turn. `column` reads one whole column."""

    def __init__(
        self, column: Callable[[str], NDArray[Any]], settings: Uncertainty, seed: int, threads: int
    ) -> None:
        self.resamples, self.seed, self.threads = settings.resamples, seed, threads
        self.q = {test: q_values(column(f"neg_log10_{test}_p")) for test in TESTS}
        models = column("model"), column("not_estimable_bits")
        self.clearest = clearest_partial_model(
            column("row_a"), column("row_b"), *models, self.q["pooled"]
        )
        partial, strength = is_partial(*models), column("neg_log10_pooled_p")
        self.chosen = np.zeros(len(strength), dtype=bool)
        if self.resamples:
            departs = column("nonadditive_p") * len(strength) < ALPHA
            order = by_relevance(partial, self.q["pooled"], strength)
            order = order[np.argsort(~departs[order], kind="stable")]
            self.chosen[order[: settings.max_pairs]] = True
            self.chosen &= departs | (len(strength) <= GENOME_OF_PAIRS)
            self.chosen &= ~np.isnan(strength)
        self.done = 0
        self.tally: Counter[str] = Counter()
        self.verdicts: Counter[str] = Counter()

    def __call__(self, pairs: Columns) -> Columns:
        rows = slice(self.done, self.done + len(pairs["n"]))
        self.done = rows.stop
        pairs = conclude(pairs, {test: q[rows] for test, q in self.q.items()}, len(self.chosen))
        pairs |= self._bootstrap(pairs, np.flatnonzero(self.chosen[rows]))
        flags = {
            "with_model": ~np.isnan(pairs["deviance"]),
            "associated": pairs["pooled_q"] < ALPHA,
            "adjusted_associated": pairs["adjusted_q"] < ALPHA,
            "findings": pairs["finding"],
            "sparse": is_sparse(pairs["df"], pairs["min_expected"]),
            "sparse_bootstrapped": ~np.isnan(pairs["bootstrap_p"]),
            "bootstrap_disagrees": pairs["bootstrap_disagrees"],
        }
        self.tally.update({name: int(flag.sum()) for name, flag in flags.items()})
        for found in pc.value_counts(pairs["verdict"]).to_pylist():
            self.verdicts[found["values"]] += found["counts"]
        return pairs

    def summary(self, adjustment: Adjustment) -> dict[str, Any]:
        summary = {
            "pairs": len(self.chosen),
            **self.tally,
            "given": adjustment.design.given,
            "inflation": asdict(adjustment.inflation),
            "linked_inflation": adjustment.linked,
            "crossbred": adjustment.crossbred == adjustment.linked > 1,
            "clearest": self.clearest and asdict(self.clearest),
            "resamples": self.resamples,
            "resampled": int(self.chosen.sum()),
            "verdicts": dict(sorted(self.verdicts.items())),
        }
        return summary | {"notes": _notes(summary)}

    def _bootstrap(self, pairs: Columns, chosen: Integers) -> Columns:
        sparse, draws = is_sparse(pairs["df"], pairs["min_expected"]), (self.resamples, self.seed)

        def resample(row: int) -> list[float]:
            table = np.array([pairs[it][row] for it in COUNT_COLUMNS], dtype=float).reshape(3, 3)
            p = bootstrap_p(table, int(pairs["model"][row]), *draws) if sparse[row] else np.nan
            return [*drop_shares(table, *draws), p]

        results = np.full((5, len(sparse)), np.nan)
        for row, result in zip(chosen, threaded_map(resample, chosen, self.threads), strict=True):
            results[:, row] = result
        columns = {f"dropped_{edge}": results[bit] for bit, edge in enumerate(EDGES)}
        return columns | {
            "bootstrap_p": results[4],
            "bootstrap_disagrees": disagree(pairs["p_value"], results[4]),
        }


def _notes(summary: dict[str, Any]) -> list[str]:
    if not summary["pairs"]:
        return ["No pair was searched: no two selected SNPs share a window."]
    if not summary["resamples"]:
        return ["No pair was bootstrapped, because uncertainty.resamples is 0."]
    notes = [
        f"The stability of pooled edges comes from {summary['resamples']:,} bootstrap resamples of "
        f"each of {summary['resampled']:,} pairs."
    ]
    if summary["sparse"]:
        notes.append(
            f"Pooled models with an expected count under {SMALL_EXPECTED}: {summary['sparse']:,}. "
            f"A parametric bootstrap tested {summary['sparse_bootstrapped']:,} of them, and "
            f"rejects {summary['bootstrap_disagrees'] or 'none'}."
        )
    if summary["pairs"] > GENOME_OF_PAIRS:
        notes.append("Among so many pairs, only those beyond ordinary LD were bootstrapped.")
    elif left_out := summary["with_model"] - summary["resampled"]:
        notes.append(
            f"{left_out:,} pairs were not bootstrapped (uncertainty.max_pairs). Pairs beyond "
            "ordinary LD came first, then associated pairs with a partial model."
        )
    return notes
