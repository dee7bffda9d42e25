"""A signal or listed SNP: the trait by genotype, genetic models, groups and interactions."""

from typing import Any

import numpy as np
import pandas as pd

from lmlpipe.report.cells import Cell, display, effect_cells, effect_text, p_cells, p_text
from lmlpipe.report.page import Block, Plot, Row, Table
from lmlpipe.report.study.effects import footnote, odds_ratio_cell
from lmlpipe.report.study.interactions import interaction_table, strongest_first
from lmlpipe.report.study.model_methods import effect_words
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.wording import quoted

MOST_LEVELS, MOST_GROUPS, MOST_VARIABLES, MOST_PARTNERS = 7, 30, 4, 8
BESIDE_OTHERS = (
    " The SNP stands alone here, so the other signals can make another model look best. Quote the "
    "mode and the effect given them, from the table at the top of the page."
)
Record = dict[Any, Any]


class SnpDetails:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.models = results.signals("genetic_models")
        self._values, self._rows = self.models.to_numpy(object), self.models.groupby("snp").indices
        self.groups = results.signals("group_effects")
        self.cells = results.signals("joint_effects").query("model != 'codominant'")
        self.interactions = strongest_first(results)

    def blocks(self, snp: str, conditional: bool = False) -> list[Block]:
        """`conditional` says that the SNP is a signal only given others."""
        models = self.models[self.models["snp"] == snp]
        blocks: list[Block] = []
        if len(models):
            table = self._model_table(snp, BESIDE_OTHERS * conditional)
            blocks.append(Row([self._by_genotype(snp, models), table]))
        by_variable = self.groups[self.groups["snp"] == snp].groupby("variable", sort=False)
        for _, groups in list(by_variable)[:MOST_VARIABLES]:
            blocks.append(self._by_group(snp, groups))
        by_exposure = self.cells[self.cells["snp"] == snp].groupby("variable", sort=False)
        blocks += [self._by_cell(cells) for _, cells in list(by_exposure)[:MOST_VARIABLES]]
        tests = self.interactions
        own = tests[(tests["a"] == snp) | ((tests["b"] == snp) & (tests["kind"] == "snp"))]
        if len(own):
            caption = f"Interactions of {snp}, strongest first."
            some = own.head(MOST_PARTNERS)
            blocks.append(interaction_table(self.results, some, caption, len(own)))
        return blocks

    def effects(self, snp: str, model: str) -> dict[str, Cell]:
        """The scan's effect under a model of one degree of freedom, by level."""
        parts = [(level, it) for (level, own), it in self._of(snp).items() if own == model]
        found = {}
        for level, records in parts[: MOST_LEVELS if self.results.trait.outcomes > 1 else 1]:
            cell, estimate = self._effect(records[-1], records), records[-1]
            found[str(level)] = Cell(cell.text, _json(estimate[self.results.trait.effect])[0])
        return found

    def _of(self, snp: str) -> dict[tuple[Any, str], list[Record]]:
        """A SNP's rows of `models`, by level and model."""
        parts: dict[tuple[Any, str], list[Record]] = {}
        for values in self._values[self._rows.get(snp, [])]:
            record = dict(zip(self.models.columns, values, strict=True))
            parts.setdefault((record.get("level", ""), record["model"]), []).append(record)
        return parts

    def _by_genotype(self, snp: str, models: pd.DataFrame) -> Plot:
        rows, name = models[models["model"] == "codominant"], f"{snp}_by_genotype"
        trait, levels = self.results.phenotype, self.results.trait.levels
        if not levels:
            means = [
                [f"{it.genotype} ({it.n:,})", *_json(it.mean, it.mean - it.se, it.mean + it.se)]
                for it in rows.itertuples()
            ]
            data = {"rows": means, "title": f"Mean {trait}", "ratios": False, "reference": None}
            caption = (
                f"The mean of {quoted(trait)} by genotype (samples), with one standard error on "
                "each side; not adjusted."
            )
            return Plot("intervals", name, data, caption)
        by_level = list(rows.groupby("level", sort=False))[:MOST_LEVELS]
        first = by_level[0][1]
        shares = [(levels[0], first["controls_share"])]
        shares += [(level, part["cases_share"]) for level, part in by_level]
        bars = {
            "groups": first["genotype"].tolist(),
            "series": [
                [self.results.level(level), share.fillna(0).round(4).tolist()]
                for level, share in shares
            ],
            "title": "Share of the level's samples",
        }
        return Plot("bars", name, bars, f"The genotypes in each level of {quoted(trait)}.")

    def _model_table(self, snp: str, remark: str) -> Table:
        levels, rows = self.results.trait.levels, []
        several, parts = self.results.trait.outcomes > 1, self._of(snp)
        shown = levels[1 : 1 + (MOST_LEVELS if several else 1)]
        for (level, model), records in parts.items():
            for record in records if level in shown or not levels else ():
                leads = record is records[0]
                row = {"level": record["level"] * leads} if several else {}
                row |= {"model": record["model"] * leads, "genotype": record["genotype"]}
                row |= self._counts(record) if levels else _means(record)
                if self.results.trait.ordered:
                    same = (it for (_, own), each in parts.items() if own == model for it in each)
                    others = [it for it in same if it["genotype"] == record["genotype"]]
                    for other in others[1:MOST_LEVELS]:
                        row |= self._counts(other)
                row[self._effect_title] = self._effect(record, records)
                row["p"] = p_cells([record["neg_log10_p"] if leads else np.nan])[0]
                has_aic = leads and not np.isnan(record["aic"])
                row["AIC"] = Cell(f"{record['aic']:.1f}", 0) if has_aic else None
                rows.append(row)
        frame = pd.DataFrame(rows)
        about = {
            "AIC": "lowest for the model that predicts best from this SNP alone; a "
            "signal's mode rests on its probabilities"
        }
        if several:
            about["p"] = "of all the levels together"
        return Table(
            frame.dropna(axis=1, how="all"),
            "Under each genetic model, adjusted as the scan is."
            + remark
            + footnote(frame[self._effect_title]),
            "genetic_models.tsv",
            about=about,
            fixed=True,
        )

    @property
    def _effect_title(self) -> str:
        return f"{effect_words(self.results.trait)} (95% interval)"

    def _counts(self, record: Record) -> dict[str, Cell]:
        trait = self.results.trait
        case = "this level" if trait.outcomes > 1 else record["level"]
        names = {"controls": trait.levels[0], "cases": case}
        return {
            f"{self.results.level(name)}, n (%)": Cell(
                f"{record[who]:,.0f} ({100 * record[f'{who}_share']:.1f})", 0
            )
            for who, name in names.items()
        }

    def _effect(self, record: Record, records: list[Record]) -> Cell:
        additive = record["model"] == "additive"
        if record is records[0] and not additive:
            return Cell("reference", 0)
        trait = self.results.trait
        estimate = record[trait.effect], record["ci_lower"], record["ci_upper"]
        if trait.effect != "odds_ratio" or trait.ordered:
            return Cell(effect_text(*estimate), 0)
        compared = [records[0], record]
        if additive:
            compared = self._of(record["snp"]).get((record["level"], "codominant"), [])
        counts = ([it[who] for it in compared] for who in ("controls", "cases"))
        return odds_ratio_cell(estimate, range(len(compared)), *counts)

    def _by_cell(self, cells: pd.DataFrame) -> Table:
        first, shown = cells.iloc[0], cells.head(2 * MOST_GROUPS)
        effects = effect_cells(
            *(shown[it] for it in (self.results.trait.effect, "ci_lower", "ci_upper"))
        )
        frame = shown[["group", "genotype", "n", "mean"]].copy()
        frame[self._effect_title] = [Cell("reference", 0), *effects[1:]]
        caption = (
            f"The {first['model']} model by {quoted(first['variable'])}. W is the major allele and "
            "M the minor, and the mean of a binary trait is its share of cases."
        )
        return Table(frame, caption, "joint_effects.tsv", total=len(cells), fixed=True)

    def _by_group(self, snp: str, groups: pd.DataFrame) -> Row:
        first, ratios = groups.iloc[0], bool(self.results.trait.levels)
        shown = groups.head(MOST_GROUPS)
        estimates = [shown[it] for it in (self.results.trait.effect, "ci_lower", "ci_upper")]
        rows = [[name, *_json(*it)] for name, *it in zip(shown["group"], *estimates, strict=True)]
        title = f"{effect_words(self.results.trait).capitalize()}, {first['model']} model"
        data = {"rows": rows, "title": title, "ratios": ratios, "reference": int(ratios)}
        variable, tail = quoted(first["variable"]), first["heterogeneity_neg_log10_p"]
        caption = f"The {first['model']} effect of {snp}'s minor allele within each {variable}."
        test = "Whether the effects differ could not be tested."
        if not np.isnan(tail):
            df = display(first["heterogeneity_df"])
            test = f"That the effects are equal has p = {p_text(tail)} on {df} df, uncorrected."
        frame = pd.DataFrame(
            {"group": shown["group"], "n": shown["n"], self._effect_title: effect_cells(*estimates)}
        )
        return Row(
            [
                Plot("intervals", f"{snp}_by_{first['variable']}", data, caption),
                Table(frame, test, "group_effects.tsv", total=len(groups), fixed=True),
            ]
        )


def _means(record: Record) -> dict[str, Any]:
    error = "" if np.isnan(record["se"]) else f" ({display(record['se'])})"
    return {"n": record["n"], "mean (standard error)": Cell(display(record["mean"]) + error, 0)}


def _json(*values: float) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values]
