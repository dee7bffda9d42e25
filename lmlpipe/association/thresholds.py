"""What the selection settings mean for the scan. The workflow reads this, so it stays light."""

from lmlpipe.settings.config import Config
from lmlpipe.settings.selection import Selection

GENOME_WIDE = 5e-8
ERROR_RATE = 0.05
# The scan fits exactly every SNP that could reach this p-value, whatever the settings.
ALWAYS_REFITTED = 1e-6
# Studies with no more SNPs than this keep no score test.
ALWAYS_EXACT = 2000


def threshold(selection: Selection) -> float:
    """The threshold that the user set, or the default for the correction."""
    default = GENOME_WIDE if selection.correction == "none" else ERROR_RATE
    return float(selection.threshold or default)


def refit_settings(config: Config) -> list[str]:
    """The selection settings that can call for more exact fits than the scan has made."""
    selection = config.selection
    if config.phenotype.type == "quantitative":
        return []
    if selection.snps:
        return ["selection.snps"]
    if selection.correction == "none" and threshold(selection) <= ALWAYS_REFITTED:
        return []
    return ["selection.threshold", "selection.correction"]
