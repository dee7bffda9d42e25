"""The association table of a finished scan, and its summary."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import models
from lmlpipe.association.accounts import Accounts
from lmlpipe.association.columns import association_table
from lmlpipe.association.merging import Block, Scan
from lmlpipe.association.records import LOCATION, Exclusion, take_records
from lmlpipe.association.selection import genomic_control
from lmlpipe.association.thresholds import GENOME_WIDE
from lmlpipe.io.arrow import to_arrow
from lmlpipe.model.methods import METHOD_NAMES
from lmlpipe.qc.analysis import Analysis
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Records

# Of the SNPs that a filter removes, only those below this p-value are kept in mind.
NOTEWORTHY = 0.05


class Tally(Accounts):
    """Go through `tables` first, and then `excluded`; the rest is known after both."""

    def __init__(self, scan: Scan, analysis: Analysis, qc: Qc) -> None:
        super().__init__(analysis, qc)
        self.scan = scan
        self._columns: dict[str, list[Any]] = {}
        self._methods = np.zeros(len(METHOD_NAMES), dtype=np.int64)
        self._any_model = self._methods.copy()
        self._sparse = self._imputed = 0

    def tables(self) -> Iterator[pa.Table]:
        """The rows of `association.parquet`."""
        for block in self.scan.blocks():
            tested, records = block.tested, block.records
            chosen, tails = self.scan.choose(tested)
            used = tested["results"]["method"][np.arange(len(chosen)), chosen]
            self._methods += np.bincount(used, minlength=len(self._methods))
            self._sparse += int(tested["sparse"].sum())
            self.add(records)
            self._imputed += int(self.scan.genotypes.has_dosages(tested["location"]).sum())
            every = tested["results"]["method"].ravel()
            self._any_model += np.bincount(every, minlength=len(self._methods))
            kept = {
                "locations": tested["location"].copy(),
                "tails": tails,
                "by_model": tested["results"]["neg_log10_p"].astype(np.float32),
                "dominance": tested["results"]["dominance"].astype(np.float32),
                "removed": self._removed(block),
            }
            for name, values in kept.items():
                self._columns.setdefault(name, []).append(values)
            yield association_table(
                block.tested_variants, tested, chosen, tails, self.analysis.trait
            )

    def locations(self) -> Records:
        return self._joined("locations")

    def removed(self) -> pa.Table:
        """The name, place, `reason`, `neg_log10_p` and `LOCATION` of what a filter removed."""
        return pa.concat_tables(self._columns["removed"])

    def summary(self) -> dict[str, Any]:
        methods = self._methods
        by_model = zip(models.MODELS, self._joined("by_model").T, strict=True)
        return super().summary() | {
            "model": self.scan.model,
            "lambda": genomic_control(self._joined("tails")),
            "lambda_by_model": {model: genomic_control(tails) for model, tails in by_model},
            "lambda_dominance": genomic_control(self._joined("dominance")),
            "genome_wide_hits": int((self._joined("tails") >= -np.log10(GENOME_WIDE)).sum()),
            "tests": {name: int(n) for name, n in zip(METHOD_NAMES, methods, strict=True) if n},
            "tests_in_any_model": [METHOD_NAMES[at] for at in np.flatnonzero(self._any_model)],
            "imputed": self._imputed,
            "sparse": self._sparse,
            "null_model": self.scan.null.description.summary(),
        }

    def _joined(self, name: str) -> Any:
        return np.concatenate(self._columns[name])

    def _removed(self, block: Block) -> pa.Table:
        rows = np.flatnonzero(block.records["exclusion"] != Exclusion.TESTED)
        tails = self.scan.choose(take_records(block.records, rows))[1]
        rows, tails = rows[kept := tails > -np.log10(NOTEWORTHY)], tails[kept]
        records, variants = take_records(block.records, rows), block.variants.take(to_arrow(rows))
        reasons = pc.coalesce(variants["excluded"], self._texts_of(records["exclusion"]))
        columns = {name: variants[name] for name in ("snp", "chromosome", "position")}
        columns |= {"reason": reasons, "neg_log10_p": to_arrow(tails)}
        columns |= {it: to_arrow(records["location"][it].copy()) for it in LOCATION.names or ()}
        return pa.table(columns)
