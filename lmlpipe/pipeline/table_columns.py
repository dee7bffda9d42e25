"""Which names of a study decide how a genotype table is split into SNPs and other columns.

Naming one more of the other columns, as a new trait does, must rerun nothing for the rest.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lmlpipe.settings.config import Config

# Beside the folder `samples`, which Snakemake empties before the job has been compared with this.
FILE = "table_columns.json"


def used_columns(traits: Mapping[str, Config]) -> list[str]:
    sections = [config.phenotype for config in traits.values()]
    names = (name for it in sections for name in (it.column, it.groups, it.time, *it.covariates))
    exposures = (name for config in traits.values() for name in config.interactions.with_)
    return list(dict.fromkeys(filter(None, [*names, *exposures])))


def write(work: Path, used: Sequence[str], unheld: Sequence[str]) -> None:
    """`unheld` are the tables' columns that a trait cannot be read from as they are split now."""
    (work / FILE).write_text(json.dumps({"used": used if unheld else [], "unheld": unheld}))


def have_changed(work: Path, used: Sequence[str]) -> bool:
    if not (work / FILE).exists():
        return False
    stored = json.loads((work / FILE).read_bytes())
    before, now = _keys(stored["used"]), _keys(used)
    return bool(before - now or (now - before and (now - before) & _keys(stored["unheld"])))


def _keys(names: Iterable[str]) -> set[str]:
    """At least as forgiving as the readers' matching of names."""
    return {"".join(filter(str.isalnum, name.casefold())) for name in names}
