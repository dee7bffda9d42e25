"""The `panel` section."""

from dataclasses import dataclass

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Panel:
    """The variables of the Bayesian network and of the log-linear models."""

    top: int = setting(
        5, "How many signals' leads to take; each locus comes first.", least=0, most=200
    )
    snps: list[str] = setting(
        [],
        "Take these SNPs instead. They need to have passed QC, not to have been selected.",
        items=(0, 200),
        unique=True,
    )
    covariates: list[str] | None = setting(
        None,
        "Columns of the sample sheet to add. Default: the covariates, groups and PCs, as far as "
        "the table allows.",
        unique=True,
    )
    cuts: dict[str, list[float]] = setting(
        {},
        "Points at which to cut a numeric covariate or a quantitative phenotype, such as `{age:"
        " [40, 60]}`. A quantitative phenotype with none is cut at its median.",
        items=(1, None),
    )
