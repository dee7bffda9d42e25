"""Search jointly each set of SNPs that the user names, with or without the phenotype."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.labels import genotype_labels
from lmlpipe.io.arrow import text_array
from lmlpipe.io.exports import write_tsv
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.tables import CountTable

SCHEMA = pa.schema(
    [
        ("set", pa.int64()),
        ("variables", pa.string()),
        ("n", pa.int64()),
        *((name, pa.string()) for name in ("search", "missing_edges", "independences", "expanded")),
        ("deviance", pa.float64()),
        ("df", pa.int64()),
        *((name, pa.float64()) for name in ("p_value", "bic", "min_expected", "bootstrap_p")),
        ("verdict", pa.string()),
        ("notes", pa.string()),
        ("constraint_p", pa.float64()),
    ]
)

Variable = tuple[Sequence[str], NDArray[Any]]  # level names, and each sample's level or -1

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    sets = job.config.union.sets
    figures = job.outputs["sets"].with_name("sets")
    figures.mkdir(exist_ok=True)
    variables = _variables(job, sets) if sets else {}
    rows = []
    for number, names in enumerate(sets, start=1):
        row = {"set": number, "variables": ",".join(names)}
        try:
            row |= _search(job, _table(names, variables), figures / str(number))
        except InputError as problem:
            log.warning("union.sets: set %d was not searched. %s", number, problem)
            row |= {"verdict": "not searched", "notes": str(problem)}
        rows.append(row)
    table = pa.Table.from_pylist(rows, SCHEMA)
    pq.write_table(table, job.outputs["table"])
    write_tsv(table, job.outputs["sets"])


def _variables(job: Job, sets: Sequence[Sequence[str]]) -> dict[str, Variable]:
    """Every variable that the sets name, but for a quantitative phenotype."""
    genotypes = job.analysis.genotypes
    trait = job.analysis.trait
    names = sorted({name for names in sets for name in names} - {trait.name})
    tested = pq.read_table(job.input("association"), columns=["snp", "wild", "mutant"])
    rows = pc.index_in(text_array(names), tested["snp"]).to_pylist()
    if absent := [name for name, row in zip(names, rows, strict=True) if row is None]:
        raise InputError(
            f"union.sets: {examples(absent)} is not among the SNPs tested. Check the spelling, "
            "and look in excluded.tsv for a reason."
        )
    locations = np.load(job.input("locations"), mmap_mode="r")[rows]
    snps = tested.take(rows).to_pylist()
    variables: dict[str, Variable] = {}
    for snp, codes in zip(snps, genotypes.genotypes(locations), strict=True):
        both, wild, mutant = genotype_labels(snp["wild"], snp["mutant"])
        variables[snp["snp"]] = (both, f"D[{wild}]", f"R[{mutant}]"), codes
    if trait.levels:
        variables[trait.name] = trait.levels, trait.phenotype.values
    return variables


def _table(names: Sequence[str], variables: Mapping[str, Variable]) -> CountTable:
    if not variables.keys() >= set(names):
        raise InputError("The phenotype is quantitative, and a graph needs levels.")
    codes = np.column_stack([variables[name][1] for name in names])
    return CountTable.from_codes(codes, {name: variables[name][0] for name in names})


def _search(job: Job, table: CountTable, figure: Path) -> dict[str, Any]:
    # Most studies name no set, and then need none of these slow imports.
    from lmlpipe.lml.checks import check_fit
    from lmlpipe.lml.searches.search import search_graph
    from lmlpipe.report.lml.figure import graph_figure
    from lmlpipe.report.style import save_figure

    search = search_graph(table)
    fit = search.fit
    budget = job.config.uncertainty
    checks = check_fit(fit, budget.resamples, job.config.seed, budget.max_seconds)
    save_figure(graph_figure(fit), figure)
    return {
        "n": round(table.n),
        "search": search.method,
        "missing_edges": "+".join(map(":".join, fit.missing_edges)) or "none",
        "independences": "; ".join(fit.independences),
        "expanded": ",".join(fit.expanded),
        "deviance": fit.deviance,
        "df": fit.df,
        "p_value": fit.p_value,
        "bic": fit.bic,
        "min_expected": round(fit.min_expected, 6),
        "bootstrap_p": checks.bootstrap_p,
        "constraint_p": fit.constraint_p,
        "verdict": checks.verdict,
        "notes": " ".join([*search.notes, *checks.notes]),
    }
