"""Haplotypes: the user's sets, the sliding windows, and the verdict on each locus."""

from collections.abc import Iterator

import pandas as pd

from lmlpipe.report.cells import display, effect_cells, p_cells, p_text
from lmlpipe.report.page import Block, Heading, Paragraph, Table
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import counted, listed, number, sentence

MOST_SETS_SHOWN, MOST_NAMED = 50, 3
ANCHOR = "haplotypes"
WINDOW_KEY = {
    "corrected p": "for all the windows tried",
    "best SNP's p": "the smallest additive p-value of the window's own SNPs",
}


def under_locus(results: Results, locus: int) -> list[Block]:
    """The ordinary explanation of a locus with several signals."""
    pairs = _table(results, "signal_haplotypes")
    if (own := pairs[pairs["locus"] == locus]).empty:
        return []
    rows = own.to_dict("records")
    said, raising = rows[0], "risk" if results.trait.levels else "raising"
    phases = [
        f"The {raising} alleles {row['risk_a']} of {row['snp_a']} and {row['risk_b']} of "
        f"{row['snp_b']} are {row['phase']}: {row['frequency']:.1%} of haplotypes have both, "
        f"against {row['expected_frequency']:.1%} by chance."
        for row in rows[:MOST_NAMED]
    ]
    p = {
        name.removesuffix("_neg_log10_p"): p_text(it) or "n/a"
        for name, it in said.items()
        if "log10" in name
    }
    evidence = (
        f"The strongest haplotype is {said['haplotype']} (p = {p['haplotype']}). Given it, the "
        f"SNPs have p = {p['snps_given_haplotype']}; given the SNPs, a haplotype has p = "
        f"{p['haplotype_given_snps']}. All products of the leads together have p = "
        f"{p['interaction']}, and {p['interaction_given_haplotype']} given a haplotype. These only "
        "decide the verdict; for the interaction of two SNPs, quote their row under Interactions."
    )
    return [
        Heading("Haplotypes of the signals"),
        Paragraph(" ".join([*phases, sentence(said["verdict"])])),
        Paragraph(evidence, link="signal_haplotypes.tsv", aside=True),
        _set_table(results, said["snps"]),
    ]


def haplotype_blocks(results: Results) -> list[Block]:
    """The sets and windows that the settings ask for."""
    windows, blocks = _table(results, "haplotype_windows"), []
    for snps in _asked_for(results)["snps"].head(MOST_SETS_SHOWN):
        blocks.append(_set_table(results, snps))
    if len(windows):
        windows = windows.sort_values("neg_log10_p", ascending=False, kind="stable")
        columns = {"SNPs": windows["snps"].str.replace(",", ", "), "df": windows["df"]}
        columns |= {"p": p_cells(windows["neg_log10_p"]), "corrected p": windows["corrected_p"]}
        columns["best SNP's p"] = p_cells(windows["snp_neg_log10_p"])
        caption, marked = "The sliding windows, strongest first.", windows["finding"].tolist()
        table = pd.DataFrame(columns)
        blocks.append(Table(table, caption, "haplotype_windows.tsv", marked, about=WINDOW_KEY))
    return [Heading("Haplotypes", ANCHOR), *blocks] if blocks else []


def haplotype_findings(results: Results) -> Iterator[str]:
    loci = _table(results, "signal_haplotypes").drop_duplicates("locus")
    for verdict, own in loci.groupby("verdict", sort=False):
        where = f"{'loci' if len(own) > 1 else 'locus'} {listed(list(map(str, own['locus'])))}"
        yield f"At {where}, {verdict}."
    sets = _asked_for(results)
    for row in sets[sets["source"] == "set"].head(MOST_NAMED).itertuples():
        test = f"have a global p of {p_text(row.global_neg_log10_p)}" if row.df else "do not vary"
        yield f"The haplotypes of {listed(row.snps.split(','))} {test}."
    windows = _table(results, "haplotype_windows").dropna(subset="neg_log10_p")
    if len(windows):
        best, found = windows.loc[windows["neg_log10_p"].idxmax()], int(windows["finding"].sum())
        yield (
            f"Of {counted(len(windows), 'window')} of haplotypes, {number(found, 'none')} "
            f"{'are' if found > 1 else 'is'} significant, allowing for their number. The best is "
            f"{listed(best['snps'].split(','))} (corrected p = {display(best['corrected_p'])})."
        )


def best_windows(results: Results) -> pd.DataFrame:
    """The strongest significant one of each region."""
    windows = _table(results, "haplotype_windows")
    windows = windows[windows["finding"]].sort_values("neg_log10_p", ascending=False, kind="stable")
    return windows.drop_duplicates("region")


def haplotype_methods(results: Results) -> Iterator[str]:
    windows = _table(results, "haplotype_windows")
    if len(_table(results, "haplotypes")) or len(windows):
        yield (
            "Haplotype frequencies were estimated by EM, and each sample's expected copies were "
            "tested under the scan's model (Schaid et al. 2002), with rare haplotypes pooled."
        )
    if len(windows):
        yield (
            f"Windows of {results.config['haplotypes']['window']} consecutive SNPs were tested, "
            f"with Bonferroni's correction for all {len(windows):,}."
        )
    if len(_table(results, "signal_haplotypes")):
        yield (
            "In loci with several signals, the strongest haplotype of the leads was tested given "
            "their genotypes, and the genotypes given that haplotype."
        )


def _asked_for(results: Results) -> pd.DataFrame:
    sets = _table(results, "haplotypes").drop_duplicates("snps")
    return sets[sets["source"] != "signals"]


def _set_table(results: Results, snps: str) -> Table:
    rows, effect = _table(results, "haplotypes"), results.trait.effect
    rows = rows[rows["snps"] == snps]
    if len(rare := rows[rows["pooled"]]):
        levels = rare.iloc[: results.trait.outcomes]
        together = levels.assign(haplotype="rare", frequency=rare["frequency"].sum() / len(levels))
        rows = pd.concat([rows[~rows["pooled"]], together])
    columns = dict(rows.filter(["haplotype", "level", "frequency"]))
    title = f"{effect.replace('_', ' ').replace('beta', 'difference')} for each copy (95% interval)"
    columns[title] = effect_cells(rows[effect], rows["ci_lower"], rows["ci_upper"])
    columns["p"] = p_cells(rows["neg_log10_p"])
    first = rows.iloc[0]
    caption = f"The haplotypes of {snps.replace(',', ', ')}, each against the commonest."
    if first["df"]:
        caption += (
            f" Together they have p = {p_text(first['global_neg_log10_p'])} on {first['df']} df."
        )
    return Table(pd.DataFrame(columns), caption, "haplotypes.tsv", fixed=True)


def _table(results: Results, name: str) -> pd.DataFrame:
    return results.read(results.files["haplotypes"] / f"{name}.parquet")
