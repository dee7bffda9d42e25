"""The account of every sample and SNP that was left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.association.models import Note
from lmlpipe.association.records import Exclusion, exclusion_texts
from lmlpipe.genotypes.sense import check_scan
from lmlpipe.io.arrow import text, text_array, to_arrow
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.joining import NO_GENOTYPES
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Records

EXCLUDED_COLUMNS = ["kind", "id", "reason"]
# Genotyping faults seldom cost more than this share of a study's SNPs.
USUAL_LOSS = 0.05
# What it means when a rule removes many SNPs.
DOUBTFUL = {
    Exclusion.HARDY_WEINBERG: "If the samples come from several populations, name them in "
    "phenotype.groups.",
    Exclusion.MISSINGNESS: "Samples that differ in the trait seem to have been genotyped apart.",
}


class Accounts:
    """`add` all records in order, and go through `excluded`; the rest is known after both."""

    def __init__(self, analysis: Analysis, qc: Qc) -> None:
        self.analysis, self.texts = analysis, exclusion_texts(qc)
        self._kept: dict[str, list[Any]] = defaultdict(list)
        self._reasons: dict[str, Counter[str]] = {"sample": Counter(), "snp": Counter()}

    def add(self, records: Records) -> None:
        notes = records["results"]["notes"][records["exclusion"] == Exclusion.TESTED]
        counts = records["counts"][~records["location"]["females_only"]]
        self._keep(exclusions=records["exclusion"].copy(), counts=counts, notes=notes)

    def _keep(self, **columns: Any) -> None:
        for name, values in columns.items():
            self._kept[name].append(values)

    def _joined(self, name: str) -> Any:
        return np.concatenate(self._kept[name])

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
        if uneven := np.count_nonzero(self._joined("notes") & Note.ADDITIVE_ONLY):
            warnings.append(
                f"At {uneven:,} SNPs the samples' imputation quality goes with the trait, "
                "which would pass for dominance, so they have only the additive test. If batches "
                "were typed on different arrays, impute them together from the SNPs they share."
            )
        return warnings

    def summary(self) -> dict[str, Any]:
        analysed = len(self.analysis.genotypes)
        # A sheet may list far more people than were genotyped.
        left_out = {
            why: n for why, n in self._reasons["sample"].most_common() if why != NO_GENOTYPES
        }
        return {
            "tested": len(self._joined("notes")),
            "snps_read": len(self.analysis.genotypes.variants),
            "excluded_snps": dict(self._reasons["snp"].most_common()),
            "samples_read": analysed + sum(left_out.values()),
            "samples_analysed": analysed,
            "excluded_samples": left_out,
        }

    def _texts_of(self, codes: Any) -> pa.Array:
        return text_array([self.texts.get(code, "") for code in Exclusion]).take(to_arrow(codes))

    def _rows(self, kind: str, names: pa.Array, why: pa.Array) -> pa.RecordBatch:
        counted = why.value_counts().tolist()
        self._reasons[kind].update({row["values"]: row["counts"] for row in counted})
        kinds = pa.repeat(text(kind), len(names))
        return pa.RecordBatch.from_arrays([kinds, names, why], EXCLUDED_COLUMNS)
