"""What the selection settings mean for the scan. The workflow reads this, so it stays light."""

from lmlpipe.limits import MARGIN, TAIL
from lmlpipe.settings.config import Config
from lmlpipe.settings.selection import Selection

GENOME_WIDE = 5e-8
ERROR_RATE = 0.05


def threshold(selection: Selection) -> float:
    """The threshold that the user set, or the default for the correction."""
    default = GENOME_WIDE if selection.correction == "none" else ERROR_RATE
    return float(selection.threshold or default)


def refit_settings(config: Config) -> list[str]:
    """The selection settings that can call for more exact fits than the scan has made."""
    selection = config.selection
    if selection.snps:
        return ["selection.snps"]
    if selection.correction == "none" and threshold(selection) * MARGIN <= TAIL * 1.001:
        return []
    return ["selection.threshold", "selection.correction"]
