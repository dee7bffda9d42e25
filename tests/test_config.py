import re

import pytest

from lmlpipe.bundle import EXAMPLE_CONFIG
from lmlpipe.errors import InputError
from lmlpipe.settings.config import Config, plain
from lmlpipe.settings.fields import declared
from lmlpipe.settings.loading import load_traits


@pytest.fixture
def load(tmp_path):
    folder = tmp_path / "my [study]"
    folder.mkdir()
    for name in ("chr2.vcf", "chr10.vcf", "chr1.vcf", "samples.tsv"):
        (folder / name).touch()

    def load(text, genotypes="genotypes: {path: chr1.vcf}\n", **overrides):
        (folder / "study.yaml").write_text(genotypes + text)
        return plain(load_traits([folder / "study.yaml"], overrides)[""])

    load.folder = folder
    return load


def test_defaults_are_the_documented_ones_and_not_the_bundled_study(load):
    config = load("")
    assert config["outdir"] == str(load.folder / "results")
    filters = ("min_call_rate", "min_sample_call_rate", "min_maf", "min_hwe_p")
    assert [config["qc"][name] for name in filters] == [0.8, 0.5, 0.01, 1e-6]
    assert config["selection"]["exact"] is True
    assert not config["selection"]["chromosomes"]
    assert config["phenotype"]["control"] is config["genotypes"]["map"] is None
    assert config["union"]["window"] == 3


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("selection: {threshold: 5e-8}", "selection.threshold", 5e-8),
        ("selection: {correction: no}", "selection.correction", "none"),
        ("selection: {correction: FDR}", "selection.correction", "fdr"),
        ("selection: {exact: off}", "selection.exact", False),
        ("selection: {chromosomes: 1}", "selection.chromosomes", ["1"]),
        ("selection: {chromosomes: [1, X]}", "selection.chromosomes", ["1", "X"]),
        ("qc: {min_hwe_p: off}", "qc.min_hwe_p", 0),
        ("phenotype: {control: no}", "phenotype.control", "no"),
        ("phenotype: {control: 0}", "phenotype.control", "0"),
        ("phenotype: {control: '0'}", "phenotype.control", "0"),
        ("phenotype: {control: 010}", "phenotype.control", "010"),
        ("phenotype: {control: T}", "phenotype.control", "T"),
        ("phenotype: {control: None}", "phenotype.control", "None"),
        ("panel: {snps: [1:10]}", "panel.snps", ["1:10"]),
        ("panel: {cuts: {age: 40}}", "panel.cuts", {"age": [40]}),
        ("union: {max_distance: 1e6}", "union.max_distance", 1_000_000),
        ("union:\n  window:\nqc:", "union.window", 3),
    ],
)
def test_values_are_read_as_meant(load, text, key, value):
    section, name = key.split(".")
    assert load(text)[section][name] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selection: {treshold: 0.1}", "Did you mean selection.threshold?"),
        ("window: 3", "Did you mean haplotypes.window or union.window?"),
        ("selection: {threshold: 5}", "selection.threshold: 5 is greater than"),
        ("selection: {threshold: nan}", "selection.threshold: 'nan' is not"),
        ("selection: {model: dominate}", "selection.model: 'dominate' is not one of"),
        ("union: {window: 2.5}", "union.window"),
        ("union: 3", "union: '3' is not"),
        ("phenotype: {path: absent.tsv}", "phenotype.path: there is no file"),
        ("seed: 1\nseed: 2", "line 3: seed is set twice"),
        ("qc:\n\tmin_maf: 0", "line 3"),
    ],
)
def test_a_fault_is_named(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_a_glob_is_relative_to_the_file_and_sorted(load):
    paths = load("", genotypes="genotypes: {path: chr*.vcf}")["genotypes"]["path"]
    assert paths == [str(load.folder / f"chr{number}.vcf") for number in (1, 2, 10)]
    with pytest.raises(InputError, match=r"genotypes\.path: there is no file"):
        load("", genotypes="genotypes: {path: '*.bed'}")


def test_overrides_win_and_keep_the_rest_of_a_section(load):
    config = load("qc: {min_maf: 0.2, min_call_rate: 0.9}", qc={"min_maf": 0.1})
    assert (config["qc"]["min_maf"], config["qc"]["min_call_rate"]) == (0.1, 0.9)


@pytest.mark.parametrize("files", [[], [EXAMPLE_CONFIG]])
def test_the_bundled_study_writes_under_the_working_directory(tmp_path, monkeypatch, files):
    monkeypatch.chdir(tmp_path)
    assert load_traits(files)[""].outdir == tmp_path / "results" / "hapmap"


def test_the_manual_describes_exactly_the_settings_there_are():
    manual = EXAMPLE_CONFIG.with_name("README.md").read_text()
    rows = dict(re.findall(r"^\| `([\w.]+)` \|.*?\| (.*) \|$", manual, re.MULTILINE))
    assert rows == {name: rule.description for name, _, rule in declared(Config)}
