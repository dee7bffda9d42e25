"""The `structure` section."""

from dataclasses import dataclass

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class StructureSettings:
    """Ancestry and relatives."""

    pcs: int = setting(10, "How many principal components to find.", least=1, most=40)
