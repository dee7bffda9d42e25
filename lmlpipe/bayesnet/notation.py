"""Read arcs, evidence and questions as users type them.

Names and levels may themselves hold separators, as in "(40, 60]" and ">=3", so text is read
against the names that the table has.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lmlpipe.bayesnet.graph import Arc, check_known
from lmlpipe.bayesnet.inference import Evidence
from lmlpipe.bayesnet.space import ANY
from lmlpipe.errors import InputError
from lmlpipe.tables import CountTable


@dataclass(frozen=True)
class Query:
    """P(variable | evidence). With no `level`, it asks for every level."""

    variable: str
    evidence: Evidence
    level: str | None = None

    def __str__(self) -> str:
        asked = self.variable if self.level is None else shown({self.variable: self.level})
        return f"P({asked} | {shown(self.evidence)})" if self.evidence else f"P({asked})"


@dataclass(frozen=True)
class Relation:
    """Two sets of variables, to be judged given a third."""

    a: tuple[str, ...]
    b: tuple[str, ...]
    given: tuple[str, ...] = ()

    def __str__(self) -> str:
        given = f" | {', '.join(self.given)}" if self.given else ""
        return f"{', '.join(self.a)} ~ {', '.join(self.b)}{given}"


def shown(evidence: Evidence) -> str:
    """Evidence as it is typed. A level such as ">3" needs no "="."""
    return ", ".join(
        f"{name}{level}" if level[:1] in ("<", ">") else f"{name}={level}"
        for name, level in evidence.items()
    )


def read_arc(text: str, table: CountTable) -> Arc:
    """From "A->B", where either end may be "*"."""
    parent, rest = _take(text, [*table.variables, ANY], "->")
    if rest is None:
        raise InputError(f"Write an arc as 'A->B', in quotes, not {text!r}.")
    check_known({parent, rest} - {ANY}, table.variables)
    return parent, rest


def read_evidence(text: str, table: CountTable) -> dict[str, str]:
    """From "A=a, B=b" or "A=a, B>3"."""
    evidence: dict[str, str] = {}
    rest: str | None = text
    while rest:
        name, rest = _take(rest, table.variables, "(?:=|(?=[<>]))")
        if rest is None:
            raise InputError(f"Write evidence as 'A=level, B=level', not {text!r}.")
        level, rest = _take_level(rest, table, name, ",")
        if evidence.setdefault(name, level) != level:
            raise InputError(f"The evidence gives {name} two levels.")
    return evidence


def read_query(text: str, table: CountTable) -> Query:
    """From "A", "A | B=b, C=c" or "A=a | B=b", with or without "P(...)" around it."""
    text = text.strip()
    if text not in table.variables and (wrapped := re.fullmatch(r"P\((.*)\)", text)):
        text = wrapped[1]
    variable, rest = _take(text, table.variables, "(?:[=|]|(?=[<>]))")
    table.axis(variable)
    level = None
    if rest is not None and text.strip().removeprefix(variable).lstrip()[:1] != "|":
        level, rest = _take_level(rest, table, variable, r"\|")
    evidence = read_evidence(rest or "", table)
    if variable in evidence:
        raise InputError(f"{variable} is both asked about and given as evidence in {text!r}.")
    return Query(variable, evidence, level)


def read_relation(text: str, table: CountTable) -> Relation:
    """From "A ~ B" or "A ~ B, C | D, E"."""
    groups: list[list[str]] = [[]]
    marks = ""
    rest: str | None = text
    while rest:
        name, after = _take(rest, table.variables, "[,~|]")
        groups[-1].append(name)
        mark = rest.strip().removeprefix(name).lstrip()[:1]
        if mark in ("~", "|"):
            groups.append([])
            marks += mark
        rest = after
    names = [name for group in groups for name in group]
    if marks not in ("~", "~|") or not all(groups):
        raise InputError(f"Write an association as 'A~B' or 'A~B | C, D', not {text!r}.")
    check_known(names, table.variables)
    if len(set(names)) < len(names):
        raise InputError(f"A variable is named twice in {text!r}.")
    return Relation(*map(tuple, groups))


def _take_level(
    text: str, table: CountTable, variable: str, separator: str
) -> tuple[str, str | None]:
    levels = table.levels[table.axis(variable)]
    level, rest = _take(text, levels, separator)
    table.level_index(variable, level)
    return level, rest


def _take(text: str, words: Sequence[str], separator: str) -> tuple[str, str | None]:
    """The longest word that comes before a separator or the end, and what follows the separator.

    Failing that, the text up to the first separator, for the caller to refuse by name.
    """
    known = [re.escape(word) for word in sorted(words, key=len, reverse=True)]
    found = re.fullmatch(rf"\s*({'|'.join(known)}|.*?)\s*(?:{separator}\s*(.*?)\s*)?", text, re.S)
    assert found is not None
    return found[1], found[2]
