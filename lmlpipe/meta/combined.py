"""The combined scan: written in one pass over the cohorts, and then looked up by variant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmlpipe.association.wald import effect_kind, numbers, tail_of_z
from lmlpipe.io.arrow import text_array, to_arrow, to_numpy
from lmlpipe.io.exports import write_tsv_batches
from lmlpipe.io.parquet_rows import read_rows
from lmlpipe.meta import pooling
from lmlpipe.meta.alignment import Aligner
from lmlpipe.meta.blocks import read_blocks
from lmlpipe.meta.cohort import Cohort
from lmlpipe.signals.find import UNMAPPED_DISTANCE
from lmlpipe.signals.loci import clumps
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.tails import Z_95

UNALIGNED = ["cohort", "snp", "chromosome", "position", "wild", "mutant", "maf", "reason"]
LOCUS_COLUMNS = ["snp", "position", "wild", "mutant", "maf", "neg_log10_p", "cohorts", "direction"]
LOCUS_COLUMNS += ["heterogeneity_i2", "heterogeneity_neg_log10_p"]


@dataclass(frozen=True)
class Combined:
    """`sources` is a file of each variant's row in each cohort, counted from 1.

    It is 0 where the cohort lacks the variant, and negative where its minor allele is the other.
    """

    cohorts: Sequence[Cohort]
    association: Path
    sources: Path

    def write(self, unaligned: Path, model: str, same_strand: bool = False) -> pd.DataFrame:
        """Write the tables, and give what became of each cohort's variants."""
        aligner = Aligner(self.cohorts, same_strand)
        turned_counts = np.zeros(len(self.cohorts), np.int64)
        write_tsv_batches(UNALIGNED, self._pass(aligner, model, turned_counts), unaligned)
        aligner.finish()
        facts = [cohort.facts for cohort in self.cohorts]
        return pd.DataFrame(
            {
                "cohort": [cohort.name for cohort in self.cohorts],
                "trait": [it.trait for it in facts],
                "levels": [" < ".join(it.levels) for it in facts],
                "samples": [it.samples for it in facts],
                "lambda": [it.inflation for it in facts],
                "snps": [pq.read_metadata(it.association).num_rows for it in self.cohorts],
                "shared": aligner.shared,
                "other_minor_allele": turned_counts,
                "other_strand": aligner.flipped,
                "ambiguous": aligner.ambiguous,
                "mismatched": aligner.mismatched,
                "unknown_strand": aligner.unknown_strand,
            }
        )

    def _pass(self, aligner: Aligner, model: str, counts: Integers) -> Iterator[pa.RecordBatch]:
        writer, count = None, len(self.cohorts)
        with self.sources.open("wb") as sources:
            for block in read_blocks(self.cohorts, pooling.columns_to_read(self.cohorts)):
                aligned = aligner.align(block)
                yield from aligned.left_out.to_batches()
                if not len(aligned.kept):
                    continue
                records, variants = block.records.take(to_arrow(aligned.kept)), aligned.variants
                cohorts, rows = block.cohorts[aligned.kept], block.rows[aligned.kept] + 1
                turned, maf = pooling.towards_minor(records, variants, aligned.swapped)
                table = pooling.pooled_table(records, cohorts, variants, turned, maf, count, model)
                writer = writer or pq.ParquetWriter(
                    self.association,
                    table.schema,
                    compression="none",
                    use_dictionary=[it.name for it in table.schema if it.type == pa.string()][1:],
                    write_statistics=["position", "neg_log10_p"],
                )
                writer.write_table(table)
                found = np.zeros((len(table), count), np.int32)
                found[variants, cohorts] = np.where(turned, -rows, rows)
                sources.write(found.data)
                counts += np.bincount(cohorts[turned], minlength=count)
        if writer:
            writer.close()

    @property
    def mapped(self) -> bool:
        return all(cohort.facts.mapped for cohort in self.cohorts)

    @cached_property
    def points(self) -> tuple[list[str], Integers, Integers, Floats]:
        """The chromosomes' names, and each variant's chromosome, position and -log10 p.

        Without a map the variants are on one chromosome, and their positions are their order.
        """
        file = pq.ParquetFile(self.association, read_dictionary=["chromosome"], pre_buffer=False)
        table = file.read(["chromosome", "position", "neg_log10_p"], use_threads=False)
        tails = to_numpy(table["neg_log10_p"])
        if not self.mapped:
            return [""], np.zeros(len(tails), np.int64), np.arange(len(tails)) + 1, tails
        names = table["chromosome"].unify_dictionaries().combine_chunks()
        return (
            names.dictionary.to_pylist(),
            to_numpy(names.indices),
            to_numpy(table["position"]),
            tails,
        )

    def loci(self, least: float, distance: int) -> pd.DataFrame:
        """Hits at most `distance` apart, in map order and indexed by their lead's row."""
        _, chromosomes, positions, tails = self.points
        distance = distance if self.mapped else UNMAPPED_DISTANCE
        found = clumps(chromosomes, positions, tails, tails >= least, distance)
        found.sort(key=lambda locus: locus.best)
        rows = np.array([locus.best for locus in found], np.int64)
        leads = read_rows(self.association, rows, ["chromosome", *LOCUS_COLUMNS]).to_pandas()
        return leads.set_axis(rows).assign(
            locus=np.arange(len(rows)) + 1,
            start=[positions[locus.hits[0]] for locus in found],
            end=[positions[locus.hits[-1]] for locus in found],
            hits=[len(locus.hits) for locus in found],
        )[["locus", "chromosome", "start", "end", "hits", *LOCUS_COLUMNS]]

    def rows_of(self, names: Sequence[str]) -> dict[str, int]:
        """The rows of those of the first cohort's SNPs that were not left out."""
        rows: dict[str, int] = {}
        wanted, start = text_array(list(names)), 0
        file = pq.ParquetFile(self.association, pre_buffer=False)
        for batch in file.iter_batches(columns=["snp"], use_threads=False):
            found = np.flatnonzero(to_numpy(pc.is_in(batch["snp"], wanted)))
            found = found[self._sources(found + start)[:, 0] != 0]
            names_found = batch["snp"].take(to_arrow(found)).to_pylist()
            rows |= dict(zip(names_found, (found + start).tolist(), strict=True))
            start += len(batch)
        return rows

    def in_cohorts(self, rows: Integers, as_first: bool = False) -> pd.DataFrame:
        """What each cohort has of these variants, by `row` and `cohort` number.

        That is its `snp`, its `n`, whether it is `turned`, and each model's `beta_` and `se_`.
        Effects are of the combined minor allele, or `as_first` of the first cohort's.
        """
        sources, columns = self._sources(rows), pooling.columns_to_read(self.cohorts)
        if as_first:
            sources = sources * np.sign(sources[:, :1])
        parts = []
        for number, (cohort, own) in enumerate(zip(self.cohorts, sources.T, strict=True)):
            order = np.argsort(np.abs(own))[np.count_nonzero(own == 0) :]
            records, turned = (
                read_rows(cohort.association, np.abs(own[order]) - 1, columns),
                own[order] < 0,
            )
            part = {"row": rows[order], "cohort": number, "snp": records["snp"].to_pylist()}
            part |= {"turned": turned, "n": numbers(records, "n")}
            part["n_additive"] = numbers(records, "n_additive")
            for model, (beta, se) in pooling.oriented(records, turned).items():
                part |= {f"beta_{model}": beta, f"se_{model}": se}
            parts.append(pd.DataFrame(part))
        return pd.concat(parts).set_index(["row", "cohort"]).sort_index()

    def cohort_effects(self, loci: pd.DataFrame) -> pd.DataFrame:
        """For each lead and one-effect model, a row for each cohort and a nameless one for all."""
        found = self.in_cohorts(loci.index.to_numpy()).reset_index()
        groups, kind = loci.index.get_indexer(found["row"]), effect_kind(self.cohorts[0].columns)
        names = [self.cohorts[number].name for number in found["cohort"]]
        parts = []
        for model in pooling.REVERSED:
            beta, se = (found[f"{it}_{model}"].to_numpy() for it in ("beta", "se"))
            n = found["n_additive" if model == "additive" else "n"].to_numpy() * np.isfinite(beta)
            mean, error, _ = pooling.pool(beta, se, groups)
            beta, se = np.r_[beta, mean], np.r_[se, error]
            leads = loci.iloc[np.r_[groups, np.arange(len(loci))]][["locus", "snp"]]
            limits = {"ci_lower": beta - Z_95 * se, "ci_upper": beta + Z_95 * se}
            parts.append(
                leads.assign(
                    model=model,
                    cohort=[*names, *[""] * len(loci)],
                    n=np.r_[n, np.bincount(groups, n)].astype(np.int64),
                    **{
                        name: pooling.on_scale(it, kind)
                        for name, it in ({kind: beta} | limits).items()
                    },
                    neg_log10_p=tail_of_z(beta / se),
                )
            )
        return pd.concat(parts, ignore_index=True).sort_values("locus", kind="stable")

    def _sources(self, rows: Integers) -> Integers:
        stored = np.memmap(self.sources, np.int32, "r").reshape(-1, len(self.cohorts))
        return np.array(stored[rows], np.int64)
