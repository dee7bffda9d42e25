"""The `phenotype` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lmlpipe.settings.fields import setting


@dataclass(slots=True)
class Phenotype:
    """The phenotype, covariates and groups."""

    enabled: bool = setting(
        True,
        "With `false` there is no trait and no scan: every SNP that passes quality control goes on "
        "to the graphs, given any groups and covariates.",
    )
    path: Path | None = setting(
        None,
        "The sample sheet. Leave it out when the genotype table, `.fam` or `.psam` holds the "
        "phenotype.",
    )
    id: str | None = setting(
        None,
        "The column of sample IDs. By default `IID`, `id`, `sample` or the like, else the first.",
    )
    column: str | None = setting(
        None,
        "The phenotype's column; not needed if a `.fam`, `.ped` or `.psam` has just one. With "
        "a list, `control`, `type`, `levels`, `time` and `transform` may be set by trait.",
    )
    control: str | None = setting(
        None,
        "The baseline level of a categorical phenotype. By default a level such as `control`,"
        " `healthy` or `no`, the lowest code, or the largest of three or more levels.",
        per_trait=True,
    )
    type: Literal["categorical", "ordinal", "quantitative"] | None = setting(
        None,
        "Needed for ordered levels, and where the column is a few whole numbers other than a "
        "binary code.",
        per_trait=True,
    )
    levels: list[str] | None = setting(
        None,
        "The levels of an ordinal phenotype, from the lowest to the highest. Numbers need none.",
        per_trait=True,
    )
    time: str | None = setting(
        None,
        "The column of times to an event, or to the end of follow-up. `column` then says whether "
        "the event happened, and its `control` level means that it did not.",
        per_trait=True,
    )
    missing: list[str] | None = setting(
        None,
        "The codes for missing in the phenotype and covariates, in place of the usual ones.",
    )
    transform: Literal["auto", "none", "rank"] = setting(
        "auto",
        "`rank` tests a quantitative trait's normal scores, and `auto` does so if it is not "
        "normal. `none` also turns off the other corrections of the far tail.",
        per_trait=True,
    )
    covariates: list[str] = setting([], "Columns to adjust for. `PC1-PC10` is a range.")
    covariates_path: Path | None = setting(
        None,
        "A second sample sheet, for covariates, groups or sex that are not in the first. Without "
        "`covariates`, all its other columns are covariates.",
    )
    categorical: list[str] = setting([], "Those covariates whose numbers are codes, not amounts.")
    groups: str | None = setting(
        None,
        "A column of strata, such as centres, to adjust for and compare. Without it, pairs are "
        "compared by phenotype level.",
    )
    sex: str | None = setting(
        None,
        "The column of sex, as words, `F` and `M`, or PLINK's 1 (male) and 2 (female). By"
        " default a column named `sex` or `gender`, and that of the `.fam` or `.psam`.",
    )
