"""Rewrite the tables of README.md from `lmlpipe.settings`: python config/write_manual.py."""

import inspect
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin

from lmlpipe.settings.config import Config, plain
from lmlpipe.settings.fields import declared

MANUAL = Path(__file__).with_name("README.md")
FIRST_HEADING = "\n## The run\n"


def choices(kind):
    if get_origin(kind) is Literal:
        return get_args(kind)
    return [choice for inner in get_args(kind) for choice in choices(inner)]


def table(settings) -> str:
    lines = ["| setting | default and choices | meaning |", "| --- | --- | --- |"]
    for name, kind, rule in settings:
        default = plain(Config().get(name))
        values = [] if default in (None, [], {}) else [default]
        shown = [f"**`{json.dumps(value).strip(chr(34))}`**" for value in values]
        shown += [f"`{choice}`" for choice in choices(kind) if choice not in values]
        lines.append(f"| `{name}` | {', '.join(shown)} | {rule.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    text = MANUAL.read_text().partition(FIRST_HEADING)[0] + FIRST_HEADING + "\n"
    text += table(setting for setting in declared(Config) if "." not in setting[0])
    for section in fields(Config):
        if is_dataclass(section.type):
            about = " ".join(inspect.getdoc(section.type).split())
            text += f"\n## `{section.name}`\n\n{about}\n\n"
            text += table(declared(section.type, f"{section.name}."))
    MANUAL.write_text(text)
