"""The `structure` section."""

from dataclasses import dataclass
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class StructureSettings:
    """Ancestry and relatives."""

    adjust: Literal["auto", "none", "pcs", "mixed"] = setting(
        "auto",
        "How the tests allow for them; `auto` picks what the samples need. `none` also leaves the "
        "groups out.",
        per_trait=True,
    )
    pcs: int = setting(10, "How many principal components to find.", least=1, most=40)
