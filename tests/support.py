"""Find the optional data and programs, and run studies as users do."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import yaml

from lmlpipe.pipeline.steps import analysis, ingest, samples, structure
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.table_columns import used_columns
from lmlpipe.settings.loading import load_traits

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("LMLPIPE_TEST_DATA", ROOT.parent / "shared"))
LMLPIPE = [sys.executable, "-m", "lmlpipe"]
TEXT_COLUMNS = ("snp", "snp_a", "snp_b", "snps", "id", "chromosome", "wild", "mutant", "group")


def unavailable(reason):
    """Skip the test; in CI, which provides everything, fail it."""
    (pytest.fail if os.environ.get("LMLPIPE_TEST_ALL") else pytest.skip)(reason)


def shared(path):
    if not (SHARED / path).exists():
        unavailable(f"needs {path} in the folder that LMLPIPE_TEST_DATA names")
    return SHARED / path


def program(name):
    return shutil.which(name) or unavailable(f"needs {name} on the PATH")


@dataclass
class Run:
    outdir: Path
    returncode: int
    text: str

    def table(self, name):
        assert (self.outdir / name).exists(), self.text
        if name.endswith(".parquet"):
            return pd.read_parquet(self.outdir / name)
        return pd.read_csv(
            self.outdir / name,
            sep="\t",
            dtype=dict.fromkeys(TEXT_COLUMNS, str),
            keep_default_na=False,
            na_values=[""],
        )


def run_command(command, cwd, outdir, **options):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    return Run(Path(outdir), done.returncode, done.stdout)


def write_study(folder, config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(_with_text_paths(config)))
    return folder / "study.yaml"


def load_config(study_file):
    return load_traits([study_file])[""]


def run_step(step, config, inputs, outputs, threads=1, values=None, **wildcards):
    """Run a step in this process. An input may be one path or a list."""
    inputs = {key: it if isinstance(it, list) else [it] for key, it in inputs.items()}
    wildcards = {key: str(value) for key, value in wildcards.items()}
    step.run(Job(inputs, outputs, config, values or {}, wildcards, threads, config.genotypes.path))


def prepare(config, work, threads=1):
    """Run the steps up to a trait's analysis, and give the inputs that `Job.analysis` needs."""
    stores, files = work / "genotypes" / "0", analysis_files(work)
    parts = {"parts": range(len(config.genotypes.path))}
    run_step(ingest, config, {}, {"stores": stores}, values=parts)
    run_step(
        samples, config, {"stores": stores}, files, threads, {"used": used_columns({"": config})}
    )
    names = {"checks": "checks.npz", "summary": "summary.json"}
    names |= {"sample_qc_parquet": "samples.parquet", "relatives_parquet": "relatives.parquet"}
    checked = {key: work / "structure" / name for key, name in names.items()}
    checked |= {name: work.parent / f"{name}.tsv" for name in ("sample_qc", "relatives")}
    checked["checks"].parent.mkdir(exist_ok=True)
    run_step(structure, config, files, checked, threads)
    run_step(analysis, config, files | checked, files, values={"one_of_several": False})
    return files


def analysis_files(work):
    return {"samples": work / "samples", "analysis": work / "analysis.msgpack"}


def finished_job(config, work):
    """For the `dataset` and `analysis` that a run has left in `work`."""
    inputs = {key: [path] for key, path in analysis_files(work).items()}
    return Job(inputs, {}, config, genotype_files=config.genotypes.path)


def run_study(folder, config, *arguments):
    """Write study.yaml into the folder and run it; arguments are targets or Snakemake options."""
    cores = [] if "--cores" in arguments else ["--cores", "2"]
    command = [*LMLPIPE, "run", write_study(folder, config), *arguments, *cores]
    return run_command(command, folder, folder / config.get("outdir", "results"))


def _with_text_paths(value):
    if isinstance(value, dict):
        return {key: _with_text_paths(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_text_paths(item) for item in value]
    return str(value) if isinstance(value, Path) else value
