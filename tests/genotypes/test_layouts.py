"""One study as labs and other tools lay it out and code it."""

import numpy as np
import pandas as pd
import pytest

from lmlpipe.errors import InputError
from tests.genotypes import formats
from tests.genotypes.studies import Study, load, write

STUDY = Study.random(7, samples=60, snps=12)
STUDY.ids = np.array([f"S{number:03}" for number in range(60)])
SITES = STUDY.snps.set_index("snp")


def letters(between="", missing="NA"):
    return STUDY.cells(lambda a, b, _: a + between + b, missing)


def numbers(*codes):
    return STUDY.cells(lambda a, b, copies: str(codes[copies]), str(codes[3]))


def allele_columns(first, second, cells=None):
    cells = letters("/", "0/0") if cells is None else cells
    frame = pd.concat([cells[snp].str.split("/", expand=True) for snp in cells], axis=1)
    return frame.set_axis([name.format(snp) for snp in cells for name in (first, second)], axis=1)


def by_snp(cells, corner):
    return cells.T.rename_axis(index=corner, columns=None)


def long(cells):
    return cells.stack().rename_axis(["Sample ID", "SNP Name"]).rename("Genotype")


def final_report():
    frame = long(letters("/", "-/-")).str.split("/", expand=True)
    frame.columns = ["Allele1 - Top", "Allele2 - Top"]
    return "[Header]\nNum SNPs\t12\n[Data]\n" + frame.swaplevel().to_csv(sep="\t")


def axiom():
    frame = by_snp(numbers(0, 1, 2, -1), "probeset_id").add_suffix(".CEL")
    return "#%affymetrix-algorithm-name=a, b\n" * 250 + frame.to_csv(sep="\t")


def with_controls():
    wells = pd.DataFrame("T:I", ["NTC", "NTC", "reference", "reference"], STUDY.snps.snp)
    return pd.concat([letters(":", "Uncallable"), wells]).rename_axis("DNA \\ Assay").to_csv()


TABLES = {
    **{
        f"allele_columns {first} {second}": allele_columns(first, second).to_csv()
        for first, second in [
            *(("{}.a1", "{}.a2"), ("{}", ""), ("{}", "{}"), ("{}", "{}.1"), ("{}_1", "{}_2")),
            *(("{}a", "{}b"), ("{} Allele 1", "{} Allele 2"), ("A1_{}", "A2_{}"), ("{}.2", "{}.1")),
        ]
    },
    "allele_columns digits": allele_columns(
        "{}_A", "{}_B", numbers("1/1", "1/2", "2/2", "0/0")
    ).to_csv(),
    "snp_rows named": by_snp(letters(), "marker").to_csv(),
    "snp_rows unnamed": by_snp(numbers(0, 1, 2, "NA"), "").to_csv(),
    "snp_rows placed": SITES.join(letters().T).to_csv(sep="\t"),
    "snp_rows reversed": SITES.join(letters().T).reset_index().iloc[:, ::-1].to_csv(index=False),
    "snp_rows axiom": axiom(),
    "snp_rows alleles": allele_columns("{}", "{}", by_snp(letters("/", "0/0"), "snp")).to_csv(),
    "call_rows genomestudio": final_report(),
    "call_rows sparse": long(letters())[lambda calls: calls != "NA"]
    .sample(frac=1, random_state=1)
    .to_csv(),
    "sample_rows controls": with_controls(),
    "sample_rows halves": numbers(0, 0.5, 1, "NA").to_csv(),
    "sample_rows decimal commas": numbers(0, "0,5", 1, "").to_csv(sep=";"),
    "sample_rows centred": numbers(-1, 0, 1, "NA").to_csv(),
    "sample_rows minus one": numbers(0, 1, 2, -1).to_csv(),
    "sample_rows nine": numbers(0, 1, 2, 9).to_csv(),
    "sample_rows from one": numbers(1, 2, 3, "NA").to_csv(),
    "sample_rows parents": numbers("A", "H", "B", "-").to_csv(),
}


def read(folder, text, name="study.txt", **settings):
    (folder / name).write_text(text)
    return load(folder, {"path": folder / name, **settings}, STUDY.write_sheet(folder))


def assert_is_the_study(loaded):
    """Whatever the alleles are called, and whichever is counted."""
    names = loaded.variants.snp.str.split("_").str[0].tolist()
    assert sorted(names) == sorted(SITES.index) and not loaded.snps_left_out
    for name, found in zip(names, loaded.matrix.to_array().T, strict=True):
        copies = STUDY.copies[SITES.index.get_loc(name)]
        assert found.tolist() in (copies.tolist(), np.where(copies < 0, -1, 2 - copies).tolist())


@pytest.mark.parametrize("form", TABLES)
def test_layouts_and_codings(tmp_path, form):
    loaded = read(tmp_path, TABLES[form])
    assert_is_the_study(loaded)
    assert f"the layout {form.split()[0]} " in loaded.notes


@pytest.mark.parametrize(
    ("recode", "name"), [("AD", "raw"), ("A-transpose", "traw"), ("transpose", "tped")]
)
def test_plinks_recodings(tmp_path, recode, name):
    stem = formats.bed(STUDY, tmp_path)["path"].with_suffix("")
    formats.run("plink1.9", "--bfile", stem, "--recode", recode, "--out", stem)
    loaded = load(tmp_path, f"{stem}.{name}", STUDY.write_sheet(tmp_path))
    assert_is_the_study(loaded)
    assert name == "raw" or loaded.genotypes.equals(STUDY.genotypes)


@pytest.mark.parametrize(
    ("text", "cause", "setting"),
    [
        (allele_columns("{}_left", "{}_right").to_csv(), "layout", "allele_columns"),
        (numbers(1, 2, 3, 0).iloc[:, :12].to_csv(), "coding", "from_one"),
    ],
    ids=["layout", "coding"],
)
def test_what_the_file_does_not_settle_a_setting_does(tmp_path, text, cause, setting):
    with pytest.raises(InputError, match=rf"genotypes\.{cause}.*{setting}"):
        read(tmp_path, text)
    assert_is_the_study(read(tmp_path, text, **{cause: setting}))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", numbers(0, 1, 1, "NA").to_csv(), "counts .*halves"),
        ("a.csv", numbers(0, 1, 1, -1).to_csv(), "counts .*centred"),
        ("a.csv", numbers(1, 3, 4, 0).to_csv(), "polyploid"),
        (
            "a.txt",
            SITES[["ref", "alt"]].join(numbers(0, 1, 2, "NA").T).to_csv(header=False),
            "BIMBAM",
        ),
        ("a.csv", pd.concat([numbers(1, 1, 2, -9)] * 2).sort_index().to_csv(), "STRUCTURE"),
        ("a.txt", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a\n" + "1 " * 10, "a VCF"),
        (
            "a.csv",
            ",".join(["id", *SITES.index]) + "\n" + allele_columns("{}", "").to_csv(header=False),
            "each allele",
        ),
        ("a.csv", long(letters()).to_csv(header=False), "a row for each sample and SNP"),
        ("a.gen", "1 rs1 5 A G 1 0 0\n", "Oxford"),
        ("a.csv", long(letters()).to_csv() + "S001,rs1,TT\nS001,rs1,CC\n", "disagree.*'S001'"),
    ],
    ids=lambda value: value[:12],
)
def test_other_tables_are_refused_by_name(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, name)


def test_numbered_snps_are_not_taken_for_alleles(tmp_path):
    names = [f"gene{at // 2}_{at % 2 + 1}" for at in range(12)]
    assert len(read(tmp_path, numbers(0, 1, 2, "").set_axis(names, axis=1).to_csv()).variants) == 12


def test_dashes_that_may_be_a_deletion_or_no_call_are_named(tmp_path):
    cells = letters(missing="--").assign(indel=np.resize(["AA", "A-", "--"], 60))
    left_out = read(tmp_path, cells.to_csv()).snps_left_out
    assert left_out == {"indel": "'--' may be a deletion or no call"}


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [("map.csv", ["Name SNP Chr MapInfo"], "{0} [A/G] {1} {2}"), ("a.map", [], "{1} {0} 0 {2}")],
)
def test_other_tools_maps(tmp_path, name, header, line):
    path = write(tmp_path / name, *header, *(line.format(*it) for it in SITES.itertuples()))
    loaded = read(tmp_path, letters().to_csv(), map=path)
    assert loaded.variants.position.tolist() == SITES.position.tolist()
