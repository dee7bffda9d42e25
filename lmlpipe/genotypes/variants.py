"""The records of all files in map order, with unique names and a reason for each one left out."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.chromosomes import (
    AFTER_AUTOSOMES,
    LAST_POSITION,
    NUMBER,
    PREFIX,
    count_autosomes,
    in_order,
    is_roman,
    normalise_chromosome,
    parse_region,
)
from lmlpipe.genotypes.store import UNKNOWN_ALLELE
from lmlpipe.io.arrow import one_array, text, text_array, to_arrow, to_numpy
from lmlpipe.samples.lists import read_snp_list
from lmlpipe.settings.genotypes import GenotypeFiles
from lmlpipe.settings.qc import Qc
from lmlpipe.stats.arrays import Flags, Integers

NO_NAME = (".", "")
OUTSIDE_REGIONS, OUTSIDE_KEEP_LIST = "not in the regions", "not in the keep list"
FAILED_FILTER, BELOW_QUALITY = "failing FILTER", "imputation quality below"
LOW_QUALITY = 0.3
COMPLEMENT = str.maketrans("ACGT", "TGCA")
NOT_DIPLOID = {
    "Y": "on Y",
    "MT": "mitochondrial",
    "W": "on the sex chromosome W",
    "Z": "on the sex chromosome Z",
}


class Variants:
    """Takes the store's columns, and `part` and `record`, for the records of all files."""

    def __init__(self, table: pa.Table, autosomes: int) -> None:
        self.notes: list[str] = []
        spelt = one_array(table["chromosome"].dictionary_encode().unify_dictionaries())
        spellings = spelt.dictionary.to_pylist()
        self.autosomes = count_autosomes(spellings, autosomes)
        if self.autosomes != autosomes:
            self.notes.append(
                f"Sex chromosomes are named, so numbers up to {self.autosomes} are autosomes."
            )
        normalised = [normalise_chromosome(name, self.autosomes) for name in spellings]
        # The chromosomes that are taken from PLINK's codes, with their spellings.
        self.coded = {
            read: name
            for name, read in zip(spellings, normalised, strict=True)
            if read in AFTER_AUTOSOMES and NUMBER.fullmatch(PREFIX.sub("", name))
        }
        if coded := sorted(f"{name} as {read}" for read, name in self.coded.items()):
            self.notes.append(
                f"Since genotypes.autosomes is {autosomes}, chromosome numbers are read as "
                f"PLINK's codes: {', '.join(coded)}."
            )
        self._chromosomes = in_order(normalised)
        self._rank_of = {name: rank for rank, name in enumerate(self._chromosomes)}
        ranks = np.array([self._rank_of[name] for name in normalised])[to_numpy(spelt.indices)]
        positions = to_numpy(table["position"])
        places = ranks << LAST_POSITION.bit_length() | np.clip(positions, 0, LAST_POSITION)
        if (order := _map_order(places, table)) is not None:
            table = table.take(to_arrow(order))
            ranks, positions, places = ranks[order], positions[order], places[order]
        self._table, self._places = table, places
        self._chromosome = text_array(self._chromosomes).take(to_arrow(ranks))
        ids = one_array(table["snp"])
        nameless = to_numpy(pc.is_in(ids, text_array(NO_NAME)))
        self.parts, self.records = to_numpy(table["part"]), to_numpy(table["record"])
        self._copies = self._in_several_files()
        # The first ALT of a line keeps its name, and so does a variant in the first of two files.
        yields = to_numpy(table["further"]).copy()
        for first, *others in self._copies:
            yields[others] |= [ids[row] == ids[first] for row in others]
        repeated = (_repeated(ids, ~yields) | yields) & ~nameless
        self._repeated_ids = pc.if_else(to_arrow(repeated), ids, pa.nulls(len(ids), ids.type))
        self._names = self._unique_names(ids, repeated | nameless)
        self._excluded = table["excluded"]
        self.usable: Flags = to_numpy(pc.is_null(self._excluded)).copy()
        self.on_x = self.on("X") & (not is_roman(self._chromosomes))
        self.zw = not self.on_x.any() and "Z" in self._chromosomes
        self.on_x |= self.on("Z") & self.zw
        self.exclude(positions < 0, "negative position, PLINK's mark for leaving it out")
        for name, reason in NOT_DIPLOID.items():
            self.exclude(self.on(name) & ~self.on_x, reason)

    def __len__(self) -> int:
        return len(self._table)

    def exclude(self, chosen: Flags, reason: str) -> None:
        """Give this reason to the chosen records that have none yet."""
        if (new := chosen & self.usable).any():
            self._excluded = pc.if_else(to_arrow(new), text(reason), self._excluded)
            self.usable &= ~new

    def apply_lists(self, qc: Qc) -> None:
        if qc.regions:
            self.exclude(~self._in_regions(qc.regions), OUTSIDE_REGIONS)
        if qc.keep_snps:
            self.exclude(~self._listed(qc.keep_snps, True), OUTSIDE_KEEP_LIST)
        if qc.drop_snps:
            self.exclude(self._listed(qc.drop_snps, False), "in the drop list")

    def apply_quality(self, settings: GenotypeFiles) -> None:
        """Leave out, or only count, the records that their files mark as poor."""
        failed, quality = (to_numpy(self._table[name]) for name in ("failed", "quality"))
        if count := np.count_nonzero(failed & self.usable):
            fate = (
                "analysed"
                if settings.keep_filtered
                else "left out; genotypes.keep_filtered keeps them"
            )
            self.notes.append(f"{count:,} records have a failing FILTER, and are {fate}.")
        if not settings.keep_filtered:
            self.exclude(failed, FAILED_FILTER)
        if least := settings.min_imputation_quality:
            self.exclude(quality < np.float32(least), f"{BELOW_QUALITY} {least:g}")
        # Where there are dosages, the scan judges them in the analysed samples.
        poor = (quality < np.float32(LOW_QUALITY)) & (to_numpy(self._table["r2"]) == 1)
        if count := np.count_nonzero(poor & self.usable):
            self.notes.append(
                f"{count:,} records have an imputation quality below {LOW_QUALITY}, and are "
                "analysed; genotypes.min_imputation_quality leaves them out."
            )

    def drop_copies(self) -> None:
        """Of one variant in several files, keep the first that is usable."""
        spare = np.zeros(len(self), dtype=bool)
        for rows in self._copies:
            if used := [self.parts[row] for row in rows if self.usable[row]]:
                spare[rows] = self.parts[rows] != used[0]
        poor, later = spare & marked_poor(self._excluded), spare & self.usable
        reason = text("another file has the same variant in better quality")
        self._excluded = pc.if_else(to_arrow(poor), reason, self._excluded)
        self.exclude(later, "the same variant is in an earlier file")
        if later.any():
            self.notes.append(
                f"{later.sum():,} records repeat a variant of an earlier file, which is used."
            )

    @cached_property
    def quality(self) -> NDArray[np.float32]:
        """The r² of each record's dosages, or else what its file says, or else 1."""
        r2, stated = (to_numpy(self._table[name]) for name in ("r2", "quality"))
        return np.where((r2 < 1) | np.isnan(stated), r2, stated)

    def records_of(self, part: int, on_x: bool) -> Integers:
        """A file's usable records on X, or off it, in map order."""
        return self.records[self.usable & (self.on_x == on_x) & (self.parts == part)]

    def by_chromosome(self, chosen: Flags) -> dict[str, Integers]:
        """The chosen rows of each chromosome that has any."""
        rows = np.flatnonzero(chosen)
        ranks = self._places[rows] >> LAST_POSITION.bit_length()
        starts = np.flatnonzero(np.diff(ranks, prepend=-1))
        groups = zip(ranks[starts], np.split(rows, starts[1:]), strict=False)
        return {self._chromosomes[rank]: own for rank, own in groups}

    def shared_by_files(self) -> Counter[tuple[int, int]]:
        """For two files, how many records have the same position or ID in both."""
        rows = np.flatnonzero(_tied(self._places))
        named = np.flatnonzero(to_numpy(self._repeated_ids.is_valid()))
        ids = to_numpy(self._repeated_ids.drop_null().dictionary_encode().indices)
        order = np.lexsort((self.parts[named], ids))
        shared = Counter[tuple[int, int]]()
        for keys, parts in (
            (self._places[rows], self.parts[rows]),
            (ids[order], self.parts[named][order]),
        ):
            pairs = np.sort(np.column_stack([parts[:-1], parts[1:]])[keys[:-1] == keys[1:]], axis=1)
            shared |= Counter(map(tuple, pairs[pairs[:, 0] != pairs[:, 1]].tolist()))
        return shared

    def table(self) -> pa.Table:
        return pa.table(
            {
                "snp": self._names,
                "chromosome": self._chromosome,
                **{
                    name: self._table[name]
                    for name in ("position", "allele1", "allele2", "part", "record")
                },
                "females_only": to_arrow(self.on_x),
                "excluded": self._excluded,
                "repeated_id": self._repeated_ids,
                "quality": to_arrow(self.quality),
            }
        )

    def _in_several_files(self) -> list[list[int]]:
        """The rows of each variant that several files hold, in the order of the files."""
        if not self.parts.any():
            return []
        rows = np.flatnonzero(_tied(self._places))
        rows = rows[np.argsort(self.parts[rows], kind="stable")]
        alleles = [
            self._table[name].take(to_arrow(rows)).to_pylist() for name in ("allele2", "allele1")
        ]
        sites: dict[tuple[int, tuple[str, ...]], list[tuple[int, str]]] = {}
        places = self._places[rows].tolist()
        for row, place, ref, alt in zip(rows.tolist(), places, *alleles, strict=True):
            if UNKNOWN_ALLELE not in (ref, alt):
                sites.setdefault((place, _allele_key(ref, alt)), []).append((row, ref))
        groups = []
        for own in sites.values():
            # A file that has both A>AT and AT>A shows that they are two variants.
            orders = {(self.parts[row], ref) for row, ref in own}
            are_two = len(orders) > len({part for part, _ in orders})
            for chosen in {ref for _, ref in own} if are_two else [None]:
                groups.append([row for row, ref in own if chosen in (None, ref)])
        return [own for own in groups if self.parts[own[0]] != self.parts[own[-1]]]

    def on(self, chromosome: str, start: int = 0, end: int = LAST_POSITION) -> Flags:
        chosen = np.zeros(len(self), dtype=bool)
        chosen[self._stretch(chromosome, start, end)] = True
        return chosen

    def _stretch(self, chromosome: str, start: int, end: int) -> slice:
        if chromosome not in self._rank_of or start > end:
            return slice(0)
        origin = self._rank_of[chromosome] << LAST_POSITION.bit_length()
        return slice(*np.searchsorted(self._places, [origin + start, origin + end + 1]))

    def _in_regions(self, regions: Sequence[str]) -> Flags:
        inside = np.zeros(len(self), dtype=bool)
        empty = []
        for region in regions:
            stretch = inside[self._stretch(*parse_region(region, self.autosomes))]
            stretch[:] = True
            if len(stretch) == 0:
                empty.append(region)
        if not inside.any():
            raise InputError(
                f"qc.regions: no SNP lies in {examples(regions)}. "
                f"The chromosomes are {examples(self._chromosomes, 30)}."
            )
        if empty:
            self.notes.append(f"No SNP lies in {examples(empty)} of qc.regions.")
        return inside

    def _listed(self, path: Path, required: bool) -> Flags:
        """A list may use a record's name in its file, or its name in the results."""
        wanted = text_array([name for name in read_snp_list(path) if name not in NO_NAME])
        found = pc.or_(pc.is_in(self._names, wanted), pc.is_in(self._table["snp"], wanted))
        if (required or len(wanted)) and not pc.any(found).as_py():
            raise InputError(
                f"{path} names no SNP of the study. It lists {examples(wanted[:3].to_pylist())}, "
                f"and the study's names are like {examples(self._names[:3].to_pylist())}."
            )
        for names in (self._names, self._table["snp"]):
            wanted = wanted.filter(pc.invert(pc.is_in(wanted, one_array(names.filter(found)))))
        if len(wanted):
            self.notes.append(f"{len(wanted):,} names in {path.name} are no SNP of the study.")
        return to_numpy(found)

    def _unique_names(self, names: pa.Array, unusable: Flags) -> pa.Array:
        if not unusable.any():
            return names
        self.notes.append(
            f"{unusable.sum():,} records have no ID or a repeated one, and are named "
            "chromosome:position:ref:alt."
        )
        site = [
            self._chromosome,
            *(one_array(self._table[name]) for name in ("position", "allele2", "allele1")),
        ]
        mask = to_arrow(unusable)
        pieces = [column.filter(mask).cast(pa.string()) for column in site]
        names = pc.replace_with_mask(names, mask, pc.binary_join_element_wise(*pieces, text(":")))
        if not (twins := _repeated(names)).any():
            return names
        seen: Counter[str] = Counter()
        numbered = []
        for name in names.filter(to_arrow(twins)).to_pylist():
            seen[name] += 1
            numbered.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        return pc.replace_with_mask(names, to_arrow(twins), text_array(numbered))


def marked_poor(reasons: pa.ChunkedArray) -> Flags:
    """The records that are left out only for what their files say of them, and could be hits."""
    found = pc.match_substring_regex(reasons, f"^({FAILED_FILTER}|{BELOW_QUALITY})")
    return to_numpy(pc.and_kleene(found, reasons.is_valid()))


def _allele_key(ref: str, alt: str) -> tuple[str, ...]:
    """The same for alleles in either order and on either strand."""
    flipped = [allele[::-1].translate(COMPLEMENT) for allele in (ref, alt)]
    return tuple(min(sorted([ref, alt]), sorted(flipped)))


def _repeated(names: pa.Array, counted: Flags | None = None) -> Flags:
    """The names that occur more than once among those `counted`."""
    indices = to_numpy(names.dictionary_encode().indices)
    return np.bincount(indices, counted)[indices] > 1


def _tied(places: Integers) -> Flags:
    """Which of these sorted records share a known position with another."""
    tied = np.zeros(len(places), dtype=bool)
    tied[1:] = (places[1:] == places[:-1]) & (places[1:] & LAST_POSITION != 0)
    tied[:-1] |= tied[1:].copy()
    return tied


def _map_order(places: Integers, table: pa.Table) -> Integers | None:
    """The order that sorts the records, or None if they are in it.

    Those of one site go by name, whatever the file's order. Unplaced ones keep the file's order.
    """
    if (places[1:] > places[:-1]).all():
        return None
    order = np.argsort(places, kind="stable")
    ordered = places[order]
    if (tied := _tied(ordered)).any():
        ties = table.select(["snp", "allele2", "allele1"]).take(to_arrow(order[tied]))
        ties = ties.add_column(0, "place", to_arrow(ordered[tied]))
        by_name = pc.sort_indices(ties, [(name, "ascending") for name in ties.column_names])
        order[tied] = order[tied][to_numpy(by_name)]
    return None if (order[1:] > order[:-1]).all() else order
