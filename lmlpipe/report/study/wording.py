"""Numbers and lists inside sentences."""

from collections.abc import Sequence

SMALL_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def number(count: int, zero: str = "no") -> str:
    return (zero, *SMALL_NUMBERS)[count] if count <= len(SMALL_NUMBERS) else f"{count:,}"


def quoted(name: str) -> str:
    """A column's name, which may be an ordinary word."""
    return f"“{name}”"


def study_title(phenotype: str) -> str:
    return f"Association study of {quoted(phenotype)}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """`counted(6, "TT sample")` is "six TT samples"."""
    return f"{number(count)} {(plural or noun + 's') if count > 1 else noun}"


def listed(items: Sequence[str], most: int = 6) -> str:
    """As in "a, b and c", cut short after `most`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most + 1 else [*items]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def sentence(text: str) -> str:
    """With a capital and a full stop. Not for text that starts with a user's name."""
    return f"{text[0].upper()}{text[1:]}."
