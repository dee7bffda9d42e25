"""A fingerprint of the code that a step runs: when it changes, the rule runs again."""

import hashlib
import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from lmlpipe import __version__
from lmlpipe.bundle import PACKAGE

# Libraries whose version can change a result. Each has one name for import and for install.
LIBRARIES = (
    *("bgen", "cyvcf2", "jinja2", "matplotlib", "networkx", "numba"),
    *("numpy", "pandas", "pgenlib", "pyarrow", "python_calamine", "scipy"),
)
OWN_MODULE = re.compile(r"lmlpipe(?:\.\w+)+")
FROM_IMPORT = re.compile(r"from (lmlpipe[\w.]*) import (\([^)]*\)|.*)")
STUB_IMPORT = re.compile(r"\bfrom (\.[\w.]+) import (\([^)]*\)|.*)")
LIBRARY = re.compile(rf"""(?:import |from |"|')({"|".join(LIBRARIES)})\b""")
# Matches each string whole, as a string may hold what looks like a comment. Every start of
# Snakemake runs this over the package, and the look ahead halves its time.
REMARK_OR_STRING = re.compile(
    r"""
    (?= [\n #"'] ) (?:
      (?: \A | (?<=:) ) (?: [ ]*+ (?:\#.*)? \n )++ [ ]*+ r?"{3} (?s:.*?) "{3}
    | \n [ ]*+ (?:\#.*)? $
    | [ ]*+ \#.*
    | (?P<string> (?P<quote>"{3}|'{3}|"|') (?s: [^\\"']++ | \\. | . )*? (?P=quote) )
    )
    """,
    re.VERBOSE | re.MULTILINE,
)
# Every step imports this, and through it each section, but it can read only its own sections.
ALL_SETTINGS = PACKAGE / "settings" / "config.py"


def versions() -> dict[str, str | None]:
    libraries = {name: version(name) for name in ("snakemake", *LIBRARIES) if version(name)}
    return {"lmlpipe": __version__, "python": platform.python_version(), **libraries}


@cache
def code_fingerprint(*modules: str) -> str:
    """A digest of all that the modules can import: our code, and the libraries' versions."""
    files = source_files(modules)
    libraries = sorted({name for path in files for name in _libraries(path)})
    parts = sorted(map(_digest, files)), [(name, version(name)) for name in libraries]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def source_files(modules: Iterable[str]) -> set[Path]:
    """The files of the modules, of those that they name at any depth, and their templates."""
    found: set[Path] = set()
    waiting = {path for it in modules if OWN_MODULE.match(it) for path in _files_of(it)}
    while waiting:
        found |= waiting
        waiting = set().union(*map(_named_in, waiting - {ALL_SETTINGS})) - found
    return found


@cache
def version(library: str) -> str | None:
    """The installed version, or None for an extra that is not installed."""
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def _text(path: Path) -> str:
    """A module's code, without its comments, docstrings and blank lines; any other file whole."""
    text = path.read_text("utf-8")
    return REMARK_OR_STRING.sub(r"\g<string>", f"\n{text}") if path.suffix == ".py" else text


@cache
def _digest(path: Path) -> str:
    return hashlib.sha256(f"{path.relative_to(PACKAGE)}\0{_text(path)}".encode()).hexdigest()


@cache
def _libraries(path: Path) -> list[str]:
    return LIBRARY.findall(_text(path))


@cache
def _files_of(dotted: str) -> tuple[Path, ...]:
    """What importing the name runs: each package on the way, and the module at its end."""
    package, _, _ = dotted.rpartition(".")
    if not package:
        return ()
    place = PACKAGE.joinpath(*dotted.split(".")[1:])
    own = filter(Path.is_file, [place / "__init__.py", place.with_suffix(".py")])
    return (*_files_of(package), *own)


@cache
def _exports(package: str) -> list[tuple[str, set[str]]]:
    """The modules from which a package takes names when they are first used, with those names."""
    stub = PACKAGE.parent.joinpath(*package.split("."), "__init__.pyi")
    found = STUB_IMPORT.findall(_text(stub) if stub.is_file() else "")
    return [(package + module, set(re.findall(r"\w+", names))) for module, names in found]


@cache
def _named_in(path: Path) -> set[Path]:
    names = set(OWN_MODULE.findall(_text(path)))
    for package, imported in FROM_IMPORT.findall(_text(path)):
        wanted = set(re.findall(r"\w+", imported))
        names.update(f"{package}.{name}" for name in wanted)
        names.update(module for module, exported in _exports(package) if wanted & exported)
    templates = path.parent.glob("templates/*") if "jinja2" in _text(path) else ()
    return set(templates).union(*map(_files_of, names))
