"""The association table of a finished scan, and the account of everything that it left out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association import models
from lmlpipe.association.columns import association_table
from lmlpipe.association.merging import Block, Scan
from lmlpipe.association.records import LOCATION, Exclusion, exclusion_texts, take_records
from lmlpipe.association.selection import genomic_control
from lmlpipe.association.thresholds import GENOME_WIDE
from lmlpipe.genotypes.sense import check_scan
from lmlpipe.io.arrow import text, text_array, to_arrow
from lmlpipe.model.methods import METHOD_NAMES
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.joining import NO_GENOTYPES
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Records

EXCLUDED_COLUMNS = ["kind", "id", "reason"]
# Genotyping faults seldom cost more than this share of a study's SNPs.
USUAL_LOSS = 0.05
# Of the SNPs that a filter removes, only those below this p-value are kept in mind.
NOTEWORTHY = 0.05
# What it means when a rule removes many SNPs.
DOUBTFUL = {
    Exclusion.HARDY_WEINBERG: "If the samples come from several populations, name them in "
    "phenotype.groups.",
    Exclusion.MISSINGNESS: "Samples that differ in the trait seem to have been genotyped apart.",
}


class Tally:
    """Go through `tables` first, and then `excluded`; the rest is known after both."""

    def __init__(self, scan: Scan, analysis: Analysis, qc: Qc) -> None:
        self.scan, self.analysis, self.texts = scan, analysis, exclusion_texts(qc)
        self._columns: dict[str, list[Any]] = {}
        self._methods = np.zeros(len(METHOD_NAMES), dtype=np.int64)
        self._reasons: dict[str, Counter[str]] = {"sample": Counter(), "snp": Counter()}
        self._sparse = 0

    def tables(self) -> Iterator[pa.Table]:
        """The rows of `association.parquet`."""
        for block in self.scan.blocks():
            tested, records = block.tested, block.records
            chosen, tails = self.scan.choose(tested)
            used = tested["results"]["method"][np.arange(len(chosen)), chosen]
            self._methods += np.bincount(used, minlength=len(self._methods))
            self._sparse += int(tested["sparse"].sum())
            autosomal = ~records["location"]["females_only"]
            kept = {
                "exclusions": records["exclusion"].copy(),
                "counts": records["counts"][autosomal],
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

    def excluded(self) -> Iterator[pa.RecordBatch]:
        """The rows of `excluded.tsv`."""
        samples, exclusions = self.analysis.excluded, self._joined("exclusions")
        yield self._rows("sample", text_array(list(samples)), text_array(list(samples.values())))
        variants, start = self.analysis.genotypes.variants.select(["snp", "excluded"]), 0
        for batch in variants.to_batches(1 << 16):
            codes = exclusions[start : start + batch.num_rows]
            start += batch.num_rows
            snps = batch.filter(to_arrow(codes > 0))
            why = pc.coalesce(snps["excluded"], self._texts_of(codes[codes > 0]))
            yield self._rows("snp", snps["snp"], why)

    def locations(self) -> Records:
        return self._joined("locations")

    def removed(self) -> pa.Table:
        """`snp`, `chromosome`, `reason` and `neg_log10_p` of the tested SNPs that a filter removed.

        Their `position` and `LOCATION` follow.
        """
        return pa.concat_tables(self._columns["removed"])

    def warnings(self) -> list[str]:
        """A scan with no SNP left is refused."""
        counts = np.bincount(self._joined("exclusions"), minlength=len(Exclusion))
        tested = int(counts[Exclusion.TESTED])
        warnings = check_scan(self._joined("counts"), self._reasons["snp"], tested=tested)
        for rule, meaning in DOUBTFUL.items():
            if (lost := counts[rule]) > USUAL_LOSS * (tested + lost):
                warnings.append(
                    f"{lost:,} of {tested + lost:,} SNPs were removed ({self.texts[rule]}). "
                    + meaning
                )
        return warnings

    def summary(self) -> dict[str, Any]:
        methods, analysed = self._methods, len(self.analysis.genotypes)
        # A sheet may list far more people than were genotyped.
        left_out = {
            why: n for why, n in self._reasons["sample"].most_common() if why != NO_GENOTYPES
        }
        by_model = zip(models.MODELS, self._joined("by_model").T, strict=True)
        return {
            "model": self.scan.model,
            "lambda": genomic_control(self._joined("tails")),
            "lambda_by_model": {model: genomic_control(tails) for model, tails in by_model},
            "lambda_dominance": genomic_control(self._joined("dominance")),
            "tested": int(methods.sum()),
            "genome_wide_hits": int((self._joined("tails") >= -np.log10(GENOME_WIDE)).sum()),
            "tests": {name: int(n) for name, n in zip(METHOD_NAMES, methods, strict=True) if n},
            "sparse": self._sparse,
            "null_model": self.scan.null.description.summary(),
            "snps_read": len(self.analysis.genotypes.variants),
            "excluded_snps": dict(self._reasons["snp"].most_common()),
            "samples_read": analysed + sum(left_out.values()),
            "samples_analysed": analysed,
            "excluded_samples": left_out,
        }

    def _joined(self, name: str) -> Any:
        return np.concatenate(self._columns[name])

    def _texts_of(self, codes: Any) -> pa.Array:
        return text_array([self.texts.get(code, "") for code in Exclusion]).take(to_arrow(codes))

    def _removed(self, block: Block) -> pa.Table:
        rows = np.flatnonzero(block.records["exclusion"] != Exclusion.TESTED)
        tails = self.scan.choose(take_records(block.records, rows))[1]
        rows, tails = rows[kept := tails > -np.log10(NOTEWORTHY)], tails[kept]
        records, variants = take_records(block.records, rows), block.variants.take(to_arrow(rows))
        columns = {name: variants[name] for name in ("snp", "chromosome")}
        columns |= {"reason": self._texts_of(records["exclusion"]), "neg_log10_p": to_arrow(tails)}
        columns["position"] = variants["position"]
        columns |= {
            name: to_arrow(records["location"][name].copy()) for name in LOCATION.names or ()
        }
        return pa.table(columns)

    def _rows(self, kind: str, names: pa.Array, why: pa.Array) -> pa.RecordBatch:
        counted = why.value_counts().tolist()
        self._reasons[kind].update({row["values"]: row["counts"] for row in counted})
        kinds = pa.repeat(text(kind), len(names))
        return pa.RecordBatch.from_arrays([kinds, names, why], EXCLUDED_COLUMNS)
