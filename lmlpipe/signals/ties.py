"""The verdict on a variable of the panel. The report reads this, so it imports nothing."""

from enum import StrEnum


class Tie(StrEnum):
    DIRECT = "direct"
    # Associated given the confounders, but not once the panel's other SNPs are given too.
    SHARED = "shared with other SNPs"
    NONE = "not shown"
