"""The report of several cohorts together."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from lmlpipe import __version__
from lmlpipe.association.selection import BEST, genomic_control
from lmlpipe.association.wald import EFFECT_KINDS
from lmlpipe.meta.combined import Combined
from lmlpipe.meta.facts import Kind
from lmlpipe.meta.replication import ALPHA
from lmlpipe.report.cells import Cell, MapUnits, effect_cells, effect_text, p_cells, p_text
from lmlpipe.report.network_drawing import shortened
from lmlpipe.report.page import (
    Block,
    Bullets,
    Heading,
    Panel,
    Panels,
    Paragraph,
    Picture,
    Section,
    Table,
    write_page,
)
from lmlpipe.report.study.effects import contrast
from lmlpipe.report.study.loci import MOST_LOCI
from lmlpipe.report.study.scan_figures import Quantiles, ScanPoints, manhattan, qq_plot
from lmlpipe.report.study.wording import counted, listed, number, quoted, sentence
from lmlpipe.report.style import BLUE, GREY, VERMILION, new_figure, save_figure, styled
from lmlpipe.signals.find import UNMAPPED_DISTANCE
from lmlpipe.stats.tails import Z_95

REFERENCES = [
    "Cochran 1954. The combination of estimates from different experiments. Biometrics 10, "
    "101-129.",
    "Higgins and Thompson 2002. Quantifying heterogeneity in a meta-analysis. Statistics in "
    "Medicine 21, 1539-1558.",
]
COHORT_KEY = {
    "levels": "from the baseline up; they are matched by this order",
    "lambda": "genomic control in that cohort alone",
    "shared": "its SNPs that another cohort has too",
    "other minor allele": "its minor allele is the major one of all cohorts together, so its "
    "dominant and recessive models change places",
    "other strand": "its alleles were read from the opposite strand",
    "ambiguous, mismatched": "left out; unaligned.tsv gives each one's reason",
    "unknown strand": "the A/T and C/G SNPs among the ambiguous ones",
}
LOCUS_KEY = {
    "direction": "the sign of the minor allele's additive effect in each cohort, or ? without one",
    "I²": "the share of the variation between cohorts that chance does not explain",
}
REPLICATION_KEY = {
    "tested": "the genetic model or the edges that the first cohort found, in its own alleles",
    "first cohort, others": "the strongest of those effects, as a difference or a log ratio",
    "corrected p": "one-sided, in the other cohorts alone, times the findings of that kind",
    "power": "of the other cohorts, for the end of the first cohort's interval that is nearer zero",
}


@dataclass(frozen=True)
class Tables:
    """The tables of these names. `loci` is indexed by each lead's row of the combined scan."""

    cohorts: pd.DataFrame
    loci: pd.DataFrame
    cohort_effects: pd.DataFrame
    replication: pd.DataFrame


def write_report(
    combined: Combined, tables: Tables, model: str, least: float, folder: Path
) -> list[str]:
    """Write the page and its figures, and give the sentences of its summary."""
    loci = tables.loci.sort_values("neg_log10_p", ascending=False, kind="stable")
    anchors = {it.snp: f"#locus-{it.locus}" for it in loci.head(MOST_LOCI).itertuples()}
    # The best of five tests is corrected so conservatively that its median says nothing.
    inflation = None if model == BEST else genomic_control(combined.points[-1])
    summary = list(_summary(tables, model, least, inflation))
    cohorts = tables.cohorts.rename(columns=lambda name: name.replace("_", " "))
    cohorts = cohorts if cohorts["levels"].any() else cohorts.drop(columns="levels")
    cohort_blocks: list[Block] = [
        Table(
            cohorts, "The cohorts, in the order given.", "cohorts.tsv", about=COHORT_KEY, fixed=True
        ),
        Paragraph("The variants that could not be aligned:", link="unaligned.tsv"),
    ]
    sections = [
        Section(
            "Summary", [*_loci(combined, loci, tables.cohort_effects, anchors), Bullets(summary)]
        ),
        Section("Cohorts", cohort_blocks),
        Section("Association", _scan(combined, model, least, inflation, anchors, folder)),
        Section("Loci", _forests(loci, tables.cohort_effects, folder)),
        Section("Replication", _replication(tables.replication, combined.cohorts[0].name)),
        Section("Methods", _methods(combined, tables, model, least)),
    ]
    title = f"Meta-analysis of {quoted(combined.cohorts[0].facts.trait)}"
    write_page(folder / "report.html", title, sections)
    return summary


def _units(combined: Combined) -> MapUnits:
    return MapUnits(combined.cohorts[0].facts.genetic_map)


def _summary(tables: Tables, model: str, least: float, inflation: float | None) -> Iterator[str]:
    cohorts, loci = tables.cohorts, tables.loci
    everyone = f"{counted(len(cohorts), 'cohort')} with {cohorts['samples'].sum():,} samples"
    yield sentence(f"{everyone} were combined by fixed effects")
    if len(traits := list(map(quoted, cohorts["trait"].unique()))) > 1:
        yield f"Their traits have different names, {listed(traits)}, and were taken to be one."
    if cohorts["levels"].str.casefold().nunique() > 1:
        orders = listed(list(map(quoted, cohorts["levels"].unique())))
        yield f"Their levels are named differently, and were matched in these orders: {orders}."
    if lost := int(cohorts[["ambiguous", "mismatched"]].to_numpy().sum()):
        yield sentence(f"{counted(lost, 'record')} could not be aligned; see unaligned.tsv")
    if cohorts["unknown_strand"].any():
        yield "If all cohorts read A/T and C/G SNPs from one strand, --same-strand keeps those."
    found = f"{counted(len(loci), 'locus', 'loci')} at p ≤ {p_text(least)}"
    yield f"The {model} test has {found}" + (
        f", and lambda is {inflation:.2f}." if inflation else "."
    )
    if len(loci) > loci["chromosome"].nunique():
        yield "Loci are told apart by distance alone, so a region of long LD counts as several."
    differ = loci["heterogeneity_neg_log10_p"] > np.log10(max(len(loci), 1) / ALPHA)
    if leads := loci["snp"][differ].tolist():
        yield f"The cohorts' effects differ at {listed(leads)}, allowing for the number of loci."
    for kind, own in tables.replication.groupby("kind", sort=False):
        held, rest = int(own["replicates"].sum()), own["verdict"][~own["replicates"]]
        text = f"Of {counted(len(own), str(kind))} in {quoted(cohorts['cohort'][0])}, "
        if not own["cohorts"].any():
            # Every scan tests all of its SNPs, but only some pairs.
            advice = " Give them its follow_up.tsv." * (kind != Kind.SIGNAL)
            yield f"{text}none was tested in the others.{advice}"
            continue
        text += f"{number(held, 'none')} replicate{'s' * (held < 2)}."
        verdicts = [f"{quoted(it)} for {number(n)}" for it, n in rest.value_counts().items()]
        yield text + f" The verdict is {listed(verdicts)}." * bool(verdicts)


def _methods(combined: Combined, tables: Tables, model: str, least: float) -> list[Block]:
    cohorts, first = tables.cohorts, combined.cohorts[0]
    distance = _units(combined).distance_text(first.facts.distance)
    apart = distance if combined.mapped else f"{UNMAPPED_DISTANCE} variants"
    text = (
        f"The results of {counted(len(cohorts), 'cohort')} ({cohorts['samples'].sum():,} samples) "
        f"were combined with lmlpipe {__version__}. Variants were matched by "
        f"{'position' if combined.mapped else 'name'} and alleles, and aligned to the minor allele "
        "of all cohorts together. Records that were ambiguous or mismatched were left out "
        f"({cohorts[['ambiguous', 'mismatched']].to_numpy().sum():,}). Effects were pooled by "
        "fixed effects with inverse-variance weights, and the two of the codominant model "
        "together, with their covariance. Heterogeneity was measured by Q (Cochran 1954) and I² "
        f"(Higgins and Thompson 2002). Hits of the {model} test at p ≤ {p_text(least)} that were "
        f"at most {apart} apart formed a locus."
    )
    if len(tables.replication):
        text += (
            f" The findings of {quoted(first.name)} were tested in the other cohorts alone, "
            "one-sided, with Bonferroni's correction for the findings of each kind."
        )
    return [Paragraph(text), Heading("References"), Bullets(REFERENCES)]


def _scan(
    combined: Combined,
    model: str,
    least: float,
    inflation: float | None,
    anchors: dict[str, str],
    folder: Path,
) -> list[Block]:
    names, chromosomes, positions, tails = combined.points
    rows, units = np.flatnonzero(np.isfinite(tails)), _units(combined)
    snps = pq.ParquetFile(combined.association).read(["snp"], use_threads=False)["snp"]
    tested, chromosomes, positions = tails[rows], chromosomes[rows], positions[rows]
    points = ScanPoints(
        names, chromosomes, positions, tested, tested >= least, lambda at: snps[rows[at]].as_py()
    )
    plot = manhattan(points, least, combined.mapped, units.million)
    save_figure(plot.figure, folder / "manhattan")
    save_figure(qq_plot([Quantiles(f"{model} test", tested, inflation)]), folder / "qq")
    spots = []
    for at, x, y, stop in zip(plot.rows, *plot.places().values(), strict=True):
        snp, place = points.name(at), units.place_text(names[chromosomes[at]], positions[at])
        text = f"{snp}{f' at {place}' * combined.mapped}\np = {p_text(tested[at])}"
        spots.append([x, y, text, int(stop), anchors.get(snp, 0)])
    return [
        Picture(
            folder / "manhattan.svg", f"Each SNP's combined p-value in the {model} test.", spots
        ),
        Picture(
            folder / "qq.svg",
            "The same against chance. Samples that are in two cohorts raise lambda.",
        ),
        Paragraph("Every SNP's additive result:", link="summary_statistics.tsv.gz"),
    ]


def _loci(
    combined: Combined,
    loci: pd.DataFrame,
    effects: pd.DataFrame,
    anchors: dict[str, str],
) -> list[Block]:
    if loci.empty:
        return []
    kind = next(it for it in EFFECT_KINDS if it in effects)
    pooled = effects[(effects["cohort"] == "") & (effects["model"] == "additive")]
    pooled = pooled.set_index("locus").reindex(loci["locus"])
    title = f"{kind.replace('_', ' ')} per minor allele (95% interval)"
    columns = {
        "locus": loci["locus"],
        "lead": [Cell(it, target=anchors.get(it)) for it in loci["snp"]],
        **(
            {"position": _units(combined).place_cells(loci["chromosome"], loci["position"])}
            if combined.mapped
            else {}
        ),
        "major/minor": loci["wild"] + "/" + loci["mutant"],
        "hits": loci["hits"],
        title: effect_cells(pooled[kind], pooled["ci_lower"], pooled["ci_upper"]),
        "p": p_cells(loci["neg_log10_p"]),
        "direction": loci["direction"],
        "I²": loci["heterogeneity_i2"],
        "heterogeneity p": p_cells(loci["heterogeneity_neg_log10_p"]),
    }
    caption = "The loci, the strongest first. They are formed by distance alone."
    caption += f" The first {MOST_LOCI} have a forest plot." * (len(loci) > MOST_LOCI)
    return [Table(pd.DataFrame(columns), caption, "loci.tsv", about=LOCUS_KEY)]


def _forests(loci: pd.DataFrame, effects: pd.DataFrame, folder: Path) -> list[Block]:
    if loci.empty:
        return [Paragraph("No SNP reaches the threshold.")]
    (folder / "forests").mkdir()
    panels = []
    for lead in loci.head(MOST_LOCI).itertuples():
        own, path = (
            effects[effects["locus"] == lead.locus],
            folder / "forests" / f"locus_{lead.locus}.svg",
        )
        pooled = own[own["cohort"] == ""].set_index("model")["neg_log10_p"].fillna(-1).round(6)
        models = dict.fromkeys(["additive", pooled.iloc[::-1].idxmax()])
        titles = {it: f"{it}: {contrast(it, lead.wild, lead.mutant)}" for it in models}
        save_figure(forest_plot(own, titles), path)
        caption = "Each cohort's effect with its 95% interval, and the combined one."
        caption += " The second model is the one with the smallest p." * (len(models) > 1)
        panels.append(
            Panel(
                f"locus-{lead.locus}", f"Locus {lead.locus}: {lead.snp}", [Picture(path, caption)]
            )
        )
    return [
        Panels("Locus", "loci", panels),
        Paragraph("Every lead's effects in each cohort:", link="cohort_effects.tsv"),
    ]


@styled
def forest_plot(effects: pd.DataFrame, titles: dict[str, str]) -> Figure:
    """From one lead's rows of `cohort_effects.tsv`, with a panel for each model in `titles`."""
    kind = next(it for it in EFFECT_KINDS if it in effects)
    count = effects["cohort"].nunique()
    figure = new_figure(1.5 + 4.5 * len(titles), 1.1 + 0.28 * count)
    panels = figure.subplots(1, len(titles), squeeze=False)[0]
    for axes, (model, title) in zip(panels, titles.items(), strict=True):
        own, lines = effects[effects["model"] == model], np.arange(count)
        figures = own[[kind, "ci_lower", "ci_upper"]].to_numpy()
        # Ratios are drawn by their logs, and labelled as ratios.
        middle, low, high = (figures if kind == "beta" else np.log(figures)).T
        axes.axvline(0, color=GREY, lw=0.8)
        axes.hlines(lines, low, high, color=[BLUE] * (count - 1) + [VERMILION])
        sizes = 8 + 60 * np.nan_to_num(((high - low)[-1] / (high - low)) ** 2)
        axes.scatter(middle[:-1], lines[:-1], sizes[:-1], BLUE, marker="s")
        axes.scatter(middle[-1:], lines[-1:], sizes[-1:], VERMILION, marker="D")
        names = [
            f"{shortened(it.cohort, 30) or 'combined'} (n = {it.n:,})" for it in own.itertuples()
        ]
        axes.set(
            ylim=(count - 0.4, -0.6), title=shortened(title, 60), xlabel=kind.replace("_", " ")
        )
        axes.set_yticks(lines, names if axes is panels[0] else [""] * count)
        beside = axes.secondary_yaxis("right")
        beside.set_yticks(lines, [effect_text(*row) for row in figures])
        beside.tick_params(length=0)
        beside.spines["right"].set_visible(False)
        if kind != "beta":
            ticks = _round_ratios(*np.exp(axes.get_xlim()))
            axes.set_xticks(np.log(ticks), [f"{it:.4g}" for it in ticks])
    return figure


def _round_ratios(low: float, high: float) -> list[float]:
    locator = MaxNLocator(5) if high < 5 * low else LogLocator(2, numticks=7)
    return [it for it in locator.tick_values(low, high) if low <= it <= high]


def _replication(found: pd.DataFrame, first: str) -> list[Block]:
    if found.empty:
        return [Paragraph(f"The first cohort, {quoted(first)}, has no finding to replicate.")]

    def effects(beta: pd.Series, se: pd.Series) -> list[Cell]:
        return effect_cells(beta, beta - Z_95 * se, beta + Z_95 * se)

    table = pd.DataFrame(
        {
            "kind": found["kind"],
            "of": [
                " with ".join(filter(None, pair))
                for pair in zip(found["a"], found["b"], strict=True)
            ],
            "tested": found["tested"],
            "verdict": found["verdict"],
            "first cohort": effects(found["first_effect"], found["first_se"]),
            "others": effects(found["effect"], found["se"]),
            "corrected p": found["corrected_p"],
            "power": found["power"],
        }
    )
    caption = (
        f"The findings of the first cohort, {quoted(first)}, judged in the other cohorts alone."
    )
    return [
        Table(
            table, caption, "replication.tsv", found["replicates"].tolist(), about=REPLICATION_KEY
        )
    ]
