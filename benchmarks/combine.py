"""Time and peak memory of `lmlpipe combine`, and PLINK 1.9's for the additive model alone.

Usage: python -m benchmarks.combine SCRATCH [--cohorts 10] [--snps 10000000] [--no-plink]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import LMLPIPE, time_process
from lmlpipe.association.export import write_summary_statistics
from tests.meta.folders import draw, folder, scan

TILE, ROWS_A_GROUP, CHROMOSOMES = 500, 50_000, 20


def write_cohort(path: Path, seed: int, snps: int) -> None:
    """A small scan, repeated along the genome, with a tenth of its SNPs left out and some hits."""
    random = np.random.default_rng(seed)
    frequencies = np.random.default_rng(0).uniform(0.05, 0.5, TILE)
    tile = scan(draw(random, frequencies, 1000), random.normal(size=1000))
    folder(path, tile)
    group, writer = pd.concat([tile] * (ROWS_A_GROUP // TILE), ignore_index=True), None
    total = round(snps / 0.9)
    for start in range(0, total, ROWS_A_GROUP):
        numbers = pd.Series(start + np.arange(ROWS_A_GROUP))
        rows = group.assign(snp="rs" + numbers.astype(str), position=100 * (numbers + 1))
        rows["chromosome"] = str(1 + start * CHROMOSOMES // total)
        rows.loc[0, ["beta_wm", "beta_mm", "neg_log10_p_codominant"]] = 0.3, 0.6, 9
        table = pa.Table.from_pandas(rows[random.random(len(rows)) < 0.9], preserve_index=False)
        writer = writer or pq.ParquetWriter(path / "association.parquet", table.schema)
        writer.write_table(table)
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--cohorts", type=int, default=10)
    parser.add_argument("--snps", type=int, default=10_000_000)
    parser.add_argument("--no-plink", action="store_true")
    given = parser.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    folders = [given.scratch / f"{given.snps}_{at}" for at in range(given.cohorts)]
    for seed, path in enumerate(folders, 1):
        if not path.exists():
            write_cohort(path, seed, given.snps)
    print("lmlpipe", time_process([*LMLPIPE, "combine", *folders, "--out", given.scratch / "out"]))
    if not given.no_plink:
        files = [path / "summary_statistics.tsv.gz" for path in folders]
        for file in files:
            write_summary_statistics(file.with_name("association.parquet"), file)
        command = [
            "plink1.9",
            "--meta-analysis",
            *files,
            "+",
            "qt",
            "--out",
            given.scratch / "meta",
        ]
        print("plink1.9", time_process(command))


if __name__ == "__main__":
    main()
