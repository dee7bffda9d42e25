"""A change reruns what depends on it and nothing earlier, and gives a fresh run's results."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest
from lmlpipe.pipeline.config import schema, settings

from tests.pipeline.small_study import COMMAND, FORMULA, SCRIPT, assert_same_results, rules_run
from tests.support import LMLPIPE, ROOT, run_command, run_study

FEEDS = {
    "records": "ingest checksums",
    "ingest": "cohort",
    "cohort": "scan",
    "scan": "merge_scan",
    "merge_scan": "select_snps sets",
    "select_snps": "pair_search panel scan_figures phenotype_graphs",
    "pair_search": "merge_pairs fit_windows fit_blocks",
    "merge_pairs": "union_graph",
    "fit_windows": "merge_windows",
    "panel": "panel_pairs bayesnet loglinear_plan",
    "loglinear_plan": "loglinear_chain",
    "loglinear_chain": "loglinear",
    "checksums": "provenance",
}
EVERY_RUN = {"provenance", "report"}
BOOTSTRAPS = "merge_pairs merge_windows fit_blocks sets"

# For each setting: a new value, and the first rules that depend on it. A Path is in data/.
CHANGES = {
    "seed": (2, f"{BOOTSTRAPS} bayesnet loglinear_plan"),
    "shards": (3, "scan"),
    "genotypes.path": ([Path("../data/genotypes.bed")], "ingest checksums"),
    "genotypes.hard_call_certainty": (0.8, "ingest"),
    "genotypes.map": (Path("map.tsv"), "cohort checksums"),
    "genotypes.autosomes": (29, "cohort"),
    "phenotype.path": (Path("../data/samples.tsv"), "cohort checksums"),
    "phenotype.covariates_path": (Path("../data/samples.tsv"), "cohort checksums"),
    "phenotype.id": ("IID", "cohort"),
    "phenotype.column": (COMMAND.upper(), "cohort"),
    "phenotype.control": ("case", "cohort"),
    "phenotype.type": ("categorical", "cohort"),
    "phenotype.covariates": (["c1", "group"], "cohort"),
    "phenotype.categorical": (["group"], "cohort"),
    "phenotype.groups": ("group", "cohort"),
    "phenotype.sex": ("reported_sex", "cohort"),
    "qc.min_sample_call_rate": (0.98, "cohort"),
    "qc.keep_samples": (Path("samples.txt"), "cohort checksums"),
    "qc.drop_samples": (Path("one sample.txt"), "cohort checksums"),
    "qc.keep_snps": (Path("snps.txt"), "cohort checksums"),
    "qc.drop_snps": (Path("one snp.txt"), "cohort checksums"),
    "qc.regions": (["1"], "cohort"),
    "qc.min_call_rate": (0.97, "scan"),
    "qc.min_maf": (0.05, "scan"),
    "qc.min_hwe_p": (1e-30, "scan"),
    "selection.exact": (False, "scan"),
    "selection.model": ("additive", "merge_scan"),
    "selection.threshold": (0.2, "select_snps"),
    "selection.correction": ("fdr", "select_snps"),
    "selection.chromosomes": ([1], "select_snps"),
    "selection.snps": (Path("few snps.txt"), "select_snps checksums"),
    "selection.clump_r2": (0.3, "select_snps"),
    "selection.clump_distance": (9000, "select_snps"),
    "selection.gwas_ssf": (True, "gwas_ssf"),
    "selection.genome_assembly": ("GRCh38", ""),
    "union.window": (2, "pair_search"),
    "union.max_distance": (150_000, "pair_search"),
    "union.max_fit_seconds": (5, "fit_windows fit_blocks"),
    "union.sets": ([["snp64", "snp22"]], "sets"),
    "uncertainty.resamples": (20, BOOTSTRAPS),
    "uncertainty.max_pairs": (2, "merge_pairs"),
    "uncertainty.max_seconds": (1, "merge_windows fit_blocks"),
    "panel.top": (2, "panel"),
    "panel.snps": (["snp64", "snp22"], "panel"),
    "panel.covariates": (["c1"], "panel"),
    "panel.cuts": ({"c1": [0]}, "panel"),
    "bayesnet.enabled": (False, ""),
    "bayesnet.ess": (3, "bayesnet"),
    "bayesnet.search": ("greedy", "bayesnet"),
    "bayesnet.max_parents": (2, "bayesnet"),
    "bayesnet.restarts": (2, "bayesnet"),
    "bayesnet.require": (["c1->snp64"], "bayesnet"),
    "bayesnet.forbid": (["*->c1"], "bayesnet"),
    "bayesnet.multidag": (["c1"], "bayesnet"),
    "bayesnet.context_ess": ("full", "bayesnet"),
    "bayesnet.query": (["snp64"], "bayesnet"),
    "bayesnet.evidence": (["c1=>0"], "bayesnet"),
    "bayesnet.expect": (["snp64~snp22"], "bayesnet"),
    "bayesnet.d_separation": (["snp64~snp22 | c1"], "bayesnet"),
    "bayesnet.bootstrap": (5, "bayesnet"),
    "bayesnet.ess_values": ([2], "bayesnet"),
    "loglinear.enabled": (False, ""),
    "loglinear.max_cells": (30, "loglinear_plan"),
    "loglinear.method": ("collapsed", "loglinear_plan"),
    "loglinear.strategy": ("uniform", "loglinear_plan"),
    "loglinear.sweeps": (90, "loglinear_plan"),
    "loglinear.prior_scale": (2, "loglinear_chain"),
    "loglinear.zero_fill": (0.5, "loglinear_chain"),
    "loglinear.iterations": (2000, "loglinear_chain"),
    "loglinear.chains": (3, "loglinear_chain"),
}


def following(rules):
    return {later for rule in rules.split() for later in (rule, *following(FEEDS.get(rule, "")))}


def new_values(small, keys):
    def placed(value):
        if isinstance(value, list):
            return list(map(placed, value))
        return small.folder / "data" / value if isinstance(value, Path) else value

    return {key: placed(CHANGES[key][0]) for key in keys}


def dry_run(small, folder, changes=()):
    return run_study(folder, small.config(changes) | {"outdir": small.outdir}, "--dry-run")


def test_every_setting_is_listed():
    assert {*CHANGES, "outdir"} == {name for name, _ in settings(schema())}


@pytest.mark.parametrize("key", CHANGES)
def test_a_setting_reruns_its_rules_and_no_others(small, tmp_path, key):
    planned = rules_run(dry_run(small, tmp_path, new_values(small, [key])))
    assert planned == following(CHANGES[key][1]) | EVERY_RUN


def test_a_second_run_does_nothing_whatever_the_cores_or_the_folder(small, tmp_path):
    small.copy(tmp_path)
    assert rules_run(run_study(tmp_path, small.config())) == EVERY_RUN
    command = [*LMLPIPE, "run", tmp_path / "study.yaml", "--cores", "1"]
    assert "Nothing to be done" in run_command(command, tmp_path.parent, tmp_path).text
    assert_same_results(tmp_path / "results", small.outdir)


def test_cores_and_shards_change_no_byte_and_a_neighbouring_study_is_left_alone(small, tmp_path):
    small.copy(tmp_path)
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "results").rglob("*")}
    other = run_study(tmp_path, small.config({"shards": 3, "outdir": "other"}), "--cores", "1")
    assert other.returncode == 0, other.text
    assert_same_results(other.outdir, small.outdir)
    assert stamps == {path: path.stat().st_mtime_ns for path in (tmp_path / "results").rglob("*")}


def test_changes_from_late_to_early_give_the_results_of_fresh_runs(small, tmp_path):
    late = [key for key in CHANGES if key.startswith(("uncertainty", "panel", "union.", "seed"))]
    late += [key for key in CHANGES if key.startswith(("bayesnet", "loglinear"))]
    only_late = ["selection.gwas_ssf", "selection.snps"]
    late = [*(key for key in late if "enabled" not in key), *only_late]
    early = [key for key in CHANGES if key not in only_late]
    small.copy(tmp_path)
    for stage, keys in enumerate((late, early)):
        config = small.config(new_values(small, keys))
        rerun = run_study(tmp_path, config)
        assert ("scan" in rules_run(rerun)) == (keys is early)
        fresh = run_study(tmp_path / f"fresh{stage}", config)
        assert fresh.returncode == 0, fresh.text
        assert_same_results(rerun.outdir, fresh.outdir)


def test_an_input_replaced_by_an_older_one_of_the_same_size_is_noticed(small, tmp_path):
    shutil.copytree(small.folder / "data", tmp_path / "data", copy_function=shutil.copyfile)
    files = {"genotypes.path": "data/genotypes.bed", "phenotype.path": "data/samples.tsv"}
    config = small.config(files)
    assert "cohort" in rules_run(run_study(tmp_path, config, "work/cohort"))
    for name, expected in (("samples.tsv", {"cohort"}), ("genotypes.bim", {"ingest", "cohort"})):
        path = tmp_path / "data" / name
        path.write_bytes(path.read_bytes().replace(b"case", b"CASE").replace(b"snp1\t", b"rs_1\t"))
        os.utime(path, (1e9, 1e9))
        assert rules_run(run_study(tmp_path, config, "work/cohort")) == expected


@pytest.mark.parametrize(
    ("file", "first"),
    [
        ("lmlpipe/bayesnet/score.py", "bayesnet"),
        ("lmlpipe/qc/hardy_weinberg.py", "scan"),
        ("lmlpipe/report/templates/pairs.js", "bayesnet loglinear"),
        ("networkx-99.dist-info/METADATA", "union_graph bayesnet provenance"),
    ],
)
def test_an_upgrade_reruns_what_it_affects(small, tmp_path, monkeypatch, file, first):
    site = tmp_path / "site"
    for name in ("lmlpipe", "workflow"):
        shutil.copytree(ROOT / name, site / name, ignore=shutil.ignore_patterns("*.nb?"))
    (site / file).parent.mkdir(exist_ok=True)
    with (site / file).open("a") as changed:
        changed.write("Name: networkx\nVersion: 99\n" if "METADATA" in file else "\n")
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert rules_run(dry_run(small, tmp_path)) == following(first) | {"report"}


def test_with_snakemakes_records_gone_everything_runs_again(small, tmp_path):
    small.copy(tmp_path)
    shutil.rmtree(tmp_path / "results" / ".snakemake")
    assert rules_run(run_study(tmp_path, small.config(), "--dry-run")) >= following("records")


def test_provenance_has_the_config_versions_and_checksums_of_unchanged_inputs(small):
    record = json.loads((small.outdir / "provenance.json").read_text())
    assert (record["format_version"], record["seed"]) == (1, 1)
    assert record["config"]["panel"]["snps"] == ["snp64", SCRIPT, FORMULA]
    assert record["config"]["union"]["window"] == 3
    assert {"lmlpipe", "python", "snakemake", "numpy"} <= set(record["versions"])
    assert len(record["inputs"]) == 4
    finished = (small.outdir / "work" / "logs" / "records.log").stat().st_mtime
    for file in record["inputs"]:
        assert file["sha256"] == hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest()
        assert Path(file["path"]).stat().st_ctime <= finished
