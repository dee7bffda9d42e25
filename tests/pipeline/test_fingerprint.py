from lmlpipe.bundle import PACKAGE
from lmlpipe.pipeline.fingerprint import source_files


def test_a_name_that_a_package_exports_lazily_leads_to_its_file():
    files = source_files("lmlpipe.report.bayesnet.page")
    assert PACKAGE / "bayesnet/bif.py" in files
    assert PACKAGE / "loglinear/chains.py" not in files
