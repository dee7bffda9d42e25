"""Read a page in a browser."""

import contextlib
from urllib.parse import unquote

import pandas as pd

TABLES = """() => [...document.querySelectorAll('.table table')].map(table =>
    [...table.rows].map(row => [...row.cells].map(cell => cell.textContent)))"""
LINKS = """() => [...document.querySelectorAll('a')]
    .filter(a => !a.onclick).map(a => a.getAttribute('href'))"""
LOST_ANCHORS = """() => [...document.querySelectorAll('a[href^="#"]')]
    .filter(a => !a.onclick && !document.getElementById(a.hash.slice(1))).map(a => a.hash)"""
CLIPPED = """() => [document.documentElement, ...document.querySelectorAll('.scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60))"""


@contextlib.contextmanager
def opened(browser, path):
    """The page, which must log no error, open no dialog, ask for nothing and link to no gap."""
    page, faults = browser.new_page(offline=True), []
    allowed = (path.parent.as_uri(), "blob:")
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda it: (
            (it.is_navigation_request() and it.url.startswith(allowed)) or faults.append(it.url)
        ),
    )
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate(LOST_ANCHORS) == []
    for link in set(page.evaluate(LINKS)):
        name, _, anchor = link.partition("#")
        if name:
            assert (path.parent / unquote(name)).exists()
            assert not anchor or f'id="{anchor}"' in (path.parent / unquote(name)).read_text()
    assert faults == []
    page.close()


def column(table, index):
    return table.locator(f"tbody tr:visible td:nth-child({index})").all_inner_texts()


def table_with(page, *names):
    """All the rows of the first table that has these columns."""
    heads, *rows = next(it for it in page.evaluate(TABLES) if set(names) <= set(it[0]))
    return pd.DataFrame(rows, columns=heads)
