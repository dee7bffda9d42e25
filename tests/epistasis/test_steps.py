"""From files to the tables, the graphs' SNPs and the report's words, in this process."""

import numpy as np
import pandas as pd
import pytest

from lmlpipe.epistasis import plan, search
from lmlpipe.errors import InputError
from lmlpipe.pipeline.steps import epistasis, graph_snps, pair_screen
from lmlpipe.report.study.epistasis import epistasis_findings, epistasis_section
from lmlpipe.report.study.results import Results
from tests.association.studies import bed_study
from tests.signals.studies import linked
from tests.signals.test_steps import followed_up
from tests.steps.pair_steps import run_graph_snps


@pytest.fixture
def study(tmp_path):
    """v3 and v50 act only together; v10 and v60 also each alone."""
    rng, n = np.random.default_rng(1), 2000
    calls = linked(rng, 80, n, keep=0, frequency=0.42)
    d, r = (calls == 0) - (calls == 0).mean(), (calls == 2) - (calls == 2).mean()
    y = 1.4 * d[3] * r[50] + 2 * (calls[10] == 2) * (calls[60] == 2) + rng.normal(size=n)
    y += 0.3 * (calls[10] + calls[60])
    return bed_study(tmp_path, calls, y, bim={"chromosome": np.repeat(["1", "2"], 40)})


def searched(folder, study, shards=1, **interactions):
    run, results = followed_up(folder, study, interactions=interactions)
    out, work = run.outdir, run.outdir / "work"
    inputs = {
        "null_model": work / "null_model.npz",
        "association": out / "association.parquet",
        "locations": work / "tested.npy",
        "leads": work / "leads.parquet",
    }
    parts = [work / f"screen{shard}.npy" for shard in range(shards)]
    for shard, part in enumerate(parts):
        options = {"values": {"shards": shards}, "screen_shard": shard}
        run.run(pair_screen, inputs, {"survivors": part}, **options)
    outputs = {"pairs": out / "epistasis.tsv", "cells": out / "epistasis_cells.tsv"}
    run.run(epistasis, inputs | {"survivors": parts}, outputs | {"folder": work / "epistasis"})
    files = {"epistasis": work / "epistasis", "scan": work / "association.json"}
    return run, Results(files, results.dataset, results.study)


def test_findings_reach_the_tables_the_graphs_and_the_report(tmp_path, study):
    run, results = searched(tmp_path, study)
    pairs = run.table("epistasis.tsv").query("finding")
    assert pairs[["snp_a", "snp_b", "edges"]].to_numpy().tolist() == [
        ["v3", "v50", "DR"],
        ["v10", "v60", "RR"],
    ]
    (of_signals,) = run.table("interactions.tsv").to_dict("records")
    for column in "neg_log10_p", "effect_RR", "se_DD", "edges":
        assert of_signals[column] == pairs[column].iloc[1]
    cells = run.table("epistasis_cells.tsv").query("snp_a == 'v10'")
    assert cells["n"].sum() == 2000 and cells["mean"].iloc[-1] == pytest.approx(3.2, abs=0.4)

    said = " ".join(epistasis_findings(results))
    assert "all 3,160 pairs of the 80 SNPs, two pairs of loci interact" in said
    assert "C/C at v3 together with T/T at v50 raises" in said
    assert len(epistasis_section(results).blocks[-1].panels) == 2

    files = run_graph_snps(run)
    run.run(graph_snps, files | {"epistasis": results.files["epistasis"]}, files)
    assert pd.read_parquet(files["snps"])["snp"].tolist() == ["v3", "v10", "v50", "v60"]


def test_the_number_of_shards_changes_no_byte(tmp_path, study, monkeypatch):
    monkeypatch.setattr(plan, "SNPS_A_TILE", 16)
    tables = []
    for shards in 1, 7:
        run, _ = searched(tmp_path / str(shards), study, shards, pairs="all")
        tables.append((run.outdir / "epistasis.tsv").read_bytes())
    assert tables[0] == tables[1] and b"v50" in tables[0]


def test_signals_are_paired_with_every_snp(tmp_path, study):
    run, results = searched(tmp_path, study, pairs="signals")
    assert run.table("epistasis.tsv").query("finding")["snp_a"].tolist() == ["v10"]
    assert "the 157 pairs of a signal's lead" in epistasis_findings(results)[0]


def test_too_many_survivors_stop_only_a_search_that_was_asked_for(tmp_path, study, monkeypatch):
    monkeypatch.setattr(search, "MOST_SURVIVORS", 1)
    run, results = searched(tmp_path / "auto", study)
    assert run.table("epistasis.tsv").empty
    assert "given up" in epistasis_section(results).blocks[-1].text
    with pytest.raises(InputError, match="seem to interact"):
        searched(tmp_path / "all", study, pairs="all")
