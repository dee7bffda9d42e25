import numpy as np
import pytest

from lmlpipe.errors import InputError
from lmlpipe.meta.alignment import Reason
from tests.meta.folders import combine, draw, folder, scan

PLAIN = 40


def cohort(path, variants=(), seed=0, changed=None, **facts):
    """Ordinary SNPs, and then `variants`: two alleles, and the frequency of the second."""
    random = np.random.default_rng([seed, *path.name.encode()])
    variants = [("A", "G", 0.3)] * PLAIN + list(variants)
    copies = draw(random, [it[2] for it in variants], 2000)
    trait = random.normal(size=2000) + 0.5 * copies[PLAIN:].sum(axis=0)
    table = scan(copies, trait, [it[:2] for it in variants])
    return folder(path, changed(table) if changed else table, **facts)


def test_a_strand_is_followed_where_it_is_certain(tmp_path):
    first = [("A", "G", 0.2), ("A", "C", 0.4), ("A", "T", 0.1), ("C", "G", 0.1), ("A", "T", 0.49)]
    second = [("T", "C", 0.2), ("T", "G", 0.7), ("T", "A", 0.1), ("C", "G", 0.1), ("A", "T", 0.49)]
    _, table, left = combine(cohort(tmp_path / "a", first), cohort(tmp_path / "b", second))
    assert table["direction"][PLAIN:-1].tolist() == ["++", "--", "++", "++"]
    assert left[["cohort", "snp", "reason"]].values.tolist() == [["b", "rs44", Reason.STRAND]]
    assert table.loc["rs44", "n"] == 2000


def test_one_strand_can_be_vouched_for(tmp_path):
    folders = [cohort(tmp_path / name, [("A", "T", 0.49)]) for name in "ab"]
    assert combine(*folders)[2]["reason"].tolist() == [Reason.STRAND]
    assert combine(*folders, same_strand=True)[1]["cohorts"].min() == 2


def test_mismatched_variants_are_listed_and_not_combined(tmp_path):
    first = [("A", "G", 0.2), ("A", "G", 0.2), ("A", "AT", 0.05), ("A", "AT", 0.45)]
    second = [("A", "C", 0.2), ("A", "G", 0.2), ("AT", "A", 0.05), ("A", "AT", 0.55)]

    def moved(table):
        return table.assign(position=table["position"] + (table["snp"] == "rs41"))

    folders = cohort(tmp_path / "a", first), cohort(tmp_path / "b", second, changed=moved)
    _, table, left = combine(*folders)
    assert left["reason"].tolist() == [Reason.ALLELES, Reason.POSITION, Reason.REVERSED]
    assert table["cohorts"][PLAIN:].tolist() == [1, 1, 1, 2]


def test_each_allele_of_a_site_is_a_variant(tmp_path):
    def one_site(table):
        names = table["snp"].where(table.index < PLAIN, table["mutant"])
        return table.assign(position=table["position"].clip(upper=1000 * (PLAIN + 1)), snp=names)

    sites = {"a": "C", "b": "GC", "c": "G"}
    folders = [
        cohort(tmp_path / name, [("A", alt, 0.1) for alt in alts], changed=one_site)
        for name, alts in sites.items()
    ]
    _, table, left = combine(*folders)
    assert table["direction"][PLAIN:].to_dict() == {"C": "++?", "G": "?++"} and left.empty


def test_without_a_map_variants_go_by_name(tmp_path):
    def shuffled(table):
        return table[::-1].assign(position=np.arange(len(table)) + 1, chromosome="0")

    second = cohort(tmp_path / "b", [("A", "C", 0.2)], changed=shuffled, mapped=False)
    table = combine(cohort(tmp_path / "a", [("A", "C", 0.2)]), second)[1]
    assert table.index.tolist() == [f"rs{at}" for at in range(PLAIN + 1)]
    assert set(table["cohorts"]) == {2} and table["direction"].iloc[-1] == "++"


def as_odds_ratios(table):
    return table.rename(columns=lambda name: name.replace("beta", "odds_ratio"))


def lifted(table):
    return table.assign(position=table["position"] + 77)


BINARY = {"levels": ["control", "case"], "changed": as_odds_ratios}


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"assembly": "hg19"}, {"assembly": "GRCh38"}, "builds differ"),
        ({}, {"changed": lifted}, "another genome build"),
        ({}, {"changed": lambda it: lifted(it).assign(snp=it["snp"] + "x")}, "shares no variant"),
        ({}, BINARY, "is quantitative, and .* is binary"),
        (BINARY, BINARY | {"levels": ["Case", "Control"]}, "different orders"),
        ({}, {"ranked": True}, "different scales"),
        ({"spread": 0.09}, {"spread": 9}, "different scales"),
        ({}, {"changed": lambda it: it.drop(columns="se_additive")}, "unordered levels"),
        ({}, {"samples": "many"}, "damaged"),
        ({}, {"genetic_map": True}, "in centimorgans"),
    ],
)
def test_what_cannot_be_combined_is_refused_by_name(tmp_path, first, second, message):
    folders = cohort(tmp_path / "a", **first), cohort(tmp_path / "second", **second)
    with pytest.raises(InputError, match=message) as refusal:
        combine(*folders)
    assert "second" in str(refusal.value)


def test_one_study_is_not_taken_twice(tmp_path):
    for name in ("one", "copy"):
        (tmp_path / name).mkdir()
    first, copy = (cohort(tmp_path / name / "results") for name in ("one", "copy"))
    (tmp_path / "link").symlink_to(first)
    for again in (copy, tmp_path / "link"):
        with pytest.raises(InputError, match="given twice"):
            combine(first, again)
    others = cohort(tmp_path / "results", seed=1, assembly="GRCh37.p13")
    assert set(combine(first, others)[1]["cohorts"]) == {2}
