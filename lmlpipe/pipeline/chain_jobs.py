"""How many jobs the log-linear chains get."""

from lmlpipe.settings.config import Config

# The graphs on this many variables are enumerated, unless those have many levels.
ENUMERATED_VARIABLES = 6


def chain_jobs(config: Config) -> int:
    """None where enumeration is expected. Chains that are needed after all run in one job."""
    panel, loglinear = config.panel, config.loglinear
    covariates = config.phenotype.covariates if panel.covariates is None else panel.covariates
    small = 1 + (len(panel.snps) or panel.top) + len(covariates) <= ENUMERATED_VARIABLES
    enumerated = loglinear.method == "enumerate" or (loglinear.method == "auto" and small)
    return 0 if enumerated else loglinear.chains
