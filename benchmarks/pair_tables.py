"""Time the search of 1,000,000 pairs against `plink1.9 --r2` on the same pairs.

All are whole processes on one thread, compared by CPU time. The targets are 3 times PLINK's time
for the tables and the pooled search, and 10 times for the search given the phenotype, two groups
and 10 components. The pipeline's own jobs, with every check and file, are then timed too.
"""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import yaml

from benchmarks.timing import LMLPIPE, Timing, time_process
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.pipeline.runner import keep_freed_memory
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.settings.loading import load_traits

TARGETS = {"pooled": 3, "adjusted": 10}
FILES = {
    "samples": "samples",
    "analysis": "analysis.msgpack",
    "checks": "structure/checks.npz",
    "association": "snps.parquet",
    "locations": "tested.npy",
    "selected": "snps.parquet",
    "null_alleles": "null_alleles.parquet",
    "snps": "graph_snps.parquet",
    "adjustment": "adjustment.npz",
    "pairs": "shard.parquet",
    "by_group": "groups.parquet",
}
# Each step's inputs and outputs beyond FILES.
STEPS = {
    "null_alleles": ({}, {"null_alleles": "null_alleles.tsv", "table": "null_alleles.parquet"}),
    "graph_snps": ({}, {}),
    "pair_search": ({}, {}),
    "merge_pairs": (
        {},
        {"pairs": "p.tsv", "by_group": "g.tsv", "summary": "p.json"}
        | {"parquet": "public.parquet", "beyond_ld": "beyond.tsv"}
        | {"table": "p.parquet", "by_group_table": "g.parquet"},
    ),
    "union_graph": (
        {"pairs": "p.parquet", "by_group": "g.parquet"},
        {"graphml": "u.graphml", "adjusted": "a.graphml", "svg": "u.svg", "png": "u.png"},
    ),
}


def select_every_snp(folder: Path, samples: int, snps: int, window: int) -> None:
    sizes = ["--samples", str(samples), "--snps", str(snps)]
    subprocess.run([*LMLPIPE, "simulate", folder, *sizes], check=True, capture_output=True)
    study = yaml.safe_load((folder / "study.yaml").read_text()) | {
        "qc": {"min_maf": 0, "min_hwe_p": 0},
        "union": {"window": window},
        "shards": 1,
    }
    # The graphs need no scan; the phenotype is adjusted for as a covariate.
    phenotype = study["phenotype"]
    phenotype |= {"enabled": False, "covariates": [phenotype["column"]]}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    run = [*LMLPIPE, "run", folder / "study.yaml", "snps.tsv", "--cores", "1"]
    subprocess.run(run, check=True, capture_output=True, cwd=folder)


def job_of(folder: Path, step: str) -> Job:
    config, work = load_traits([folder / "study.yaml"])[""], folder / "results" / "work"
    inputs, outputs = (
        {key: work / name for key, name in (FILES | it).items()} for it in STEPS[step]
    )
    inputs = {key: [path] for key, path in inputs.items()}
    return Job(inputs, outputs, config, {"shards": 1}, {"shard": "0"}, 1, config.genotypes.path)


def search(job: Job, adjusted: bool) -> None:
    from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
    from lmlpipe.io.arrow import one_array, to_numpy
    from lmlpipe.lml.three_by_three.search import select_models
    from lmlpipe.pipeline.steps.pair_files import TableWriter, as_table
    from lmlpipe.samples.variables import Variable
    from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
    from lmlpipe.snp_graphs.adjusted.design import make_design
    from lmlpipe.snp_graphs.adjusted.pairs import adjust_pairs
    from lmlpipe.snp_graphs.pairs.layout import list_pairs

    snps, study = pq.ParquetFile(job.input("selected")).read(), job.analysis
    locations = np.load(job.input("locations"))
    counter = JointCounter(study.genotypes, {it: locations[it].copy() for it in SNP_COLUMNS})
    chromosomes = to_numpy(one_array(snps["chromosome"].cast("string")).dictionary_encode().indices)
    pairs = list_pairs(chromosomes, to_numpy(snps["position"]), job.config.union.window)
    components = [Variable("PC", it) for it in study.structure.pcs.T]
    assert len(components) == 10
    design = make_design(
        len(study.genotypes), [*study.trait.covariates, study.trait.groups, *components]
    )
    with TableWriter(job.outputs["pairs"].with_name("searched.parquet")) as out:
        for chunk in shard_chunks(len(pairs), 8192):
            first, second = pairs[chunk]
            tables = counter.pairs(first, second, counter.everyone)[:, 0]
            found = select_models(tables)
            names = ("model", "n", "deviance", "df", "p_value", "bic")
            columns = {"a": first, "b": second} | {it: getattr(found, it) for it in names}
            if adjusted:
                arguments = first, second, tables, found.not_estimable, Adjustment(design)
                given = adjust_pairs(counter.codes, *arguments)
                columns |= {"adjusted": given.model, "tail": given.graphs.neg_log10_p}
            out.write(as_table(columns))


def timed(name: str, command: list[object], cwd: Path, runs: int, plink: Timing | None) -> Timing:
    best = min((time_process(command, cwd) for _ in range(runs)), key=lambda it: it.cpu_seconds)
    ratio = f", {best.cpu_seconds / plink.cpu_seconds:.1f} times PLINK's" if plink else ""
    print(f"{name}: {best.cpu_seconds:.2f} s of CPU{ratio}, {best.peak_mb:,.0f} MB", flush=True)
    return best


def compare(folder: Path, window: int, runs: int) -> bool:
    """Whether a target is missed. The first run compiles, and fills the page cache."""
    command = ["plink1.9", "--bfile", "genotypes", "--r2", "--threads", 1, "--allow-no-sex"]
    command += ["--ld-window", window, "--ld-window-kb", 1_000_000, "--ld-window-r2", 0]
    plink, missed = timed("plink1.9 --r2", command, folder, runs, None), False
    for part in (*TARGETS, *STEPS):
        command = [sys.executable, "-m", "benchmarks.pair_tables", "--part", part, folder]
        ours = timed(part, command, Path.cwd(), runs if part in TARGETS else 1, plink)
        missed |= part in TARGETS and ours.cpu_seconds > TARGETS[part] * plink.cpu_seconds
    with (folder / "plink.ld").open() as lines:
        ours = pq.read_metadata(folder / "results" / "work" / "searched.parquet").num_rows
        print(f"{ours:,} pairs (PLINK {sum(1 for _ in lines) - 1:,})")
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--snps", type=int, default=100_200)
    parser.add_argument("--window", type=int, default=11)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--part", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        part, folder = options.part[0], Path(options.part[1])
        # As every job of a run does.
        keep_freed_memory()
        if part in TARGETS:
            return search(job_of(folder, "pair_search"), part == "adjusted")
        return import_module(f"lmlpipe.pipeline.steps.{part}").run(job_of(folder, part))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "study"
        select_every_snp(folder, options.samples, options.snps, options.window)
        sys.exit(compare(folder, options.window, options.runs))


if __name__ == "__main__":
    main()
