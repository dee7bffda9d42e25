"""Declare a setting: its default, its description and its limits."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from keyword import iskeyword
from typing import Any


@dataclass(frozen=True)
class Rule:
    """Limits hold for a number, or for each number in a list; `items` for the innermost list."""

    description: str
    least: float | None = None
    above: float | None = None
    most: float | None = None
    items: tuple[int, int | None] = (0, None)
    unique: bool = False
    # With several traits, a mapping may give each its own value.
    per_trait: bool = False


def setting(default: Any, description: str, **limits: Any) -> Any:
    rule = Rule(description, **limits)
    return field(default_factory=lambda: copy.copy(default), metadata={"rule": rule})


def attribute(name: str) -> str:
    """The field of a dotted name: `interactions.with` is `interactions.with_`."""
    return name + "_" * iskeyword(name.rpartition(".")[2])


def declared(section: Any, prefix: str = "") -> Iterator[tuple[str, Any, Rule]]:
    """The dotted name, type and rule of every setting in a section's class, at any depth."""
    for each in fields(section):
        if is_dataclass(each.type):
            yield from declared(each.type, f"{prefix}{each.name}.")
        else:
            yield prefix + each.name.removesuffix("_"), each.type, each.metadata["rule"]
