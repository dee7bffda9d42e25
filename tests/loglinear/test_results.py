"""The command and the pipeline steps, as far as the files that they write."""

import inspect
import json
import re
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lmlpipe import CountTable, InputError
from lmlpipe.cli import app
from lmlpipe.commands.loglinear import command
from lmlpipe.loglinear import Settings, analyse, panel, summaries
from lmlpipe.pipeline.chain_jobs import chain_jobs
from lmlpipe.pipeline.steps import loglinear, loglinear_chain, loglinear_plan
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.settings.config import Config
from lmlpipe.settings.loglinear import Loglinear
from tests.loglinear.simulated import as_sets, linkage_blocks
from tests.support import ROOT

FILES = {
    "result.json",
    "report.html",
    *(f"{name}.tsv" for name in summaries.COLUMNS),
    *(f"{name}.{kind}" for name in ("graph", "t_matrix", "traces") for kind in ("svg", "png")),
}


def read_result(folder):
    assert {path.name for path in folder.glob("[!.]*")} == FILES
    return json.loads((folder / "result.json").read_text())


def run(table, out, *options):
    words = ["loglinear", str(table), "--out", str(out), "--sweeps", "60", *options]
    return CliRunner().invoke(app, words, catch_exceptions=False).output, read_result(out)


def genotype_panel(block_sizes, n):
    table, blocks = linkage_blocks(block_sizes, n, seed=1)
    codes = table.profiles.repeat(table.counts.astype(int), axis=0)
    np.random.default_rng(0).shuffle(codes)
    columns = zip(table.variables, codes.T, table.levels, strict=True)
    return pd.DataFrame({v: pd.Categorical.from_codes(*column) for v, *column in columns}), blocks


def run_steps(folder, frame, chains="01", **options):
    frame.to_parquet(folder / "panel")
    panel = {"phenotype": frame.columns[0], "snps": list(frame.columns[1:])}
    (folder / "description").write_text(json.dumps(panel | {"ties": [], "chromosomes": {}}))
    config = Config(loglinear=Loglinear(**options | {"sweeps": 60, "chains": 2}))

    def job(outputs, keys, **wildcards):
        inputs = {name: [folder / name] for name in ("panel", "description", "plan", "clusterings")}
        inputs["chains"] = [folder / chain for chain in chains]
        settings = config.only(
            ["seed", *(f"loglinear.{key}" for key in keys)] if keys else ["seed", "loglinear"]
        )
        return Job(
            inputs, {key: folder / it for key, it in outputs.items()}, settings, {}, wildcards
        )

    plan_keys = ("max_cells", "method", "strategy", "sweeps")
    loglinear_plan.run(job({"plan": "plan", "clusterings": "clusterings"}, plan_keys))
    for chain in chains:
        loglinear_chain.run(job({"chain": chain}, ("prior_scale", "iterations"), chain=chain))
    (folder / "out").mkdir()
    loglinear.run(job({"result": "out/result.json"}, ()))
    return read_result(folder / "out")


@pytest.mark.slow
def test_the_command_on_chd(tmp_path):
    text, result = run(ROOT / "resources/chd.tsv", tmp_path, "--prior-scale", "2")
    assert re.search(r"0\.273 +-233\.241 +ADE\+AC\+BC\+BE\+F", text)
    assert (result["status"], result["method"], result["n"]) == ("ok", "enumerate", 1841)
    assert result["models"][1]["probability"] == pytest.approx(0.2404, abs=1e-4)
    assert result["sensitivity"][0]["half_scale"] == pytest.approx(0.3291, abs=1e-4)
    edges = pd.read_csv(tmp_path / "edges.tsv", sep="\t", index_col=["a", "b"])
    assert edges.loc[("D", "E"), "probability"] == pytest.approx(0.8068, abs=1e-4)


@pytest.mark.slow
def test_chains_that_disagree_are_reported_and_not_pooled(tmp_path):
    options = ("--method", "collapsed", "--iterations", "100")
    text, result = run(ROOT / "resources/chd.tsv", tmp_path, *options)
    assert result["converged"] is False
    assert result["models"] == result["edges"] == result["terms"] == []
    assert len(result["chains"]) == 4
    assert "have not converged" in text
    assert "have not converged" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
def test_a_wide_table_is_refused_but_can_be_clustered(tmp_path):
    frame, blocks = genotype_panel([4, 4, 4, 1], 300)
    frame.assign(**{"<b>same</b>": "x"}).to_csv(tmp_path / "wide.csv", index=False)
    with pytest.raises(InputError, match="--clustering-only"):
        run(tmp_path / "wide.csv", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    text, result = run(tmp_path / "wide.csv", tmp_path / "out", "--clustering-only")
    assert as_sets(result["groups"]) == as_sets(blocks)
    assert "do not vary: '<b>same</b>'" in text
    assert "<b>same" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("chains", ["01", ""])
@pytest.mark.slow
def test_the_steps_cut_the_panel_and_give_what_the_library_gives(tmp_path, chains):
    frame, blocks = genotype_panel([4, 3, 1], 400)
    frame.iloc[:7, 0] = frame.iloc[100:300, 6] = np.nan
    result = run_steps(tmp_path, frame, chains, max_cells=100, method="collapsed", iterations=5000)
    assert (result["variables"], result["dropped"]) == (list(frame.columns[:4]), 7)
    assert [levels[0] for levels in result["levels"].values()] == ["AA", "AG", "AG", "AG"]
    assert any("cut from 8 variables to 4" in note for note in result["notes"])
    assert as_sets(result["groups"]) == as_sets(blocks)
    settings = Settings(method="collapsed", iterations=5000, chains=2, sweeps=60)
    edges = analyse(CountTable.from_frame(frame.iloc[:, :4]), settings).edges()
    assert result["edges"] == edges.to_dict("records")


@pytest.mark.slow
def test_copies_of_a_snp_do_not_split_its_edge_with_the_phenotype(tmp_path):
    rng = np.random.default_rng(1)
    snp, other = rng.binomial(2, 0.4, (2, 600))
    columns = {"status": rng.random(600) < 0.2 + 0.3 * snp, "a": snp, "b": 2 - snp, "c": snp}
    frame = pd.DataFrame(columns | {"d": other}).astype(str).astype("category")
    frame.loc[:9, "c"] = np.nan
    result = run_steps(tmp_path, frame)
    assert (result["variables"], result["dropped"]) == (["status", "a", "d"], 0)
    assert result["edges"][0]["probability"] > 0.99
    assert any("'b (as a)', 'c (as a)'" in note for note in result["notes"])
    assert not any("was cut" in note for note in result["notes"])

    frame.to_csv(tmp_path / "copies.csv", index=False)
    text, _ = run(tmp_path / "copies.csv", tmp_path / "command", "--columns", "status,a,b")
    assert "determine one another" in text
    assert "'a with b'" in text


def test_a_snp_that_copies_the_phenotype_is_kept():
    frame = pd.DataFrame({"status": list("abab"), "rs1": ["AA", "GG"] * 2}, dtype="category")
    assert panel.leading_variables(frame) == ["status", "rs1"]


@pytest.mark.slow
def test_groups_are_never_called_independent_across_a_certain_edge(tmp_path):
    cells = pd.DataFrame(np.ndindex(2, 2, 2, 2, 2), columns=list("ABCDE"))
    cells["count"] = np.where(cells[list("ABCD")].sum(axis=1) % 2, 150, 30)
    cells.to_csv(tmp_path / "parity.csv", index=False)
    text, result = run(tmp_path / "parity.csv", tmp_path / "out")
    assert result["models"][0]["model"] == "ABCD+E"
    assert "Independent groups: A, B, C, D | E" in text
    assert pd.read_csv(tmp_path / "out/groups.tsv", sep="\t")["group"].tolist() == [1, 1, 1, 1, 2]


def test_models_whose_probability_underflows_are_still_best_first():
    counts = 10**5 * np.array([1, 2, 3, 6, 4, 1, 2, 5]).reshape(2, 2, 2)
    models = analyse(CountTable.from_array(counts, dict.fromkeys("ABC", "01"))).models()
    assert (models["probability"] == 0).sum() == 7
    assert models["log_evidence"].is_monotonic_decreasing


def test_a_panel_with_one_varying_variable_gives_a_reason(tmp_path):
    frame = pd.DataFrame({"status": list("abab"), "rs1": "AA"}, dtype="category")
    result = run_steps(tmp_path, frame)
    assert "fewer than two variables" in result["status"]
    assert (tmp_path / "0").read_text() == "[]\n"


@pytest.mark.parametrize(
    ("n", "max_cells", "kept"), [(4, 0, 2), (122, 0, 5), (9000, 0, 7), (50, 729, 6)]
)
def test_the_cut_follows_the_sample_size(n, max_cells, kept):
    rng = np.random.default_rng(1)
    columns = {name: rng.permutation(n) % 3 for name in "abcdefghi"}
    frame = pd.DataFrame(columns).astype("category")
    assert panel.leading_variables(frame, max_cells) == list("abcdefghi")[:kept]


def test_the_library_the_command_and_the_config_have_the_same_defaults():
    configured = asdict(Loglinear()) | {"seed": Config().seed}
    for name, value in asdict(Settings()).items():
        assert inspect.signature(command).parameters[name].default == value
        assert configured[name] == value


def test_chains_get_jobs_only_where_they_are_expected():
    config = Config()
    config.panel.top = 5
    assert chain_jobs(config) == 0
    config.phenotype.covariates = ["sex"]
    assert chain_jobs(config) == 4
    assert chain_jobs(Config(loglinear=Loglinear(method="collapsed", chains=3))) == 3


def test_the_bundled_study_is_enumerated(hapmap):
    result = read_result(hapmap.outdir / "loglinear")
    assert (result["status"], result["method"]) == ("ok", "enumerate")
    # Population explains the association among these unlinked SNPs.
    likely = [edge["a"] for edge in result["edges"] if edge["probability"] > 0.5]
    assert likely == result["variables"][:1] * 4
