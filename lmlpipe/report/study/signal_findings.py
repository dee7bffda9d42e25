"""The terminal's sentences on loci, signals and interactions."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lmlpipe.io.exports import read_json
from lmlpipe.report.cells import display, p_text
from lmlpipe.report.study.interactions import interaction_effect, interaction_verdicts
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.signal_table import is_conditional
from lmlpipe.report.study.wording import counted, listed, sentence

MOST_LOCI_NAMED = 4
MOST_INTERACTIONS_NAMED = 3
CLEAR_MODE = 0.9


def signal_findings(results: Results) -> list[str]:
    loci, signals = map(results.signals, ("loci", "signals"))
    is_ancestry = read_json(results.files["signals"] / "summary.json")["ancestry"]
    said = list(_loci(results, loci, signals, is_ancestry))
    for text, found in interaction_verdicts(results):
        named = [
            _interaction(results, it)
            for it in found.head(MOST_INTERACTIONS_NAMED).to_dict("records")
        ]
        text += ". The strongest are" * (len(found) > len(named))
        said.append(sentence(f"{text}: {listed(named)}" if named else text))
    return said


def _loci(
    results: Results, loci: pd.DataFrame, signals: pd.DataFrame, is_ancestry: bool
) -> Iterator[str]:
    if loci.empty:
        return
    if is_ancestry:
        yield "The loci all mark the same difference in ancestry, so they are no separate signals."
        return
    searched = loci[loci["signals"] > 0].sort_values("neg_log10_p", ascending=False, kind="stable")
    found = counted(len(signals), "independent signal")
    if not results.mapped:
        yield f"The hits hold {found}. With no map, SNPs in nearby columns are taken as one locus."
    elif (most := results.config["signals"]["max_loci"]) < len(loci):
        yield f"The strongest {most:,} of {len(loci):,} loci hold {found}."
    else:
        yield f"The hits hold {found}."
    for locus in searched["locus"].head(MOST_LOCI_NAMED):
        first, *others = signals[signals["locus"] == locus].sort_values("signal").to_dict("records")
        text = _lead(first, results)
        if others:
            names = listed([other["snp"] for other in others])
            text += f" That locus also has the signal{'s' * (len(others) > 1)} of {names}."
        yield text


def _lead(signal: dict[Any, Any], results: Results) -> str:
    mapped, mode = results.mapped, signal["mode"]
    facts = [f"p = {p_text(signal['marginal_neg_log10_p'])}"]
    if is_conditional(signal):
        facts[0] += f", and {p_text(signal['neg_log10_p'])} given the signals near it"
    if mapped:
        facts.insert(0, f"at {results.units.place_text(signal['chromosome'], signal['position'])}")
    if gene := listed(signal["gene"].split(","), 2):
        distance = signal["gene_distance"]
        facts.append(
            f"{results.units.distance_text(distance)} from {gene}" if distance else f"in {gene}"
        )
    facts.append(f"a 95% credible set of {counted(signal['credible_set_size'], 'SNP')}")
    if mode and results.trait.outcomes == 1 and signal[f"probability_{mode}"] >= CLEAR_MODE:
        facts.append(f"best fitted as {mode}{' given those signals' * is_conditional(signal)}")
    where = f"On chromosome {signal['chromosome']} the" if mapped else "The"
    return f"{where} lead is {signal['snp']} ({'; '.join(facts)})."


def _interaction(results: Results, test: dict[Any, Any]) -> str:
    facts = [
        f"corrected p = {display(test['corrected_p'])}",
        interaction_effect(results, test).text,
    ]
    if test["same_locus"]:
        facts.append("within one locus, so an untyped SNP could give the same")
    return f"{test['a']} with {test['b']} ({'; '.join(filter(None, facts))})"
