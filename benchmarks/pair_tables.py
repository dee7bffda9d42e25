"""Time the tables and the pooled search of 1,000,000 pairs against `plink1.9 --r2` on the same.

Both are whole processes on one thread; the target is at most 3 times PLINK's time. The pipeline's
own jobs, which add the groups, every check and the text files, are then timed with their memory.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import yaml
from lmlpipe.pipeline.config import load_config

from benchmarks.timing import LMLPIPE, Timing, time_process

TARGET = 3
POOLED_SEARCH = """
import sys
from pathlib import Path
from lmlpipe.genotypes.cohort import Cohort
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.snp_graphs.pairs.layout import list_pairs
from lmlpipe.lml.three_by_three.search import select_models
from lmlpipe.compute.parallel import shard_chunks
from lmlpipe.pipeline.steps.pair_files import SelectedSnps, TableWriter, as_table

snps = SelectedSnps.read(Path("work/selected.parquet"))
counter = JointCounter(Cohort(Path("work/cohort")), snps.numbers(*SNP_COLUMNS))
pairs = list_pairs(snps.chromosome_codes, snps.numbers("position")["position"], int(sys.argv[1]))
with TableWriter(Path("pooled.parquet")) as out:
    for chunk in shard_chunks(len(pairs), 16_384):
        first, second = pairs[chunk]
        found = select_models(counter.pairs(first, second, counter.everyone)[:, 0])
        names = ("model", "n", "deviance", "df", "p_value", "bic")
        out.write(as_table({"a": first, "b": second} | {it: getattr(found, it) for it in names}))
"""
FILES = {"cohort": "work/cohort", "selected": "work/selected.parquet", "pairs": "shard.parquet"}
# Each step's inputs beyond FILES, and its outputs.
STEPS = {
    "pair_search": ({}, {"pairs": "shard.parquet", "by_group": "groups.parquet"}),
    "merge_pairs": (
        {"by_group": "groups.parquet"},
        {"pairs": "p.tsv", "by_group": "g.tsv", "summary": "p.json"}
        | {"table": "p.parquet", "by_group_table": "g.parquet"},
    ),
    "union_graph": (
        {"pairs": "p.parquet", "by_group": "g.parquet"},
        {"graphml": "u.graphml", "svg": "u.svg", "png": "u.png"},
    ),
    "fit_windows": ({}, {"fits": "windows.parquet"}),
    "merge_windows": ({"fits": "windows.parquet"}, {"fits": "w.tsv", "table": "w.parquet"}),
    "fit_blocks": ({}, {"fits": "b.tsv", "table": "b.parquet"}),
}


def select_every_snp(folder: Path, samples: int, snps: int, window: int) -> Path:
    sizes = ["--samples", str(samples), "--snps", str(snps)]
    subprocess.run([*LMLPIPE, "simulate", folder, *sizes], check=True, capture_output=True)
    study = yaml.safe_load((folder / "study.yaml").read_text()) | {
        "qc": {"min_maf": 0, "min_hwe_p": 0},
        "selection": {"threshold": 1, "exact": False},
        "union": {"window": window},
        "shards": 1,
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    run = [*LMLPIPE, "run", folder / "study.yaml", "selected.tsv", "--cores", "1"]
    subprocess.run(run, check=True, capture_output=True, cwd=folder)
    return folder / "results"


def time_step(name: str, outdir: Path) -> Timing:
    inputs, outputs = STEPS[name]
    step = {"name": name, "settings": load_config([outdir.parent / "study.yaml"])}
    job = {"inputs": {key: [path] for key, path in (FILES | inputs).items()}, "outputs": outputs}
    job |= {"wildcards": {"shard": "0"}, "threads": 1}
    arguments = [json.dumps(step), json.dumps(job), f"{name}.log"]
    return time_process([sys.executable, "-m", "lmlpipe.pipeline.steps", *arguments], outdir)


def show(name: str, timing: Timing) -> None:
    seconds = f"{timing.seconds:.2f} s ({timing.cpu_seconds:.2f} s of CPU)"
    print(f"{name}: {seconds}, {timing.peak_mb:,.0f} MB", flush=True)


def compare(outdir: Path, window: int) -> float:
    plink = ["plink1.9", "--bfile", "../genotypes", "--r2", "--threads", 1, "--allow-no-sex"]
    plink += ["--ld-window", window, "--ld-window-kb", 1_000_000, "--ld-window-r2", 0]
    best = []
    for name, command in (
        ("plink1.9 --r2", plink),
        ("tables and pooled search", [sys.executable, "-c", POOLED_SEARCH, window]),
    ):
        # The first run compiles, and brings the file into the page cache.
        best.append(min((time_process(command, outdir) for _ in range(3)), key=lambda t: t.seconds))
        show(name, best[-1])
    with (outdir / "plink.ld").open() as lines:
        theirs = sum(1 for _ in lines) - 1
    ours, ratio = (
        pq.read_metadata(outdir / "pooled.parquet").num_rows,
        best[1].seconds / best[0].seconds,
    )
    print(f"{ours:,} pairs (PLINK {theirs:,}): {ratio:.2f} times PLINK's time (target {TARGET})")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000)
    parser.add_argument("--snps", type=int, default=100_200)
    parser.add_argument("--window", type=int, default=11)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outdir = select_every_snp(Path(folder) / "study", **vars(options))
        ratio = compare(outdir, options.window)
        for name in STEPS:
            show(f"job {name}", time_step(name, outdir))
    sys.exit(ratio > TARGET)


if __name__ == "__main__":
    main()
