from lmlpipe.bundle import PACKAGE
from lmlpipe.pipeline.fingerprint import _named_in


def test_a_name_that_a_package_exports_lazily_leads_to_its_file(tmp_path):
    (tmp_path / "step.py").write_text("from lmlpipe import CountTable\n")
    assert set(_named_in(tmp_path / "step.py")) == {PACKAGE / "tables.py"}
