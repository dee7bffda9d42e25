"""Which loci each of several traits has, and which of them overlap."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from lmlpipe.report.cells import Cell, MapUnits, p_cells, p_text
from lmlpipe.report.page import MOST_ROWS, Block, Heading, Plot, Table
from lmlpipe.report.study.loci import Loci
from lmlpipe.report.study.model_methods import effect_words
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_table import gene_text, signal_effect
from lmlpipe.report.study.snp_details import SnpDetails
from lmlpipe.report.study.wording import counted, listed, sentence

SHARED_KEY = {
    "extent": "of the overlapping loci together. Overlap alone does not show a common cause",
    "credible sets in common": "the SNPs that are in a credible set of both traits. With none, the "
    "causes probably differ; with some, they may be one, but that was not tested",
}


def locus_records(results: Results, loci: Loci) -> list[dict[str, Any]]:
    """What the page of several traits needs of one trait's strongest loci."""
    details, records = SnpDetails(results), []
    for locus in loci.all.head(MOST_ROWS).to_dict("records"):
        own = loci.signals_of(locus["locus"])
        record = {it: locus[it] for it in ("chromosome", "start", "end", "snp", "neg_log10_p")}
        record |= {"anchor": loci.link(locus["locus"]).target, "position": None}
        record |= {
            "gene": "",
            "effect": "",
            "set": [it for s in own for it in s["credible_set"].split(",")],
        }
        if own:
            what, effect = signal_effect(details, own[0])
            record |= {it: own[0][it] for it in ("snp", "position", "neg_log10_p")}
            record["gene"] = gene_text(own[0])
            record["effect"] = f"{effect_words(results.trait)} {effect.text}, {what}" * bool(
                effect.text
            )
        records.append(record)
    return records


class TraitLoci:
    """`traits` gives the `figures` of each trait's summary, by its name and its page."""

    def __init__(self, traits: Mapping[tuple[str, str], Mapping[str, Any]]) -> None:
        first = next(iter(traits.values()))
        self.names = [name for name, _ in traits]
        self.mapped, self.chromosomes = first["mapped"], first["chromosomes"]
        self.units = MapUnits(first["genetic_map"])
        self.cut = any(it["loci"] > len(it["places"]) for it in traits.values())
        loci = [
            {"trait": name, "page": page, "others": set()} | it
            for (name, page), figures in traits.items()
            for it in figures["places"]
        ]
        order = {name: at for at, name in enumerate(self.chromosomes)}
        self.loci = sorted(loci, key=lambda it: (order[it["chromosome"]], it["start"]))
        self.shared = [it for it in self._regions() if any(locus["others"] for locus in it)]

    def _regions(self) -> list[list[dict[str, Any]]]:
        """Runs of overlapping loci. Each locus learns the traits that it overlaps itself."""
        regions: list[list[dict[str, Any]]] = []
        active: list[dict[str, Any]] = []
        for locus in self.loci:
            active = [it for it in active if _overlap(it, locus)]
            if not active:
                regions.append([])
            for other in (it for it in active if it["trait"] != locus["trait"]):
                other["others"].add(locus["trait"])
                locus["others"].add(other["trait"])
            regions[-1].append(locus)
            active.append(locus)
        return regions

    def shared_count(self, trait: str) -> int:
        return sum(it["trait"] == trait and bool(it["others"]) for it in self.loci)

    def sentences(self) -> Iterator[str]:
        if len({it["trait"] for it in self.loci}) > 1:
            places = counted(len(self.shared), "place")
            yield sentence(f"loci of different traits overlap in {places}")

    def blocks(self) -> list[Block]:
        if not self.loci:
            return []
        shared: list[Block] = [Heading("Shared loci"), self._shared_table()] if self.shared else []
        return [*shared, Heading("Each trait's loci"), self._map(), self._locus_table()]

    def _shared_table(self) -> Table:
        columns: dict[str, Any] = {}
        if self.mapped:
            spans = (
                (it[0]["chromosome"], it[0]["start"], max(own["end"] for own in it))
                for it in self.shared
            )
            columns["extent"] = self.units.span_cells(*zip(*spans, strict=True))
        columns["traits"] = [
            listed([*dict.fromkeys(own["trait"] for own in it)], 12) for it in self.shared
        ]
        columns["leads"] = [
            listed(
                [f"{own['snp']} ({own['trait']}, p = {p_text(own['neg_log10_p'])})" for own in it],
                12,
            )
            for it in self.shared
        ]
        columns["credible sets in common"] = list(map(_in_common, self.shared))
        return Table(pd.DataFrame(columns), "In map order.", about=SHARED_KEY)

    def _locus_table(self) -> Table:
        loci = pd.DataFrame(self.loci)
        columns: dict[str, Any] = {
            "trait": loci["trait"],
            "lead": [Cell(it["snp"], None, it["anchor"], it["page"]) for it in self.loci],
        }
        if self.mapped:
            columns["position"] = [
                Cell("")
                if it["position"] is None
                else self.units.place_cells([it["chromosome"]], [it["position"]])[0]
                for it in self.loci
            ]
            columns["extent"] = self.units.span_cells(
                loci["chromosome"], loci["start"], loci["end"]
            )
        if loci["gene"].any():
            columns["nearest gene"] = loci["gene"]
        columns |= {"effect (95% interval)": loci["effect"], "p": p_cells(loci["neg_log10_p"])}
        columns["shared with"] = [listed(sorted(it)) for it in loci["others"]]
        caption = "Each locus by its first signal, or by its best hit if it was not searched."
        caption += f" Only each trait's strongest {MOST_ROWS:,} are compared." * self.cut
        return Table(pd.DataFrame(columns), caption, marked=list(map(bool, loci["others"])))

    def _map(self) -> Plot:
        loci = [
            [
                self.names.index(it["trait"]),
                *(self.chromosomes[it["chromosome"]][0] + it[end] for end in ("start", "end")),
                bool(it["others"]),
                f"{it['trait']}: {it['snp']}\np = {p_text(it['neg_log10_p'])}"
                + f"\n{self.units.span_text(it['chromosome'], it['start'], it['end'])}"
                * self.mapped,
                Cell("", None, it["anchor"], it["page"]).href,
            ]
            for it in self.loci
        ]
        chromosomes = [[name * self.mapped, *span] for name, span in self.chromosomes.items()]
        data = {"chromosomes": chromosomes, "traits": self.names, "loci": loci}
        return Plot(
            "traitLoci", "loci_of_traits", data, "Click a locus to open it in its trait's report."
        )


def _overlap(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """`one` starts first. SNPs with no position meet only themselves."""
    if not other["start"]:
        return bool(one["chromosome"] == other["chromosome"] and one["snp"] == other["snp"])
    return bool(one["chromosome"] == other["chromosome"] and one["end"] >= other["start"])


def _in_common(region: list[dict[str, Any]]) -> str:
    sets: dict[str, set[str]] = {}
    for locus in (it for it in region if it["set"]):
        sets.setdefault(locus["trait"], set()).update(locus["set"])
    if len(sets) < 2:
        return "not searched"
    said = [
        f"{a} and {b}: " * (len(sets) > 2) + listed(sorted(common), 3)
        for a, b in combinations(sets, 2)
        if (common := sets[a] & sets[b])
    ]
    return "; ".join(said[:6]) + "; and more" * (len(said) > 6) or "none"
