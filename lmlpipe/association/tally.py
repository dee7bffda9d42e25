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

    def tables(self) -> Iterator[pa.Table]:
        """The rows of `association.parquet`."""
        for block in self.scan.blocks():
            tested, results, trait = block.tested, block.tested["results"], self.analysis.trait
            chosen, tails = self.scan.choose(tested)
            self.add(block.records)
            self._keep(
                locations=tested["location"].copy(),
                tails=tails,
                by_model=results["neg_log10_p"].astype(np.float32),
                dominance=results["dominance"].astype(np.float32),
                method=results["method"][np.arange(len(chosen)), chosen],
                any_method=np.flatnonzero(np.bincount(results["method"].ravel())),
                sparse=tested["sparse"].copy(),
                removed=self._removed(block),
            )
            yield association_table(block.tested_variants, tested, chosen, tails, trait)

    def locations(self) -> Records:
        return self._joined("locations")

    def removed(self) -> pa.Table:
        """The name, place, `reason`, `neg_log10_p` and `LOCATION` of what a filter removed."""
        return pa.concat_tables(self._kept["removed"])

    def summary(self) -> dict[str, Any]:
        methods = np.bincount(self._joined("method"))
        in_any_model = np.unique(self._joined("any_method"))
        by_model = zip(models.MODELS, self._joined("by_model").T, strict=True)
        return super().summary() | {
            "model": self.scan.model,
            "lambda": genomic_control(self._joined("tails")),
            "lambda_by_model": {model: genomic_control(tails) for model, tails in by_model},
            "lambda_dominance": genomic_control(self._joined("dominance")),
            "genome_wide_hits": int((self._joined("tails") >= -np.log10(GENOME_WIDE)).sum()),
            "tests": {METHOD_NAMES[at]: int(n) for at, n in enumerate(methods) if n},
            "tests_in_any_model": [METHOD_NAMES[at] for at in in_any_model],
            "imputed": int(self.scan.genotypes.has_dosages(self.locations()).sum()),
            "sparse": int(self._joined("sparse").sum()),
            "null_model": self.scan.null.description.summary(),
        }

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
