"""A change reruns what depends on it and nothing earlier, and gives a fresh run's results."""

import hashlib
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from lmlpipe.settings.config import Config
from lmlpipe.settings.fields import declared
from tests.pipeline.small_study import (
    FORMULA,
    SCRIPT,
    assert_same_results,
    own_copy,
    planned,
    run_and_list,
)
from tests.support import LMLPIPE, ROOT, run_command, run_study

pytestmark = pytest.mark.slow

EVERY_RUN = {"provenance", "report"}
# A new value for settings of every stage. A Path is in data/.
LATE = {
    "seed": 2,
    "selection.gwas_ssf": True,
    "selection.snps": Path("few snps.txt"),
    "haplotypes.sets": [["snp63", "snp64", "snp65"]],
    "haplotypes.window": 2,
    "union.window": 2,
    "union.sets": [["snp64", "snp22"]],
    "uncertainty.resamples": 20,
    "panel.snps": ["snp64", "snp22"],
    "panel.covariates": ["c1"],
    "panel.cuts": {"c1": [0]},
    "bayesnet.ess": 3,
    "bayesnet.require": ["c1->snp64"],
    "bayesnet.multidag": ["c1"],
    "bayesnet.evidence": ["c1=>0"],
    "bayesnet.d_separation": ["snp64~snp22 | c1"],
    "loglinear.method": "collapsed",
    "loglinear.iterations": 2000,
    "loglinear.chains": 3,
}
EARLY = {
    "phenotype.control": "case",
    "phenotype.covariates": ["c1", "group"],
    "phenotype.categorical": ["group"],
    "phenotype.groups": "group",
    "phenotype.sex": "reported_sex",
    "qc.keep_samples": Path("samples.txt"),
    "qc.drop_snps": Path("one snp.txt"),
    "qc.min_maf": 0.05,
    "selection.model": "additive",
    "selection.threshold": 0.2,
    "selection.correction": "fdr",
    "selection.clump_r2": 0.3,
    "loglinear.enabled": False,
}


def placed(small, changes):
    data = small.folder / "data"
    return {key: data / it if isinstance(it, Path) else it for key, it in changes.items()}


def dry_run(small, folder, changes=()):
    config = small.config(placed(small, dict(changes))) | {"outdir": small.outdir}
    return planned(run_study(folder, config, "--dry-run"))


def test_every_setting_reaches_a_rule():
    """A step can read only the settings that its rule names, so none can be missed in a rerun."""
    wiring = [*ROOT.glob("workflow/rules/*.smk"), ROOT / "lmlpipe/association/thresholds.py"]
    text = "".join(path.read_text() for path in wiring)
    named = {*re.findall(r'"([\w.]+)"', text), *re.findall(r"study\.config\.([\w.]+)", text)}
    unnamed = {name for name, _, _ in declared(Config) if not {name, name.split(".")[0]} & named}
    assert unnamed <= {"outdir", "shards", "genotypes.path"}


@pytest.mark.parametrize(
    ("key", "value", "rerun", "kept"),
    [
        ("qc.drop_samples", Path("one sample.txt"), "samples scan bayesnet", "ingest"),
        ("phenotype.control", "case", "analysis scan pair_search", "samples"),
        # The study's loose threshold calls for exact fits, which merge_scan makes.
        ("selection.threshold", 1e-7, "merge_scan select_snps pair_search", "null_model scan"),
        ("union.window", 2, "pair_search union_graph", "select_snps bayesnet"),
        ("bayesnet.ess", 3, "bayesnet", "panel loglinear merge_pairs"),
    ],
)
def test_a_setting_reruns_its_rules_and_no_earlier_ones(small, tmp_path, key, value, rerun, kept):
    rules = dry_run(small, tmp_path, {key: value})
    assert rules >= {*rerun.split(), *EVERY_RUN}
    assert not rules & set(kept.split())


def test_moved_touched_and_chmoded_inputs_rerun_no_analysis(small, tmp_path):
    config = own_copy(small, tmp_path)
    assert run_and_list(tmp_path, config) == EVERY_RUN
    for path in (tmp_path / "data").iterdir():
        path.chmod(0o400)
        os.utime(path)
    command = [*LMLPIPE, "run", tmp_path / "study.yaml", "--dry-run"]
    assert "Nothing to be done" in run_command(command, tmp_path.parent, tmp_path).text
    assert_same_results(tmp_path / "results", small.outdir)


def test_cores_and_shards_change_no_byte_and_a_neighbouring_study_is_left_alone(small, tmp_path):
    small.copy(tmp_path)
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "results").rglob("*")}
    other = run_study(tmp_path, small.config({"shards": 3, "outdir": "other"}), "--cores", "1")
    assert other.returncode == 0, other.text
    assert_same_results(other.outdir, small.outdir)
    assert stamps == {path: path.stat().st_mtime_ns for path in (tmp_path / "results").rglob("*")}


def test_late_changes_give_the_results_of_a_fresh_run(small, tmp_path):
    small.copy(tmp_path)
    config = small.config(placed(small, LATE))
    assert not run_and_list(tmp_path, config) & {"ingest", "samples", "analysis"}
    fresh = run_study(tmp_path / "fresh", config)
    assert fresh.returncode == 0, fresh.text
    assert_same_results(tmp_path / "results", fresh.outdir)


def test_no_time_makes_a_stale_result_current(small, tmp_path):
    small.copy(tmp_path)
    (tmp_path / "results/loglinear/mine.R").write_text("mine")
    config = small.config(placed(small, EARLY))
    assert "merge_scan" in run_and_list(tmp_path, config, "association.parquet")
    newest = time.time_ns()
    for path in (tmp_path / "results").rglob("*"):
        os.utime(path, ns=(newest, newest))
    rules = run_and_list(tmp_path, config)
    assert "select_snps" in rules and "scan" not in rules
    assert [path.name for path in (tmp_path / "results/loglinear").iterdir()] == ["mine.R"]
    (tmp_path / "results/loglinear/mine.R").unlink()
    fresh = run_study(tmp_path / "fresh", config)
    assert fresh.returncode == 0, fresh.text
    assert_same_results(tmp_path / "results", fresh.outdir)


@pytest.mark.parametrize(
    ("name", "first"), [("samples.tsv", "samples"), ("genotypes.bim", "ingest")]
)
def test_an_input_replaced_by_an_older_one_of_the_same_size_is_noticed(
    small, tmp_path, name, first
):
    config, path = own_copy(small, tmp_path), tmp_path / "data" / name
    path.write_bytes(path.read_bytes().replace(b"case", b"CASE").replace(b"snp1\t", b"rs_1\t"))
    os.utime(path, (1e9, 1e9))
    rules = planned(run_study(tmp_path, config, "--dry-run"))
    assert {first, "scan"} <= rules and ("ingest" in rules) == (first == "ingest")


@pytest.mark.parametrize(
    ("file", "rerun"),
    [
        ("lmlpipe/bayesnet/score.py", "bayesnet"),
        ("lmlpipe/settings/bayesnet.py", "bayesnet"),
        ("networkx-99.dist-info/METADATA", "union_graph"),
    ],
)
def test_an_upgrade_reruns_what_it_affects(small, tmp_path, monkeypatch, file, rerun):
    site = tmp_path / "site"
    for name in ("lmlpipe", "snakemake_logger_plugin_lmlpipe", "workflow"):
        shutil.copytree(ROOT / name, site / name, ignore=shutil.ignore_patterns("*.nb?"))
    (site / file).parent.mkdir(exist_ok=True)
    with (site / file).open("a") as changed:
        changed.write("Name: networkx\nVersion: 99\n" if "METADATA" in file else "NEW = 1\n")
    for remarked in (site / "lmlpipe").rglob("*.py"):
        remarked.write_text(f"# A new comment.\n\n{remarked.read_text()}")
    monkeypatch.setenv("PYTHONPATH", str(site))
    rules = dry_run(small, tmp_path)
    assert {rerun, "report"} <= rules and "scan" not in rules


def test_a_copy_with_new_times_and_none_of_snakemakes_records_reruns_no_analysis(small, tmp_path):
    ignore = shutil.ignore_patterns(".snakemake")
    shutil.copytree(small.outdir, tmp_path / "results", ignore=ignore)
    for age, path in enumerate(sorted((tmp_path / "results").rglob("*"))):
        os.utime(path, (2e9 - age, 2e9 - age))
    assert planned(run_study(tmp_path, small.config(), "--dry-run")) == EVERY_RUN


def test_no_option_presents_an_old_result_as_current(small, tmp_path):
    small.copy(tmp_path)
    config = small.config({"selection.clump_r2": 0.3})
    for options, words in (
        ("--touch --no-hooks", "not up to date"),
        ("--omit-from select_snps provenance", "not up to date"),
        ("--allowed-rules all report", "out of date"),
        ("--consider-ancient signals=selected", "out of date"),
        ("--report", "not up to date"),
    ):
        run = run_study(tmp_path, config, *options.split())
        assert words in " ".join(run.text.split()), run.text
        assert "Report:" not in run.text and (run.outdir / "UNFINISHED.txt").exists()
    shutil.rmtree(tmp_path / "results/.snakemake/metadata")
    run = run_study(tmp_path, config, "--rerun-triggers", "mtime", "--dry-run")
    assert {"select_snps", "signals"} <= planned(run) and "scan" not in planned(run)
    assert "selection.clump_r2 has changed" in run.text


def test_deleting_all_output_leaves_only_the_users_files(small, tmp_path):
    small.copy(tmp_path)
    (tmp_path / "results/bayesnet/arcs.tsv").write_text("mine")
    run = run_study(tmp_path, small.config(), "--delete-all-output")
    left = {str(path.relative_to(run.outdir)) for path in run.outdir.rglob("*")}
    assert {it for it in left if ".snakemake" not in it} == {"bayesnet", "bayesnet/arcs.tsv"}


def test_provenance_has_the_config_versions_and_checksums_of_the_inputs(small):
    record = json.loads((small.outdir / "provenance.json").read_text())
    assert (record["format_version"], record["seed"]) == (3, 1)
    assert record["config"]["panel"]["snps"] == ["snp64", SCRIPT, FORMULA]
    assert record["config"]["union"]["window"] == 3
    assert {"lmlpipe", "python", "snakemake", "numpy"} <= set(record["versions"])
    assert len(record["inputs"]) == 4
    for file in record["inputs"]:
        assert file["sha256"] == hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest()
