import pytest

from tests.conftest import once
from tests.report import wide_study
from tests.support import Run, program

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    folder, text = once(tmp_path_factory, "wide", wide_study.create)
    return Run(folder / "results", 0, text)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
