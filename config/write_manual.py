"""Rewrite the tables of README.md from the schema: python config/write_manual.py."""

import json
from pathlib import Path

from lmlpipe.pipeline.config import schema, settings

MANUAL = Path(__file__).with_name("README.md")
FIRST_HEADING = "\n## The run\n"


def table(rules: list[tuple[str, dict]]) -> str:
    lines = ["| setting | default and choices | meaning |", "| --- | --- | --- |"]
    for name, rule in rules:
        values = [rule["default"]] if rule.get("default") not in (None, [], {}) else []
        shown = [f"**`{json.dumps(value).strip(chr(34))}`**" for value in values]
        shown += [f"`{choice}`" for choice in rule.get("enum", []) if choice not in values]
        lines.append(f"| `{name}` | {', '.join(shown)} | {rule['description']} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    text = MANUAL.read_text().partition(FIRST_HEADING)[0] + FIRST_HEADING + "\n"
    text += table([(name, rule) for name, rule in settings(schema()) if "." not in name])
    for name, section in schema()["properties"].items():
        if "properties" in section:
            text += f"\n## `{name}`\n\n{section['description']}\n\n"
            text += table(list(settings(section, f"{name}.")))
    MANUAL.write_text(text)
