"""The order in which people expect names with numbers in them."""

import re


def natural_key(text: str) -> tuple[list[int | str], str]:
    """A sort key under which `stage2` comes before `stage10`."""
    parts = re.split(r"([0-9]+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
