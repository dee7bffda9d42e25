"""Split a study of several traits into the study of each."""

import copy
import hashlib
import re
from typing import Any

from lmlpipe.errors import InputError, examples
from lmlpipe.settings.config import Config, from_plain
from lmlpipe.settings.fields import declared

MOST_TRAITS = 500
# What a file system or a Snakemake pattern cannot hold, and the output folder's own names.
UNSAFE = re.compile(
    r'[/\\{}:*?"<>|\x00-\x1f]|^[.\s-]|^work$|\.(tsv|html|json|txt|svg|png)$', re.IGNORECASE
)
BAYESNET_CLAUSES = ("require", "forbid", "multidag", "query", "evidence", "expect", "d_separation")


def split_traits(content: dict[str, Any]) -> dict[str, Config]:
    """Each trait's config, by its folder in `outdir`. A lone column's folder is ""."""
    column = content.get("phenotype", {}).get("column")
    if content.get("phenotype", {}).get("enabled") is False:
        columns = column if isinstance(column, list) else [column or ""]
        # The columns are not read, but a table of genotypes may hold them.
        return {"": _study_of(next(iter(columns), "") or None, columns, content)}
    if not isinstance(column, list):
        return {"": _study_of(column, [column or ""], content)}
    if not 0 < len(column) <= MOST_TRAITS:
        raise InputError(f"phenotype.column must list from 1 to {MOST_TRAITS} traits.")
    keys = [name.casefold() for name in column]
    if len(set(keys)) < len(keys):
        raise InputError(f"phenotype.column: {max(keys, key=keys.count)!r} is listed twice.")
    return {_folder(name): _study_of(name, column, content) for name in column}


def _folder(name: str) -> str:
    safe = UNSAFE.sub("_", name)[:60]
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _study_of(trait: str | None, traits: list[str], content: dict[str, Any]) -> Config:
    own = copy.deepcopy(content)
    own.setdefault("phenotype", {})["column"] = trait
    for name, _, rule in declared(Config):
        section, _, last = name.rpartition(".")
        if rule.per_trait and isinstance(values := own.get(section, {}).get(last), dict):
            if unknown := [key for key in values if not _among(key, traits)]:
                raise InputError(f"{name}: {examples(unknown)} is not in phenotype.column.")
            del own[section][last]
            for key in values:
                if _among(key, [trait or ""]):
                    own[section][last] = values[key]
    config = from_plain(own)
    if len(traits) > 1 and config.phenotype.enabled:
        _leave_out_others(config, traits)
    return config


def _leave_out_others(config: Config, traits: list[str]) -> None:
    """A trait may be a covariate of the others, and a setting may speak of one trait alone."""
    phenotype, panel = config.phenotype, config.panel
    own = [phenotype.column or ""]
    phenotype.covariates = [name for name in phenotype.covariates if not _among(name, own)]
    phenotype.categorical = [name for name in phenotype.categorical if not _among(name, own)]
    if panel.covariates:
        panel.covariates = [name for name in panel.covariates if not _among(name, own)]
    present = [*own, *(phenotype.covariates if panel.covariates is None else panel.covariates)]
    absent = [name for name in traits if not _among(name, present)]
    panel.cuts = {name: cuts for name, cuts in panel.cuts.items() if not _among(name, absent)}
    others = [name for name in traits if not _among(name, own)]
    config.union.sets = [it for it in config.union.sets if not any(_among(n, others) for n in it)]
    if absent:
        names = "|".join(map(re.escape, absent))
        mention = re.compile(rf"(^|[,~|(]|->)\s*({names})\s*($|[,~|=)]|->)", re.IGNORECASE)
        for key in BAYESNET_CLAUSES:
            clauses = getattr(config.bayesnet, key)
            setattr(config.bayesnet, key, [it for it in clauses if not mention.search(it)])


def _among(name: str, names: list[str]) -> bool:
    return name.casefold() in map(str.casefold, names)
