"""The name of the method that gave a p-value."""

from enum import IntEnum


class Method(IntEnum):
    """A test, to which any of the last three may be added."""

    NONE = 0
    LIKELIHOOD_RATIO = 1
    FISHER = 2
    F = 3
    SCORE = 4
    FIRTH = 5
    SADDLEPOINT = 6
    # With the polygenic term; with unequal residual variances; divided by Bartlett's factor.
    MIXED = 8
    WEIGHTED = 16
    CORRECTED = 32


TESTS = ("none", "likelihood ratio", "Fisher", "F", "score", "Firth", "saddlepoint", "unused")
QUALIFIERS = Method.CORRECTED, Method.WEIGHTED, Method.MIXED
# By code.
METHOD_NAMES = tuple(
    " ".join([*(word.name.lower() for word in QUALIFIERS if code & word), TESTS[code % len(TESTS)]])
    for code in range(2 * Method.CORRECTED)
)
