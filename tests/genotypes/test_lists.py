import pytest

from lmlpipe.errors import InputError
from lmlpipe.samples.ids import Roster
from lmlpipe.samples.lists import listed_samples, read_snp_list

SNPS = {"rs1", "rs2", "rs3", "rs4", "APOE", "1:5:A:G#2"}


@pytest.mark.parametrize(
    "text",
    [
        "# rs2\nrs1\n#rs4\nrs3  # proxy of rs4\n",
        "rs1, rs3,\n",
        "rs1 rs77 rs3",
        '"rs1";"rs3"\r\n',
        "SNPs to drop, rs4 aside\n\nrs1\nrs3\n",
        "SNP list\nrs1\nrs3\n",
        "rs1 proxy of rs4\nrs3\tin LD with rs2\n",
        "Failed assays\nsnp,proxy\nrs1,rs2\nrs3,rs4\n",
        "#CHROM ID tag\n1 rs1 rs2\n1 rs3 rs4\n",
        "snp\nrs1, rs3\n",
        "X rs1 0 5 A G\n1 rs3 0 6 A G\n",
    ],
)
def test_a_list_of_snps_holds_just_the_names_meant(tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    assert SNPS.intersection(read_snp_list(tmp_path / "list.txt")) == {"rs1", "rs3"}


def test_names_with_no_digit_or_with_a_hash_are_kept(tmp_path):
    (tmp_path / "list.txt").write_text("APOE\n1:5:A:G#2\n")
    assert read_snp_list(tmp_path / "list.txt") == ["APOE", "1:5:A:G#2"]


def named(folder, text, ids):
    (folder / "list.txt").write_text(text)
    found, _ = listed_samples(folder / "list.txt", Roster(folder, ids), ids)
    return [name for name, is_listed in zip(ids, found, strict=True) if is_listed]


@pytest.mark.parametrize("prefix", ["S", "", "Mary Ann "])
@pytest.mark.parametrize(
    "text",
    [
        "@1, @3,\n@5\n",
        "@1,@3,@5",
        "@1;@3\n@5;@99\n",
        "# @2\n@1 # twin of @4\n@3\n@5\n",
        "Dropped after plate 2\n@1\n@3\n@5\n",
        "Dropped\nid,twin\n@1,@2\n@3,@4\n@5,\n",
        "@1,twin of @2\n@3\n@5,low yield\n",
    ],
)
def test_a_list_of_samples_holds_just_the_names_meant(tmp_path, text, prefix):
    ids = [f"{prefix}{number}" for number in range(1, 7)]
    assert named(tmp_path, text.replace("@", prefix), ids) == ids[::2]


def test_a_list_that_names_nobody_is_refused_but_an_empty_one_is_not(tmp_path):
    assert named(tmp_path, "# nobody yet\n", ["S1"]) == []
    with pytest.raises(InputError, match=r"list\.txt names no sample.*'P1'.*'S1'"):
        named(tmp_path, "P1\n", ["S1"])
