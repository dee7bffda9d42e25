"""The tables that describe the signals, or the SNPs that the user listed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from lmlpipe.samples.variables import Variable
from lmlpipe.signals import interactions, tables
from lmlpipe.signals.genes import genes_within, nearest_gene
from lmlpipe.signals.interactions import Interaction
from lmlpipe.signals.scanned import Scanned
from lmlpipe.signals.tables import table

MOST_LISTED = 1_000
MOST_LEVELS = 5


@dataclass(frozen=True)
class Interactions:
    tests: pd.DataFrame
    group_effects: pd.DataFrame
    notes: list[str]


def with_genes(leads: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """The table `SIGNALS`."""
    places = zip(leads["chromosome"], leads["position"], strict=True)
    nearest = [nearest_gene(genes, *place) for place in places]
    found = pd.DataFrame(nearest, index=leads.index, columns=["gene", "gene_distance"])
    return table(leads.join(found), tables.SIGNALS)


def credible_sets(locus_snps: pd.DataFrame) -> pd.DataFrame:
    """A row for each member, the likeliest first."""
    members = locus_snps[locus_snps["signal"] > 0].sort_values(
        "probability", ascending=False, kind="stable"
    )
    columns = ["locus", "signal", "snp", "position", "probability", "neg_log10_p", "withheld"]
    return members.sort_values(["locus", "signal"], kind="stable")[columns]


def locus_genes(loci: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    rows = [
        gene | {"locus": locus["locus"]}
        for locus in loci[loci["signals"] > 0].to_dict("records")
        for gene in genes_within(genes, locus["chromosome"], locus["start"], locus["end"]).to_dict(
            "records"
        )
    ]
    return table(rows, tables.LOCUS_GENES)


def targets(
    scanned: Scanned, leads: pd.DataFrame, listed: Sequence[int]
) -> tuple[pd.DataFrame, list[str]]:
    """The `locus` of each lead and listed SNP, by row of the scan, strongest first; and notes."""
    tails = scanned.snps["neg_log10_p"].iloc[list(listed)].fillna(0)
    tails = tails.drop(leads["row"], errors="ignore").sort_values(ascending=False, kind="stable")
    chosen = pd.concat(
        [
            leads.set_index("row")[["locus", "neg_log10_p"]],
            tails.head(MOST_LISTED).to_frame().assign(locus=0),
        ]
    )
    note = f"Of the listed SNPs, only the strongest {MOST_LISTED:,} have tables of their own."
    chosen = chosen.sort_values("neg_log10_p", ascending=False, kind="stable")
    return chosen, [note] * (len(tails) > MOST_LISTED)


def find_interactions(
    scanned: Scanned,
    snps: pd.DataFrame,
    exposures: Sequence[Variable],
    groups: Variable | None,
    most_paired: int,
) -> Interactions:
    """For `snps` as `targets` gives them, of which the `most_paired` first are tested in pairs."""
    trait, notes = scanned.null.trait, []
    if trait.outcomes + 1 > MOST_LEVELS and len(snps):
        notes.append(f"Interactions are not tested for a trait of over {MOST_LEVELS} levels.")
        snps = snps.iloc[:0]
    paired = [] if scanned.is_ancestry else snps.index[:most_paired].tolist()
    if 1 < len(paired) < len(snps):
        notes.append(
            f"Only the strongest {len(paired):,} of {len(snps):,} SNPs were tested in pairs; see "
            "interactions.max_signals."
        )
    strata = {each.name: each for each in (*exposures, groups) if each and each.levels}
    tests: dict[tuple[int, int, int], dict[str, Any]] = {}
    effects: dict[int, list[dict[str, Any]]] = {row: [] for row in snps.index}
    # In map order, since a mixed model is fitted for each chromosome.
    for row in sorted(snps.index):
        name = scanned.snps["snp"].iloc[row]
        others = [other for other in paired if other > row] if row in paired else []
        if not (others or exposures or strata):
            continue
        fit, terms = scanned.fit(row), scanned.terms([row])[0]
        for at, exposure in enumerate(exposures):
            found = interactions.with_exposure(fit, terms, exposure)
            tests[0, row, at] = _row(name, exposure.name, "exposure", found, False)
        for other in others:
            found = interactions.with_snp(fit, scanned.terms([row, other]))
            same = snps.at[row, "locus"] == snps.at[other, "locus"] != 0
            tests[1, row, other] = _row(name, scanned.snps["snp"].iloc[other], "snp", found, same)
        for variable in strata.values() if trait.outcomes == 1 else ():
            rows = interactions.within_groups(fit, terms, variable, trait.effect)
            effects[row] += [{"snp": name} | each for each in rows]
    frame = table([tests[key] for key in sorted(tests)], tables.INTERACTIONS)
    for _, own in frame.groupby("kind"):
        frame.loc[own.index, "corrected_p"] = interactions.holm(
            own["robust_neg_log10_p"].to_numpy()
        )
    frame["finding"] = frame["corrected_p"] <= interactions.ALPHA
    by_group = [each for own in effects.values() for each in own]
    return Interactions(frame, table(by_group, tables.group_effect_columns(trait.effect)), notes)


def _row(a: str, b: str, kind: str, found: Interaction, same_locus: bool) -> dict[str, Any]:
    edges = {f"neg_log10_p_{edge}": tail for edge, tail in found.edge_tails.items()}
    return {"a": a, "b": b, "kind": kind, "same_locus": same_locus} | asdict(found) | edges
