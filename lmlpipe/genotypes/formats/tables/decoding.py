"""Turn each SNP's tokens into calls, since what `A` or `-` means rests on the SNP's other cells."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lmlpipe.errors import examples
from lmlpipe.genotypes.dosages import Dosages
from lmlpipe.genotypes.formats.tables.cells import Kind, Reading, Tokens
from lmlpipe.genotypes.formats.tables.codings import Census, Coding
from lmlpipe.genotypes.formats.tables.grid import Grid, Site
from lmlpipe.genotypes.packing import HET, HOM_ALLELE1, HOM_ALLELE2, MISSING_CALL
from lmlpipe.genotypes.store import MULTI_ALLELIC, UNKNOWN_ALLELE, Block, Variant
from lmlpipe.stats.arrays import Flags

NOT_A_GENOTYPE = "a cell is not a genotype"
# Odd cells may be one genotype's own spelling, unless they are this rare or all three are there.
RARE, RARE_BESIDE_ALL_THREE = 0.02, 0.2


class Outcome(Enum):
    CALLED = auto()
    HAPLOID = auto()
    HALF = auto()
    MISSING = auto()
    ODD = auto()


class Rules(NamedTuple):
    """What holds for the whole table. `doubles` is whether it writes a homozygote as AA."""

    null_alleles: frozenset[str]
    failed_dashes: frozenset[Reading]
    doubles: bool
    labels: tuple[str, str] | None


class Plan(NamedTuple):
    """What each of a SNP's readings means. `doubt` is one that may be a deletion or no call."""

    alleles: list[str]
    calls: list[int]
    outcomes: list[Outcome]
    doubt: Reading | None


class Decoder:
    """Decodes a grid. Only the cells of the `study`'s samples decide anything."""

    def __init__(
        self, coding: Coding, census: Census, study: Flags, certainty: float | None
    ) -> None:
        self._study = slice(None) if study.all() else study
        self._cells: dict[Reading, str] = {}
        self._no_calls: Counter[str] = Counter()
        meanings = []
        for reading, cell in census.cells.items():
            meaning = coding.translate(reading)
            if meaning.kind == Kind.UNREADABLE:
                meaning = meaning._replace(text=cell)
            elif meaning.kind == Kind.MISSING:
                self._no_calls[cell] += census.counts[reading]
                meaning = Reading(Kind.MISSING)
            self._cells.setdefault(meaning, cell)
            meanings.append(meaning)
        self._certainty = certainty
        self._copies = np.array([coding.dosage(reading) for reading in census.cells], np.float32)
        self._meanings = list(self._cells)
        index = {meaning: at for at, meaning in enumerate(self._meanings)}
        self._meaning_of = np.array([index[meaning] for meaning in meanings])
        doubled, lone = (
            census.count(lambda it, kind=kind: it.kind == kind and _is_homozygous(it, coding))  # type: ignore[misc]
            for kind in (Kind.PAIR, Kind.LETTER)
        )
        self._rules = Rules(
            coding.null_alleles, census.failed_dashes, 20 * doubled > lone, coding.labels
        )
        self._odd: dict[str, str] = {}
        self._odd_count = 0
        self._lost: list[str] = []

    def blocks(self, grid: Grid) -> Iterator[Block]:
        sites = iter(grid.sites)
        for tokens in grid.tokens():
            copies, tokens = self._copies[tokens], self._meaning_of[tokens]
            calls, haploid = np.empty(tokens.shape, np.uint8), np.zeros(tokens.shape, bool)
            totals: Counter[Outcome] = Counter()
            variants = [
                self._decode(next(sites), *rows, totals)
                for rows in zip(tokens, calls, haploid, strict=True)
            ]
            if not (copies % 1 > 0).any():
                yield Block(variants, calls, totals[Outcome.HALF], haploid)
                continue
            from lmlpipe.genotypes.probabilities import likeliest

            dosages = Dosages.of_copies(copies)
            called = likeliest(dosages, self._certainty)
            yield Block(variants, called.calls, imputed=called, dosages=dosages)

    def notes(self, name: str) -> list[str]:
        """Once all blocks are read."""
        notes = []
        if words := [it for it, _ in (+self._no_calls).most_common() if it not in ("", "NA")]:
            notes.append(f"In {name}, cells of {examples(words, 8)} mean no call.")
        if self._odd:
            shown = ", ".join(f"{cell!r} at {snp}" for cell, snp in list(self._odd.items())[:5])
            notes.append(
                f"{self._odd_count:,} cells of {name} are odd, and count as missing: {shown}."
            )
        if self._lost:
            shown = ", ".join(self._lost[:10])
            notes.append(f"{len(self._lost):,} SNPs of {name} are left out for a cell: {shown}.")
        return notes

    def _decode(
        self,
        site: Site,
        tokens: Tokens,
        calls: np.ndarray,
        haploid: Flags,
        totals: Counter[Outcome],
    ) -> Variant:
        tally = np.bincount(tokens[self._study])
        present = tally.nonzero()[0]
        readings = tuple(self._meanings[token] for token in present.tolist())
        counts = tally[present].tolist()
        plan = _plan(readings, site.declared, self._rules)
        lookup = np.full(tokens.max() + 1, MISSING_CALL, dtype=np.uint8)
        lookup[present] = plan.calls
        lookup.take(tokens, out=calls)
        if Outcome.HAPLOID in plan.outcomes:
            haploid[:] = np.isin(tokens, present[[it is Outcome.HAPLOID for it in plan.outcomes]])
        excluded = site.variant.excluded or self._fault(site, readings, counts, plan)
        if not excluded:
            for outcome, count in zip(plan.outcomes, counts, strict=True):
                totals[outcome] += count
        alleles = plan.alleles or [UNKNOWN_ALLELE]
        if tuple(alleles) == self._rules.labels and site.ref and site.alt:
            alleles = [site.ref, site.alt]
        others = ",".join(alleles[1:]) or UNKNOWN_ALLELE
        return site.variant._replace(allele1=others, allele2=alleles[0], excluded=excluded)

    def _fault(
        self, site: Site, readings: tuple[Reading, ...], counts: list[int], plan: Plan
    ) -> str | None:
        snp = site.variant.snp
        if len(site.declared) > 2:
            return MULTI_ALLELIC
        if len(plan.alleles) > 2:
            cells = [(n, it) for n, it in zip(counts, readings, strict=True) if it.alleles]
            copies = Counter(
                {a: sum(n for n, it in cells if a in it.alleles) for a in plan.alleles}
            )
            rarest = min(+copies, key=copies.__getitem__)
            cell = next(self._cells[it] for _, it in cells if rarest in it.alleles)
            self._lost.append(f"{snp} ({cell!r})")
            return MULTI_ALLELIC
        if plan.doubt:
            self._lost.append(f"{snp} ({plan.doubt.text!r})")
            return f"{plan.doubt.text!r} may be a deletion or no call"
        if Outcome.ODD not in plan.outcomes:
            return None
        odd = Counter(
            {
                it.text: n
                for it, n in zip(readings, counts, strict=True)
                if it.kind == Kind.UNREADABLE
            }
        )
        share = RARE_BESIDE_ALL_THREE if len({*plan.calls}) == 4 else RARE
        if odd.total() > max(1, share * sum(counts)):
            cell = odd.most_common(1)[0][0]
            self._lost.append(f"{snp} ({cell!r})")
            return f"{NOT_A_GENOTYPE}: {cell!r}"
        self._odd = self._odd | {cell: snp for cell in odd if len(self._odd) < 5}
        self._odd_count += odd.total()
        return None


def _is_homozygous(reading: Reading, coding: Coding) -> bool:
    return len(set(reading.alleles)) == 1 and reading.alleles[0] not in coding.null_alleles


@lru_cache(maxsize=65_536)
def _plan(readings: tuple[Reading, ...], declared: frozenset[str], rules: Rules) -> Plan:
    seen = {allele for reading in readings for allele in reading.alleles} - rules.null_alleles
    seen -= {"H"} if Reading(Kind.LETTER, ("H", "H")) in readings else set()
    if not declared and Reading(Kind.LETTER, ("+", "+")) in readings:
        declared = frozenset(seen if len(seen) == 2 else "+-")
    # In A:- beside A:A and no other base, the dash is a deletion and not half a call.
    is_deletion = len(seen) == 1 and Reading(Kind.PAIR, tuple(sorted(["-", *seen]))) in readings
    null = (
        rules.null_alleles - {"-"}
        if "-" in declared or (is_deletion and not declared)
        else rules.null_alleles
    )
    doubts = [] if declared or "-" in null else [it for it in readings if it in rules.failed_dashes]
    # Sequenom writes A, AG and G. Only beside AA or GG is a lone letter a haploid call.
    doubled = rules.doubles and any(
        it.kind == Kind.PAIR and it.alleles[0] == it.alleles[1] and it.alleles[0] in seen
        for it in readings
    )
    genotypes, outcomes = [], []
    for reading in readings:
        alleles, is_lone = reading.alleles, reading.kind == Kind.LETTER
        if is_lone and alleles[0] == "0" and len(declared) == 2 and declared & {"+", "-"}:
            alleles = tuple(declared)
        if is_lone and alleles[0] == "H":
            # Whichever two alleles the SNP has.
            alleles = (*sorted(declared or seen), "H")[:2] if declared or seen else ()
        known = sum(allele not in null for allele in alleles)
        if not alleles:
            outcomes.append(Outcome.ODD if reading.kind == Kind.UNREADABLE else Outcome.MISSING)
        elif is_lone and doubled and len(set(alleles)) == 1:
            outcomes.append(Outcome.HAPLOID if alleles[0] in seen else Outcome.MISSING)
        else:
            outcomes.append((Outcome.MISSING, Outcome.HALF, Outcome.CALLED)[known])
        genotypes.append(alleles if outcomes[-1] in (Outcome.CALLED, Outcome.HAPLOID) else ())
    order = sorted({allele for genotype in genotypes for allele in genotype})
    if order and rules.labels and set(order) <= set(rules.labels):
        order = list(rules.labels)
    by_copies = (HOM_ALLELE1, HET, HOM_ALLELE2)
    calls = [by_copies[it.count(order[0])] if it else MISSING_CALL for it in genotypes]
    return Plan(order, calls, outcomes, doubts[0] if doubts and "-" in rules.null_alleles else None)
