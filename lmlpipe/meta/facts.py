"""What a study records about itself, so that it can be combined with others."""

from enum import StrEnum

import msgspec

FACTS = "cohort.json"


class Kind(StrEnum):
    """Of a finding that another cohort can replicate."""

    SIGNAL = "signal"
    INTERACTION = "interaction"
    PARTIAL = "partial association"


class Facts(msgspec.Struct):
    """`cohort.json`: what a combination needs beside the result tables. None of it is personal.

    Attributes:
        levels: of the trait, the control first; empty if it is quantitative.
        spread: the trait's standard deviation.
        digest: of the samples' IDs and trait, to recognise a study that is given twice.
        model, threshold, correction, distance: how the study selects SNPs and forms loci.
        genetic_map: whether positions, and `distance`, count millionths of a centimorgan.
    """

    trait: str
    levels: list[str]
    ranked: bool
    spread: float
    samples: int
    digest: str
    mapped: bool
    assembly: str | None
    inflation: float | None
    model: str
    threshold: float
    correction: str
    distance: int
    genetic_map: bool = False
