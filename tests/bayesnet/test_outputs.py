"""The table command and the pipeline step."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from typer.testing import CliRunner

from lmlpipe.bayesnet.analysis import Plan, analyse
from lmlpipe.bayesnet.notation import Query
from lmlpipe.bayesnet.panel import complete_table
from lmlpipe.bayesnet.search import Search
from lmlpipe.bayesnet.summaries import COLUMNS
from lmlpipe.cli import app
from lmlpipe.errors import InputError
from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps import bayesnet as step
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.bayesnet.beliefs import MOST_CARDS, beliefs_figure
from lmlpipe.report.bayesnet.figures import density_figure, nearest
from lmlpipe.settings.bayesnet import Bayesnet
from lmlpipe.settings.config import Config
from lmlpipe.table_files import read_count_table
from lmlpipe.tables import CountTable
from resources.er_simulated.simulate import SEED, simulate
from tests.bayesnet.cases import ER_EXAMPLE, random_case


def run(table, out, *options):
    arguments = ["bayesnet", str(table), "--out", str(out), "--bootstrap", "20", *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def read(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def test_the_example_is_what_its_script_makes():
    pd.testing.assert_frame_equal(pd.read_csv(ER_EXAMPLE, sep="\t"), simulate(SEED))


@pytest.mark.slow
def test_the_papers_analysis_on_the_simulated_example(tmp_path):
    printed = run(
        ER_EXAMPLE,
        tmp_path,
        *("--target", "P53", "--case-control", "--multidag", "ER", "--forbid", "*->AGE"),
        *("--query", "P53 | ER=0, PR=0, NEU=0", "--evidence", "ER=0"),
        *("--expect", "AGE~PR", "--expect", "NEU~P53|ER", "--d-separation", "AGE~P53|ER"),
    )
    result = read_json(tmp_path / "result.json")
    assert (result["n"], result["proven_optimal"], result["markov_blanket"]) == (633, True, ["ER"])
    assert [(it["from"], it["to"]) for it in result["arcs"] if it["imposed"]] == [("AGE", "ER")]
    (multidag,) = result["multidags"]
    assert [it["cpdag_undirected"] for it in multidag["contexts"]] == [["PR--PROLN"], [], []]
    assert multidag["log_bayes_factor"] == multidag["log_bayes_factors"]["divided"] > 3
    assert [it["as_expected"] for it in result["separations"]] == [True, False, None]

    profiles = pd.read_csv(ER_EXAMPLE, sep="\t")
    counts = np.bincount(profiles.query("ER == 0")["P53"])
    queries = read(tmp_path, "queries").set_index("model")
    expected = (counts + 1) / (counts + 1).sum()
    for model in ("DAG", "multiDAG for ER"):
        assert queries.loc[model, "probability"].tolist() == pytest.approx(expected)
    after = read(tmp_path, "beliefs").query("variable == 'P53'")["after"]
    assert after.tolist() == pytest.approx(expected)
    assert queries["meaning"].str.startswith("not a risk").all()
    for text in (printed, *((tmp_path / f"{it}.svg").read_text() for it in ("beliefs", "density"))):
        assert "not a risk" in text
    assert (tmp_path / "report.html").read_text().count("data:image/svg+xml;base64") == 4
    assert all((tmp_path / name).exists() for name in read(tmp_path, "multidags")["bif"])


def test_cuts_missing_values_and_awkward_names(tmp_path):
    random = np.random.default_rng(0)
    age = random.uniform(20, 80, 300)
    ill = np.where(random.random(300) < age / 80 - 0.2, "=1+1", "$no$")
    frame = pd.DataFrame({"age": age, "<script>x": ill})
    frame.loc[:6, "age"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="'age' has 293 levels"):
        run(tmp_path / "table.csv", tmp_path / "out")
    options = ("--cut", "age=40,60", "--require", "age-><script>x")
    run(tmp_path / "table.csv", tmp_path / "out", *options)
    result = read_json(tmp_path / "out/result.json")
    assert (result["n"], result["dropped"]) == (293, 7)
    assert "<script>x" not in (tmp_path / "out/report.html").read_text()
    parameters = read(tmp_path / "out", "parameters").set_index(["parents", "level"])
    middle = frame[(frame["age"] > 40) & (frame["age"] <= 60)]["<script>x"]
    expected = ((middle == "=1+1").sum() + 1.5) / (len(middle) + 3)
    assert parameters.loc[("age=(40, 60]", "'=1+1"), "probability"] == pytest.approx(expected)


@pytest.mark.slow
def test_a_wide_network_is_drawn_around_the_target_with_no_labels_overlapping():
    table, _ = random_case(1, 24, rows=300)
    names = [f"chr12:1234567{index}:AAAAAAAT:G" for index in range(24)]
    levels = dict(zip(names, table.levels, strict=True))
    table = CountTable.from_codes(table.profiles, levels, table.counts)
    analysis = analyse(table, Plan(target=names[-1], replicates=0, ess_values=[]))
    drawn = nearest(analysis, MOST_CARDS)
    assert len(drawn) == MOST_CARDS
    assert {names[-1], *analysis.learned.dag.markov_blanket(names[-1])} <= set(drawn)
    figure = beliefs_figure(analysis)
    figure.draw_without_rendering()
    texts = [*figure.axes[0].texts, *figure.legends[0].findobj(Text)]
    boxes = [text.get_window_extent() for text in texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_each_density_has_area_one_and_the_right_mean():
    plan = Plan(queries=[Query("ER", {"AGE": "0", "P53": "2"}, "2")], replicates=0)
    analysis = analyse(read_count_table(ER_EXAMPLE), plan)
    answer = analysis.answers[0][1][0]
    assert answer.draws is not None
    high = analysis.table.margin(["ER"]).dense()[-1]
    means = [1 / 3, (high + 3) / 642, answer.probability[-1]]
    for line, mean in zip(density_figure(analysis).axes[0].lines, means, strict=True):
        x, density = line.get_data()
        assert (density.mean(), (x * density).mean()) == pytest.approx((1, mean), abs=2e-3)


def run_step(folder, frame, **changes):
    frame.astype("category").to_parquet(folder / "panel.parquet")
    snps = list(frame.columns[1:])
    panel = {"phenotype": "status", "case_control": True, "snps": snps, "notes": []}
    panel |= {"ties": [], "chromosomes": {}}
    write_json(panel, folder / "panel.json")
    (folder / "out").mkdir(exist_ok=True)
    inputs = {"panel": [folder / "panel.parquet"], "description": [folder / "panel.json"]}
    step.run(
        Job(inputs, {"result": folder / "out/result.json"}, Config(bayesnet=Bayesnet(**changes)))
    )
    return read_json(folder / "out/result.json")


def study(rows=1500):
    """A causal SNP, a copy of it, one in LD with it, and one that has nothing to do with it."""
    random = np.random.default_rng(1)
    causal, other, noise = random.binomial(2, 0.4, (3, rows))
    status = np.where(random.random(rows) < 0.2 + 0.25 * causal, "ill", "healthy")
    linked = np.where(random.random(rows) < 0.7, causal, other)
    columns = {"status": status, "causal": causal, "linked": linked, "noise": noise}
    return pd.DataFrame(columns | {"copy": 2 - causal})


@pytest.mark.slow
def test_the_step_tells_direct_from_indirect(tmp_path):
    result = run_step(tmp_path, study(), bootstrap=20)
    relation = read(tmp_path / "out", "target").set_index("variable")["relation"]
    (direct,) = result["markov_blanket"]
    assert {*relation[["causal", "copy"]]} == {"direct", f"cannot be told from {direct}"}
    assert list(relation[["linked", "noise"]]) == ["indirect", "independent"]
    assert all(row["meaning"].startswith("not a risk") for row in result["queries"])


def test_the_step_says_why_the_phenotype_alone_has_no_network(tmp_path):
    result = run_step(tmp_path, study()[["status"]], require=["rs1->status"])
    assert "no variable besides the phenotype" in result["status"]
    assert all(read(tmp_path / "out", name).empty for name in COLUMNS)
    assert result["status"] in (tmp_path / "out/report.html").read_text()


def test_the_step_refuses_a_name_that_is_not_in_the_panel(tmp_path):
    with pytest.raises(InputError, match=r"`bayesnet` settings.*no variable 'sex'"):
        run_step(tmp_path, study(), multidag=["sex"])


def test_a_variable_that_would_leave_few_complete_rows_is_left_out():
    frame = study(100).astype("category")
    frame.loc[:39, "causal"] = frame.loc[60:, "linked"] = frame.loc[35:44, "noise"] = np.nan
    table, (note,) = complete_table(frame)
    assert table.variables == ("status", "causal", "noise", "copy")
    assert (table.n, table.dropped) == (55, 45)
    assert "'linked'" in note


def test_parents_picked_from_noise_in_a_small_table_get_a_caution():
    levels = dict.fromkeys("ABCDEFG", "012")
    for n, cautioned in ((40, True), (4000, False)):
        table = CountTable.from_codes(np.random.default_rng(0).integers(3, size=(n, 7)), levels)
        analysis = analyse(table, Plan(replicates=0))
        assert bool(analysis.learned.dag.arcs) == cautioned
        assert any("from noise alone" in note for note in analysis.notes) == cautioned


def test_a_multidag_that_wins_by_the_limit_on_parents_says_so():
    # C depends on A and B alike everywhere, so a single DAG with two parents is the truth.
    risk = np.array([[0.1, 0.5], [0.5, 0.9]])
    counts = 500 * np.stack([1 - risk, risk], axis=-1)
    table = CountTable.from_array(counts, dict.fromkeys("ABC", "01"))
    for limit, favoured in ((1, True), (None, False)):
        analysis = analyse(table, Plan(Search(max_parents=limit), multidags=["A"], replicates=0))
        assert (analysis.multidags[0].multidag.log_bayes_factor > 1) == favoured
        assert any("limit on parents" in note for note in analysis.notes) == favoured


def test_the_default_queries_ask_about_a_level_that_was_seen():
    table = CountTable.from_array([[40, 5], [5, 40], [0, 0]], {"A": "abc", "B": "xy"})
    analysis = analyse(table, Plan(target="A", replicates=0))
    assert analysis.evidence == {"A": "b"}
    assert {query.level for query, _ in analysis.answers} == {"b"}
