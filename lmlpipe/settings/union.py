"""The `union` section."""

from dataclasses import dataclass

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Union:
    """The pairs, windows and sets that get expanded graphs."""

    window: int = setting(
        3,
        "Two selected SNPs are a pair when they share a window of this many consecutive ones.",
        least=2,
        most=2000,
    )
    flank: int = setting(
        0,
        "Also pair each signal's lead with this many tested SNPs on each side, selected or not.",
        least=0,
        most=100,
    )
    max_distance: int | None = setting(
        None,
        "SNPs more than this many base pairs apart, or unplaced, are never a pair. Default: no "
        "limit.",
        least=1,
    )
    max_fit_seconds: int = setting(
        20,
        "The CPU seconds, as estimated from each model's size, that the windows share for their"
        " likelihood fits, and again the blocks. A verdict needs no fit.",
        least=0,
    )
    sets: list[list[str]] = setting(
        [],
        "Lists of SNP names, each searched jointly. A list may also hold the name of the "
        "phenotype's column.",
        items=(2, None),
        unique=True,
    )
