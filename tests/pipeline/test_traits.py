"""Several traits in one run."""

import re

import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.samples.read_trait import read_trait
from lmlpipe.settings.loading import load_traits
from lmlpipe.settings.phenotype import Phenotype
from tests.genotypes.studies import load
from tests.pipeline.small_study import COMMAND, planned, result_files
from tests.support import run_study, shared, write_study


@pytest.mark.slow
def test_each_trait_equals_its_own_run_and_a_new_one_reruns_nothing_else(small, tmp_path):
    config = small.config({"phenotype.column": [COMMAND, "c1"]})
    run = run_study(tmp_path, config)
    assert run.returncode == 0, run.text
    (folder,) = run.outdir.glob("a;touch*")
    alone, among = result_files(small.outdir), result_files(folder)
    shared_files = result_files(run.outdir)
    assert [name for name in alone if among.get(name, shared_files.get(name)) != alone[name]] == []
    assert "beta_additive" in run.table("c1/association.parquet")
    assert "c1/report.html" in (run.outdir / "report.html").read_text()

    config["phenotype"]["column"].append("group")
    more = run_study(tmp_path, config, "-n")
    assert not planned(more) & {"ingest", "samples"}
    assert set(re.findall(r"wildcards: trait=([^,\n]*)", more.text)) == {"group"}


@pytest.mark.slow
def test_messages_name_their_trait_and_an_unusable_one_stops_no_other(small, tmp_path):
    sheet = pd.read_csv(small.folder / "data/samples.tsv", sep="\t", usecols=["IID", COMMAND])
    sheet = sheet.rename(columns={COMMAND: "status"}).assign(flat=1)
    folder = tmp_path / "{a} folder with {braces"
    folder.mkdir()
    sheet.to_csv(folder / "sheet.tsv", sep="\t", index=False)
    phenotype = {"path": "sheet.tsv", "column": ["flat", "status"]}
    run = run_study(folder, small.config({"phenotype": phenotype}), "selected.tsv", "--cores", "1")
    assert run.text.count("- status: phenotype.control is not set") == 1, run.text
    assert run.returncode and re.findall(r"^Error: (\w+): ", run.text, re.M) == ["flat"]
    assert len(run.table("status/selected.tsv"))


@pytest.mark.slow
def test_a_further_column_of_a_genotype_table_reruns_nothing_else(tmp_path):
    config = {"genotypes": {"path": shared("data/asthma/asthma.tsv")}}
    config["phenotype"] = {"column": ["casecontrol"], "control": 0}
    run = run_study(tmp_path, config, "casecontrol/work/analysis.msgpack")
    assert run.returncode == 0, run.text
    for name, rules in (("smoke", set()), ("rs184448", {"samples", "analysis"})):
        config["phenotype"]["column"] = ["casecontrol", name]
        dry = run_study(tmp_path, config, "casecontrol/work/analysis.msgpack", "-n")
        assert planned(dry) & {"ingest", "samples", "analysis"} == rules


def traits(tmp_path, **sections):
    (tmp_path / "g.vcf").touch()
    return load_traits([write_study(tmp_path, {"genotypes": {"path": "g.vcf"}} | sections)])


def test_settings_are_split_by_trait(tmp_path):
    phenotype = {"column": ["bmi", "status", "../a/b", "work"], "covariates": ["BMI", "age"]}
    found = traits(
        tmp_path,
        phenotype=phenotype | {"control": {"Status": "well"}},
        union={"sets": [["rs1", "status"], ["rs1", "rs2"]]},
        bayesnet={"forbid": ["*->status", "*->age"]},
    )
    bmi, status, *odd = found.values()
    assert (bmi.phenotype.covariates, status.phenotype.covariates) == (["age"], ["BMI", "age"])
    assert (bmi.phenotype.control, status.phenotype.control) == (None, "well")
    assert (len(bmi.union.sets), len(status.union.sets)) == (1, 2)
    assert (bmi.bayesnet.forbid, len(status.bayesnet.forbid)) == (["*->age"], 2)
    assert [it.phenotype.column for it in odd] == ["../a/b", "work"]
    assert all(re.fullmatch(r"_[\w.]*-[0-9a-f]{6}", folder) for folder in list(found)[2:])


@pytest.mark.parametrize(
    ("phenotype", "message"),
    [
        ({"column": ["a", "A"]}, "listed twice"),
        ({"column": ["a", "b"], "control": {"c": 0}}, "'c' is not in phenotype.column"),
    ],
)
def test_a_faulty_list_is_named(tmp_path, phenotype, message):
    with pytest.raises(InputError, match=message):
        traits(tmp_path, phenotype=phenotype)


@pytest.mark.parametrize(
    ("named", "read"),
    [
        (["PC1-PC3"], "PC1 PC2 PC3"),
        (["age-PC3", "t1-t2"], "age PC1 PC3 t1-t2"),
    ],
)
def test_covariates_may_be_a_range(tmp_path, named, read):
    columns = {name: [0.5, 1.5, 3.0] for name in ("age", "PC1", "PC3", "PC2", "t1-t2")}
    table = pd.DataFrame({"id": [*"abc"], "y": [0, 1, 0], **columns, "rs1": ["AA", "AG", "GG"]})
    table.to_csv(tmp_path / "g.tsv", sep="\t", index=False)
    loaded = load(tmp_path, tmp_path / "g.tsv", {"column": "y", "covariates": named})
    assert [covariate.name for covariate in loaded.trait.covariates] == read.split()


def test_one_control_and_one_range_serve_traits_of_every_kind(tmp_path):
    table = pd.DataFrame({"id": range(24), "code": [0, 1] * 12, "state": ["healthy", "ill"] * 12})
    table = table.assign(age=table["id"] + 0.5, bmi=table["id"] ** 0.5, rs1=["AA", "AG", "GG"] * 8)
    table.to_csv(tmp_path / "g.tsv", sep="\t", index=False)
    dataset = load(tmp_path, tmp_path / "g.tsv", {"column": "code"}).dataset

    def read(column, control):
        chosen = Phenotype(column=column, control=control, covariates=["age-bmi"])
        return read_trait(dataset.sheets, {}, chosen, one_of_several=True)[0]

    assert [it.name for it in read("bmi", "1").covariates] == ["age"]
    assert [read(it, "1").levels[0] for it in ("code", "state")] == ["1", "healthy"]
    assert [read(it, "ill").levels[0] for it in ("code", "state")] == ["0", "ill"]
    with pytest.raises(InputError, match=r"write \{state: VALUE\}"):
        read("state", "helthy")
