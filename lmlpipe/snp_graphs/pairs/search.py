"""Count and test the pairs of a study, pooled, in each group and adjusted."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.arrow import one_array, text_array, to_arrow, to_numpy
from lmlpipe.samples.trait import Trait
from lmlpipe.settings.union import Union
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.pairs.columns import Columns, group_columns, pair_columns
from lmlpipe.snp_graphs.pairs.layout import graph_pairs

TABLES_AT_ONCE = 16_384
MAX_GROUP_TABLES = 50_000_000


class PairSearch:
    """`snps` has the graph's SNPs in map order, with the columns of `layout.graph_pairs`."""

    def __init__(
        self,
        genotypes: Genotypes,
        trait: Trait,
        snps: pa.Table,
        adjustment: Adjustment,
        settings: Union,
    ) -> None:
        self.adjustment, self.groups = adjustment, trait.group_names
        self.names, self.chromosomes, self.wild, self.mutant = (
            one_array(snps[name].cast(pa.string()))
            for name in ("snp", "chromosome", "wild", "mutant")
        )
        self.positions = to_numpy(snps["position"]) * genotypes.mapped
        self.null_alleles = to_numpy(snps["null_allele"])
        self.errors = 1 - to_numpy(snps["quality"]).astype(float)
        selected = to_numpy(snps["selected"])
        self.indices = np.where(selected, np.cumsum(selected) - 1, -1).astype(np.int32)
        self.pairs = graph_pairs(
            to_numpy(self.chromosomes.dictionary_encode().indices).astype(np.int64),
            self.positions,
            to_numpy(snps["tested_row"]),
            selected,
            to_numpy(snps["lead"]),
            settings,
        )
        if len(self.pairs) * len(self.groups) > MAX_GROUP_TABLES:
            raise InputError(
                f"{len(self.pairs):,} pairs in {len(self.groups)} groups are over the limit of "
                f"{MAX_GROUP_TABLES:,} tables. Lower union.window, select fewer SNPs, or merge "
                "groups."
            )
        self.counter = JointCounter(genotypes, {it: to_numpy(snps[it]) for it in SNP_COLUMNS})
        members = (trait.group_codes == group for group in range(len(self.groups)))
        self.masks = self.counter.masks([None, *members])

    def chunks(self, shard: int = 0, shards: int = 1) -> list[slice]:
        """With no pair at all, one empty chunk gives the tables their columns."""
        size = max(TABLES_AT_ONCE // len(self.masks), 1)
        return shard_chunks(max(len(self.pairs), 1), size, shard, shards)

    def __call__(self, chunk: slice) -> tuple[Columns, Columns]:
        """A row for each pair, and a row for each pair and group."""
        first, second = self.pairs[chunk]
        tables = self.counter.pairs(first, second, self.masks)
        rows = {"row_a": to_arrow(first.astype("i4")), "row_b": to_arrow(second.astype("i4"))}
        names = {f"snp_{end}": self.names.take(rows[f"row_{end}"]) for end in "ab"}
        for end in "ab":
            names[f"wild_{end}"] = self.wild.take(rows[f"row_{end}"])
            names[f"mutant_{end}"] = self.mutant.take(rows[f"row_{end}"])
        place = {
            "chromosome": self.chromosomes.take(rows["row_a"]),
            "distance": pc.if_else(
                to_arrow(self.positions[first] > 0),
                to_arrow(self.positions[second] - self.positions[first]),
                pa.nulls(len(first), pa.int64()),
            ),
            "index_a": self.indices[first],
            "index_b": self.indices[second],
        }
        errors = self.errors[first] + self.errors[second]
        found = pair_columns(
            self.counter.codes, first, second, tables, self.adjustment, len(self.pairs), errors
        )
        found["assay"] |= self.null_alleles[first] | self.null_alleles[second]
        pair, group = map(to_arrow, np.indices((len(first), len(self.groups))).reshape(2, -1))
        keys = {name: column.take(pair) for name, column in (names | rows).items()}
        keys["group"] = text_array(self.groups).take(group)
        return names | place | found | rows, keys | group_columns(tables[:, 1:])
