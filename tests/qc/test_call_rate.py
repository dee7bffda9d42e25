from tests.genotypes.studies import alternating, load, write_vcf


def test_the_rate_is_over_usable_autosomal_snps(tmp_path):
    path = write_vcf(
        tmp_path / "study.vcf",
        "a b c",
        "1 1 . A G GT 0/1 0/1 ./.",
        "1 2 . A G GT 0/1 ./. ./.",
        "MT 3 . A G GT 0/1 ./. 0/1",
        "X 1 . A G GT 0/1 ./. 0/1",
        "Y 1 . A G GT 0/0 ./. 0/0",
    )
    loaded = load(tmp_path, path, alternating(tmp_path, "a b c", sex="F"))
    assert loaded.left_out == {"c": "call rate below 0.5"}


def test_losing_most_samples_names_the_likely_cause(tmp_path, caplog):
    path = write_vcf(tmp_path / "study.vcf", "a b c d e", "1 1 . A G GT 0/1 0/0 ./. ./. ./.")
    load(tmp_path, path, alternating(tmp_path, "a b c d e"))
    assert "3 of 5 samples have few calls" in caplog.text
