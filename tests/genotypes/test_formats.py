import sys

import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.genotypes import packing, store
from lmlpipe.genotypes.formats.tables import transpose
from lmlpipe.samples import ids
from tests.genotypes import formats
from tests.genotypes.studies import Study, load

STUDY = Study.random(1)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(packing, "CALLS_IN_A_BLOCK", 500)
    monkeypatch.setattr(store, "ROW_GROUP", 10)
    monkeypatch.setattr(transpose, "CELLS_IN_MEMORY", 600)


@pytest.mark.parametrize("writer", formats.WRITERS, ids=lambda writer: writer.__name__)
def test_every_format_gives_the_same_cohort(tmp_path, writer):
    folder = tmp_path / "a folder; with 'spaces'"
    folder.mkdir()
    seed = formats.WRITERS.index(writer)
    sheet = STUDY.scrambled(seed + 100).write_sheet(folder)
    loaded = load(folder, writer(STUDY.scrambled(seed), folder), sheet)
    pd.testing.assert_frame_equal(loaded.genotypes, STUDY.genotypes)
    assert loaded.phenotype == dict(zip(STUDY.ids, STUDY.status, strict=True))
    place = ["snp", "chromosome", "position"]
    assert loaded.variants[place].to_numpy().tolist() == STUDY.snps[place].to_numpy().tolist()
    assert not loaded.left_out


@pytest.mark.parametrize("share", [0.05, 0.6, 0.97])
@pytest.mark.parametrize(
    "name",
    [
        *("bed", "pgen", "bgen", "ped", "hapmap", "vcf", "vcf_gzip", "vcf_bgzip", "bcf"),
        *("table_gzip", "table_xlsx", "table_parquet"),
    ],
)
def test_a_truncated_file_is_named(tmp_path, name, share):
    section = getattr(formats, name)(STUDY, tmp_path)
    content = section["path"].read_bytes()
    section["path"].write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=section["path"].name):
        load(tmp_path, section, STUDY.write_sheet(tmp_path))


@pytest.mark.parametrize(("name", "module"), [("pgen", "pgenlib")])
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, name, module):
    section = getattr(formats, name)(STUDY, tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"lmlpipe\[{name}\].*pip install {module}"):
        load(tmp_path, section, STUDY.write_sheet(tmp_path))


def test_a_glob_that_catches_companion_files_is_refused(tmp_path):
    formats.bed(STUDY, tmp_path)
    with pytest.raises(InputError, match=r"study\.bim holds no genotypes"):
        load(tmp_path, tmp_path / "study.*")


@pytest.mark.parametrize("name", ["bed", "vcf", "vcf_per_chromosome"])
def test_too_many_records_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(store, "MAX_VARIANTS", 23)
    with pytest.raises(InputError, match="more than 23 records"):
        load(tmp_path, getattr(formats, name)(STUDY, tmp_path), STUDY.write_sheet(tmp_path))


@pytest.mark.parametrize("name", ["bed", "vcf", "table", "hapmap", "bgen"])
def test_too_many_samples_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(ids, "MAX_SAMPLES", 50)
    with pytest.raises(InputError, match="more than 50 samples"):
        load(tmp_path, getattr(formats, name)(STUDY, tmp_path), STUDY.write_sheet(tmp_path))
