"""Write small studies, and run the steps up to the selection in this process."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
from bed_reader import to_bed

from lmlpipe.association.thresholds import refit_settings
from lmlpipe.pipeline.checks import check_later_stages
from lmlpipe.pipeline.steps import merge_scan, null_model, scan, select_snps
from tests.support import (
    Run,
    analysis_files,
    finished_job,
    load_config,
    prepare,
    run_step,
    write_study,
)

MODELS = ("codominant", "dominant", "recessive", "overdominant", "additive")
NO_QC = {"min_call_rate": 0, "min_sample_call_rate": 0, "min_maf": 0, "min_hwe_p": 0}
TAILS = [f"neg_log10_p_{model}" for model in MODELS]


@dataclass
class Results(Run):
    @property
    def tested(self):
        return self.table("association.parquet").set_index("snp")

    @property
    def reasons(self):
        return dict(self.table("excluded.tsv")[["id", "reason"]].values)

    @property
    def selected(self):
        return self.table("selected.tsv")["snp"].tolist()

    @property
    def config(self):
        return load_config(self.outdir.parent / "study.yaml")

    @property
    def analysis(self):
        return finished_job(self.config, self.outdir / "work").analysis

    def run(self, step, inputs, outputs, config=None, **options):
        """Run a later step, which is also given the analysis."""
        inputs = analysis_files(self.outdir / "work") | inputs
        run_step(step, config or self.config, inputs, outputs, **options)

    def summary(self, name):
        return json.loads((self.outdir / f"work/{name}.json").read_text())


def draw(random, frequencies, samples, missing=0.0):
    """(snps, samples) copies of the allele T, with -1 for no call."""
    genotypes = random.binomial(2, np.asarray(frequencies)[:, None], (len(frequencies), samples))
    return np.where(random.random(genotypes.shape) < missing, -1, genotypes)


def bed_study(folder, genotypes, y, columns={}, bim={}, order=slice(None), **phenotype):  # noqa: B006
    """The config of a study with the SNPs v0, v1... whose `columns` are there to be named."""
    folder.mkdir(parents=True, exist_ok=True)
    count, samples = genotypes.shape
    ids = np.array([f"s{index:06}" for index in range(samples)])
    properties = {
        "iid": ids[order],
        "sid": [f"v{index}" for index in range(count)],
        "chromosome": ["1"] * count,
        "bp_position": 1000 * np.arange(1, count + 1),
        "allele_1": ["T"] * count,
        "allele_2": ["C"] * count,
    }
    calls = np.where(genotypes < 0, -127, genotypes).astype(np.int8)
    to_bed(folder / "g.bed", calls.T[order].copy(), properties | bim)
    pd.DataFrame({"IID": ids, "y": y, **columns}).to_csv(folder / "s.tsv", sep="\t", index=False)
    if np.asarray(y).dtype.kind != "f":
        phenotype = {"type": "categorical", "control": "0"} | phenotype
    return {
        "genotypes": {"path": folder / "g.bed"},
        "phenotype": {"path": folder / "s.tsv", "id": "IID", "column": "y", **phenotype},
    }


def analyse(folder, study, shards=1, threads=1, **sections):
    config = load_config(write_study(folder, study | sections))
    out = folder / "results"
    work = out / "work"
    files = prepare(config, work, threads)
    check_later_stages(finished_job(config, work))

    def run(step, inputs, outputs, values=None, **wildcards):
        run_step(step, config, files | inputs, outputs, threads, values, **wildcards)

    fitted = {"null_model": work / "null_model.npz", "unadjusted": work / "unadjusted.npy"}
    run(null_model, {}, fitted | {"heritability": out / "heritability.tsv"})
    records = [work / f"{shard}.records" for shard in range(shards)]
    summaries = [path.with_suffix(".json") for path in records]
    for shard in range(shards):
        outputs = {"records": records[shard], "summary": summaries[shard]}
        run(scan, fitted, outputs, {"shards": shards}, scan_shard=shard)
    merged = {"association": out / "association.parquet", "locations": work / "tested.npy"}
    merged["removed"] = work / "removed.parquet"
    run(
        merge_scan,
        fitted | {"records": records, "summaries": summaries},
        merged | {"excluded": out / "excluded.tsv", "summary": work / "association.json"},
        {"refits": refit_settings(config)},
    )
    outputs = {name: out / f"{name}.tsv" for name in ("selected", "clumps", "withheld")}
    outputs |= {"table": work / "selected.parquet", "summary": work / "selection.json"}
    pd.DataFrame({"snp": ["hides one"]}).to_parquet(hiding := work / "hiding.parquet")
    run(select_snps, merged | {"null_alleles": hiding}, outputs)
    return Results(out, 0, "")
