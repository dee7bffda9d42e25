"""A quick simulated study, with awkward names, for the tests of the workflow itself."""

import copy
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from lmlpipe.pipeline.ledger import Ledger
from tests.support import LMLPIPE, run_command, run_study

SCRIPT, FORMULA, COMMAND = "<script>alert(1)</script>", "=1+1", "a;touch${IFS}x$(id)'{b}"
NAMES = {"snp279": SCRIPT, "snp280": FORMULA}
SAMPLE = "<script>s1"


@dataclass
class SmallStudy:
    folder: Path

    @property
    def outdir(self):
        return self.folder / "results"

    def config(self, changes=()):
        """The study's config, with the given dotted keys changed."""
        data = self.folder / "data"
        config = {
            "genotypes": {"path": data / "genotypes.bed"},
            "phenotype": {"path": data / "samples.tsv", "column": COMMAND, "control": "control"},
            "qc": {"min_hwe_p": 0},
            "selection": {"threshold": 1e-4},
            "uncertainty": {"resamples": 50},
            "panel": {"snps": ["snp64", SCRIPT, FORMULA]},
            "bayesnet": {"bootstrap": 10},
            "loglinear": {"chains": 2, "sweeps": 60},
        }
        for key, value in dict(changes).items():
            section, _, name = key.rpartition(".")
            (config.setdefault(section, {}) if section else config)[name] = copy.copy(value)
        return config

    def create(self):
        data = self.folder / "data"
        sizes = ["--samples", 500, "--snps", 300, "--covariates", 1, "--effect-size", 0.8]
        run_command([*LMLPIPE, "simulate", data, *sizes], self.folder, data, check=True)
        renames = NAMES | {"trait": COMMAND, "s1": SAMPLE}
        for name in ("genotypes.bim", "genotypes.fam", "samples.tsv"):
            text = (data / name).read_text()
            (data / name).write_text(re.sub(r"\w+", lambda it: renames.get(it[0], it[0]), text))
        sheet = pd.read_csv(data / "samples.tsv", sep="\t", dtype=str, keep_default_na=False)
        sheet.assign(reported_sex="F").to_csv(data / "samples.tsv", sep="\t", index=False)
        (data / "few snps.txt").write_text("snp22\nsnp63\nsnp64\nsnp65\n")
        (data / "one snp.txt").write_text("snp5\n")
        (data / "samples.txt").write_text("".join(f"s{number}\n" for number in range(2, 480)))
        (data / "one sample.txt").write_text(f"{SAMPLE}\n")
        for path in data.iterdir():
            path.chmod(0o444)
        return run_study(self.folder, self.config())

    def copy(self, folder):
        """Put the finished results under `folder`, where `run_study` will then go on from them."""
        shutil.copytree(self.outdir, folder / "results")


def own_copy(small, folder):
    """The finished study with its data moved into `folder`, and its config."""
    shutil.copytree(small.folder / "data", folder / "data", copy_function=shutil.copyfile)
    small.copy(folder)
    return small.config(
        {"genotypes.path": "data/genotypes.bed", "phenotype.path": "data/samples.tsv"}
    )


def result_files(outdir):
    """The bytes of all results but those that tell when and where the run was made."""
    # A killed run's job may still be clearing its folder in `work`.
    tops = [
        it for it in outdir.glob("*") if it.name not in ("work", "provenance.json", "report.html")
    ]
    return {
        str(path.relative_to(outdir)): path.read_bytes()
        for top in tops
        if not top.name.startswith(".")
        for path in (top, *top.rglob("*"))
        if path.is_file() and not any(it.startswith(".") for it in path.relative_to(outdir).parts)
    }


def assert_same_results(outdir, other):
    first, second = result_files(outdir), result_files(other)
    assert "pairs.tsv" in first
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


def planned(run):
    """The rules of a dry run."""
    assert run.returncode == 0, run.text
    return set(re.findall(r"^(?:local)?rule (\w+):", run.text, re.MULTILINE)) - {"all", "default"}


def run_and_list(folder, config, *arguments):
    """Run the study, and give the steps that ran."""
    ledger = Ledger(folder / "results")
    before = dict(ledger.entries())
    run = run_study(folder, config, *arguments)
    assert run.returncode == 0, run.text
    return {job.split("/")[0] for job, entry in ledger.entries() if entry != before.get(job)}
