"""Write a Bayesian network analysis into a folder: tables, figures, BIF files and a page."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from lmlpipe.bayesnet import to_bif
from lmlpipe.bayesnet.analysis import Analysis
from lmlpipe.bayesnet.summaries import COLUMNS, context_file, tables
from lmlpipe.io.exports import write_json, write_tsv
from lmlpipe.report import adjusted_ties
from lmlpipe.report.adjusted_ties import AdjustedTies
from lmlpipe.report.bayesnet import figures
from lmlpipe.report.bayesnet.beliefs import MOST_CARDS, beliefs_figure
from lmlpipe.report.bayesnet.columns import ABOUT
from lmlpipe.report.bayesnet.results import overview, result
from lmlpipe.report.page import Block, Bullets, Paragraph, Picture, Section, Table, write_page
from lmlpipe.report.style import save_figure
from lmlpipe.tables import CountTable

TITLE = "Bayesian network"
# A network shows arcs and paths. Whether a tie is direct is for an adjusted test to say.
RELATIONS = {"direct": "an arc", "indirect": "a path, but no arc", "independent": "no open path"}
CAPTIONS = {
    "arcs": "The best DAG's arcs, then the pairs that it leaves apart but that were joined at some "
    "equivalent sample size (ess) or in a tenth of the bootstrap replicates.",
    "target": "How each variable relates to the phenotype in the best DAG. By that DAG, one "
    "outside the Markov blanket tells nothing more once the blanket is known.",
    "separations": "Variables that are d-separated are independent, given the others named, in "
    "every distribution that fits the graph.",
    "queries": "Exact probabilities with 95% credible intervals, which take the graph as known. "
    "Subjects are those who match the evidence.",
    "multidags": "The score of each context, and of the whole multiDAG.",
    "multidag_arcs": "The arcs of each context. A small context has less power to show an arc.",
    "parameters": "Posterior means and 95% credible intervals, for one DAG of the class.",
}


def write_results(
    analysis: Analysis,
    folder: Path,
    subtitle: str,
    notes: Sequence[str] = (),
    back: str | None = None,
    ties: AdjustedTies | None = None,
) -> dict[str, pd.DataFrame]:
    """Write every file, and return the result tables by name. A study's panel has `ties`."""
    notes = [*notes, *analysis.notes]
    frames = tables(analysis)
    for name, frame in frames.items():
        write_tsv(frame, folder / f"{name}.tsv")
    write_json(result(analysis, frames, notes), folder / "result.json")
    (folder / "network.bif").write_text(to_bif(analysis.network), "utf-8")
    for number, subgroups in enumerate(analysis.multidags):
        for index, context in enumerate(subgroups.multidag.contexts):
            (folder / context_file(number, index)).write_text(to_bif(context.network), "utf-8")
    sections = _sections(analysis, frames, folder, notes, ties)
    write_page(folder / "report.html", TITLE, sections, subtitle, back)
    return frames


def write_no_result(
    table: CountTable,
    reason: str,
    folder: Path,
    notes: Sequence[str],
    subtitle: str = "",
    back: str | None = None,
) -> None:
    """Write empty tables, and say why there is no network."""
    for name, columns in COLUMNS.items():
        write_tsv(pd.DataFrame(columns=columns.split()), folder / f"{name}.tsv")
    content = {
        "status": reason,
        "variables": table.variables,
        "n": round(table.n),
        "dropped": table.dropped,
        "log_score": None,
        "arcs": [],
        "markov_blanket": [],
        "relations": [],
        "queries": [],
        "multidags": [],
        "notes": notes,
    }
    write_json(content, folder / "result.json")
    blocks = [Paragraph(reason, warning=True), *map(Paragraph, notes)]
    write_page(folder / "report.html", TITLE, [Section("Summary", blocks)], subtitle, back)


def _sections(
    analysis: Analysis,
    frames: dict[str, pd.DataFrame],
    folder: Path,
    notes: Sequence[str],
    ties: AdjustedTies | None,
) -> list[Section]:
    def picture(figure: Figure, name: str, caption: str, most: int | None = None) -> Block:
        save_figure(figure, folder / name)
        if most is not None and len(analysis.table.variables) > most:
            caption += f" Only {most} variables are drawn; the tables have all."
        return Picture(folder / f"{name}.svg", caption)

    def table(name: str) -> list[Block]:
        frame = frames[name]
        if "bootstrap" in frame and "level" not in frame:
            order = [column for column in ("in_best", "bootstrap") if column in frame]
            frame = frame.sort_values(order, ascending=False, kind="stable")
        if name == "target":
            frame = frame.replace({"relation": RELATIONS})
        if ties and name == "target":
            frame = ties.beside(frame.assign(of=analysis.plan.target), "of", "variable")
            frame = frame.drop(columns="of")
        if ties and name == "arcs":
            frame = ties.beside(frame, "from", "to")
        about = adjusted_ties.ABOUT | ABOUT[name]
        return [Table(frame, CAPTIONS[name], f"{name}.tsv", about=about)] * (len(frame) > 0)

    graph = picture(
        figures.graph_figure(analysis),
        "network",
        "The best equivalence class. An arrow points the same way in all its DAGs, or was "
        "required, or its reverse was forbidden. It is not a causal claim.",
        figures.MOST_NODES,
    )
    probabilities = table("queries")
    if analysis.before:
        caption = "Belief bars: each variable's probabilities in the best DAG."
        probabilities[:0] = [picture(beliefs_figure(analysis), "beliefs", caption, MOST_CARDS)]
    if analysis.answers and len(analysis.answers[0][1][0].levels) > 1:
        caption = "What is known of one probability, before and after the data."
        probabilities.append(picture(figures.density_figure(analysis), "density", caption))
    contexts = [
        picture(
            figures.multidag_figure(analysis, it),
            f"multidag_{number}",
            f"The best equivalence class within each level of {it.multidag.variable}, up to "
            f"{figures.MOST_CONTEXTS} levels. Width is bootstrap support.",
            figures.MOST_CONTEXT_NODES,
        )
        for number, it in enumerate(analysis.multidags, 1)
    ]
    warnings = [Paragraph(note, warning=True) for note in notes]
    export = Paragraph("The network in the Bayesian Interchange Format:", link="network.bif")
    sections = [
        *(ties.sections() if ties else []),
        Section("Summary", [Bullets(overview(analysis)), *warnings]),
        Section("Graph", [graph, *table("arcs")]),
        Section("Phenotype", table("target")),
        Section("Independence", table("separations")),
        Section("Probabilities", probabilities),
        Section("MultiDAGs", [*contexts, *table("multidags"), *table("multidag_arcs")]),
        Section("Parameters", [export, *table("parameters")]),
    ]
    return [section for section in sections if section.blocks]
