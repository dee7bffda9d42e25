"""Rewrite api.md from the docstrings of the public names: python docs/write_api.py."""

import importlib
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
MODULES = ("lmlpipe", "lmlpipe.lml", "lmlpipe.bayesnet", "lmlpipe.loglinear")
OPENING = """\
# Python API reference

This page gives the docstring of every public name. [The introduction](python.md) shows them in use.
Array shapes are written in brackets, so `(k, 3, 3)` is k tables of three rows by three columns.
`python docs/write_api.py` makes the page, so edit the docstrings and not this file.
"""
# What only the pipeline's own code calls.
INTERNAL = {
    "Genotypes": "__init__ sex_words words mask packed packed_with_males reads calls "
    "genotypes excluding save load",
    "CountTable": "__init__ axis level_index",
    "ExpandedGraph": "touched_levels restricted disconnected_cells",
    "BayesianNetwork": "joint dirichlet",
    "MultiDag": "joint dirichlet",
    "Search": "imposes method_for space_for",
    "Clustering": "from_plain joined_by",
    "Evidence": "columns log_joints survey",
    "Posterior": "from_weights",
    "Settings": "of",
}
SECTION = re.compile(r"^(Args|Attributes|Returns):\n((?:    .*\n?)+)", re.M)


def prose(documented, name: str) -> str:
    """The docstring as Markdown, in which a section such as `Args:` becomes a list."""
    if not documented.__doc__:
        raise ValueError(f"{name} is public, so it needs a docstring.")

    def as_list(section):
        items = re.sub(r"\n +", " ", textwrap.dedent(section[2])).splitlines()
        items = [re.sub(r"^(\w+(?:, \w+)*):", _as_code, item) for item in items]
        if section[1] == "Returns":
            return "Returns " + items[0][0].lower() + "\n".join(items)[1:] + "\n"
        heading = "Arguments" if section[1] == "Args" else section[1]
        return f"{heading}:\n\n" + "".join(f"- {item}\n" for item in items)

    text = SECTION.sub(as_list, inspect.cleandoc(documented.__doc__))
    return re.sub(r"^>>> .*", r"```pycon\n\g<0>\n```", text, flags=re.M | re.S).strip()


def _as_code(names):
    return re.sub(r"\w+", r"`\g<0>`", names[0])


def call(name: str, function) -> str:
    """The arguments with their defaults' values. Types are left to the docstring and the editor."""
    arguments = [
        it.replace(annotation=it.empty)
        for it in inspect.signature(function).parameters.values()
        if it.name not in ("self", "cls") and not it.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(arguments)}"


def members(kind):
    """The public methods and properties, with those inherited from a class that is not listed."""
    listed = {it for module in MODULES for it in public(module).values()}
    bases = [it for it in kind.__mro__[1:] if it.__module__.startswith("lmlpipe")]
    found = {}
    for owner in (*(it for it in reversed(bases) if it not in listed), kind):
        found |= vars(owner)
    for name, member in found.items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        if (is_property or is_method) and not name.startswith("_") and not internal(kind, name):
            shown = name if is_property else call(name, getattr(kind, name))
            text = textwrap.indent(prose(member, f"{kind.__name__}.{name}"), "  ")
            yield f"- **`{shown}`**: {text.lstrip()}"
    for base in bases:
        if base in listed:
            yield f"- It also has all that [`{base.__name__}`](#{base.__name__.lower()}) has."


def internal(kind, name: str) -> bool:
    return name in INTERNAL.get(kind.__name__, "").split()


def entry(name: str, thing) -> list[str]:
    parts = [f"### `{name}`"]
    if inspect.isfunction(thing) or ("__init__" in vars(thing) and not internal(thing, "__init__")):
        parts.append(f"`{call(name, thing)}`")
    parts.append(prose(thing, name))
    if inspect.isclass(thing):
        parts.append("\n".join(members(thing)))
    return [part for part in parts if part]


def public(module: str) -> dict:
    """Functions first, and then classes."""
    loaded = importlib.import_module(module)
    things = [(name, getattr(loaded, name)) for name in loaded.__all__]
    things.sort(key=lambda it: (inspect.isclass(it[1]), it[0].lower()))
    return {name: it for name, it in things if not inspect.ismodule(it)}


def reference() -> str:
    parts = [OPENING.strip()]
    for module in MODULES:
        parts += [f"## `{module}`", prose(importlib.import_module(module), module)]
        for name, thing in public(module).items():
            parts += entry(name, thing)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
