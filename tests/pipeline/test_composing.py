"""The workflow as a module, with Snakemake's own options, and on very many files."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from lmlpipe.commands.run import _with_bundled_profiles
from lmlpipe.pipeline.ledger import Ledger
from tests.pipeline.small_study import COMMAND, planned
from tests.support import ROOT, run_command, run_study, write_study

pytestmark = pytest.mark.slow

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "2"]
HOST = """
rule unpack:
    input: "raw/genotypes.{kind}"
    output: "made/g.{kind}"
    shell: "cp {input} {output}"

module lml:
    snakefile: SNAKEFILE
    config: CONFIG

use rule * from lml as lml_*
"""


def test_a_module_uses_its_config_and_an_upstream_rule_makes_its_files(small, tmp_path):
    shutil.copytree(small.folder / "data", tmp_path / "raw", copy_function=shutil.copyfile)
    config = small.config({"outdir": "out/a", "genotypes.path": "made/g.bed"})
    config["phenotype"] = {"path": "raw/samples.tsv", "column": COMMAND, "control": "control"}
    host = HOST.replace("SNAKEFILE", repr(str(ROOT / "Snakefile")))
    (tmp_path / "config.json").write_text(pd.Series(config).to_json())
    (tmp_path / "Snakefile").write_text(
        'configfile: "config.json"\n' + host.replace("CONFIG", "config")
    )
    command = [*SNAKEMAKE, "out/a/association.parquet"]
    run = run_command(command, tmp_path, tmp_path / "out/a")
    assert run.returncode == 0, run.text
    expected = pd.read_parquet(small.outdir / "association.parquet")
    pd.testing.assert_frame_equal(run.table("association.parquet"), expected)
    assert not (tmp_path / "results").exists()
    assert "Nothing to be done" in run_command([*command, "-n"], tmp_path, tmp_path).text
    (tmp_path / "config.json").write_text(pd.Series(config | {"qc": {"min_maf": 0.1}}).to_json())
    rules = planned(run_command([*command, "-n", "--rerun-triggers", "mtime"], tmp_path, tmp_path))
    assert "lml_scan" in rules and "lml_ingest" not in rules
    (tmp_path / "raw/genotypes.bim").write_text("changed")
    rules = planned(run_command([*command, "-n"], tmp_path, tmp_path))
    assert {"unpack", "lml_ingest", "lml_scan"} <= rules


@pytest.mark.parametrize("first", ["", "rule mine:\n    input: 'out/selected.tsv'\n"])
def test_a_module_is_the_default_target_only_if_no_rule_came_before(tmp_path, first):
    (tmp_path / "g.vcf").touch()
    config = {"outdir": "out", "genotypes": {"path": "g.vcf"}}
    host = HOST[HOST.index("module") :].replace("SNAKEFILE", repr(str(ROOT / "Snakefile")))
    (tmp_path / "Snakefile").write_text(first + host.replace("CONFIG", repr(config)))
    rules = planned(run_command([*SNAKEMAKE, "-n"], tmp_path, tmp_path))
    assert "lml_select_snps" in rules
    assert ("lml_report" in rules) == (not first)


def test_the_lint_is_clean(tmp_path):
    run = run_command([*SNAKEMAKE, "--snakefile", ROOT / "Snakefile", "--lint"], tmp_path, tmp_path)
    assert run.returncode == 0, run.text


def test_with_another_directory_paths_still_start_at_the_study_file(small, tmp_path):
    small.copy(tmp_path)
    study = write_study(tmp_path, small.config())
    options = ["--snakefile", ROOT / "Snakefile", "--configfile", study.name, "-n"]
    run = run_command([*SNAKEMAKE, *options, "--directory", "elsewhere"], tmp_path, tmp_path)
    assert planned(run) == {"provenance", "report"}


@pytest.mark.parametrize("options", [["--profile", "slurm"], ["--profile=slurm"]])
def test_the_bundled_profile_is_found_by_name(options):
    assert _with_bundled_profiles(options) == ["--profile", str(ROOT / "workflow/profiles/slurm")]


def test_snakemakes_report_leaves_ours_alone(small, tmp_path):
    small.copy(tmp_path)
    study, ours = write_study(tmp_path, small.config()), (small.outdir / "report.html").read_bytes()
    command = [*SNAKEMAKE, "-s", ROOT / "Snakefile", "--configfile", study]
    for start, name in ((tmp_path, "report.html"), (tmp_path / "results", "snakemake-report.html")):
        run = run_command([*command, "--report"], start, start)
        assert run.returncode == 0, run.text
        assert "pairs.tsv" in (start / name).read_text()
    assert (tmp_path / "results/report.html").read_bytes() == ours


def test_a_clusters_job_runs_its_step_and_begins_no_run_of_its_own(small, tmp_path):
    small.copy(tmp_path)
    record, table = tmp_path / "results/.lmlpipe.json", tmp_path / "results/selected.tsv"
    moved = json.loads(record.read_text().replace(str(small.outdir), str(record.parent)))
    record.write_text(json.dumps(moved))
    table.unlink()
    options = "--mode remote --no-hooks --target-jobs select_snps: --allowed-rules select_snps"
    run = run_study(tmp_path, small.config({"selection.threshold": 1}), *options.split())
    assert run.returncode == 0, run.text
    assert table.read_bytes() == (small.outdir / "selected.tsv").read_bytes()
    assert json.loads(record.read_text()) == moved
    there, here = (Ledger(it).entry("select_snps") for it in (run.outdir, small.outdir))
    assert there.recipe == here.recipe and there.revision != here.revision


def test_two_thousand_files_with_long_paths_are_read_by_one_job(tmp_path):
    folder, random = tmp_path / ("long" * 50), np.random.default_rng(1)
    folder.mkdir()
    calls, ids = random.binomial(2, 0.4, (40, 2000)).astype(np.int8), [f"s{it}" for it in range(40)]
    to_bed(folder / "first.bed", calls[:, :1].copy(), {"iid": ids})
    for at, column in enumerate(calls.T):
        codes = np.array([3, 2, 0], np.uint8)[column].reshape(-1, 4) << np.uint8([0, 2, 4, 6])
        (folder / f"c{at}.bed").write_bytes(b"\x6c\x1b\x01" + codes.sum(1, np.uint8).tobytes())
        (folder / f"c{at}.bim").write_text(f"1 rs{at} 0 {at + 1} A C\n")
        shutil.copyfile(folder / "first.fam", folder / f"c{at}.fam")
    pd.DataFrame({"IID": ids, "y": np.arange(40) % 2}).to_csv(tmp_path / "s.csv", index=False)
    config = {
        "genotypes": {"path": folder / "c*.bed"},
        "phenotype": {"path": "s.csv", "column": "y"},
    }
    run = run_study(tmp_path, config, "association.parquet")
    assert run.returncode == 0, run.text[-2000:]
    table = run.table("association.parquet")
    assert table["n_wm"].tolist() == (calls == 1).sum(axis=0).tolist()
    assert len(list((run.outdir / "work/logs").glob("ingest*"))) == 1
