"""Take over an output folder of format 1, which listed only the top-level names that it claimed."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lmlpipe.pipeline.ledger import WORK, Content, Entry, content_of

OLD = "format 1"
# The folders that one job filled, with the file that its rule declares now, and all it could hold.
FOLDERS = {
    "bayesnet": (
        "bayesnet/result.json",
        r"(arcs|beliefs|multidags|multidag_arcs|parameters|queries|separations|target)\.tsv"
        r"|(beliefs|density|network|multidag_\d+)\.(svg|png)"
        r"|(network|multidag_\d+_context_\d+)\.bif|report\.html|result\.json",
    ),
    "loglinear": (
        "loglinear/result.json",
        r"(chains|clustering|edges|groups|models|sensitivity|terms)\.tsv"
        r"|(graph|t_matrix|traces)\.(svg|png)|report\.html|result\.json",
    ),
    "sets": ("sets.tsv", r"\d+\.(svg|png)"),
}


def entries(outdir: Path, record: Mapping[str, Any], finished: bool) -> dict[str, Entry]:
    """Ledger entries for the files that the old runs really wrote. None of them is current."""
    found: dict[str, Entry] = {}
    for name in record["results"]:
        # Snakemake has a record of each output whose job has ended.
        metadata = outdir / ".snakemake/metadata" / base64.urlsafe_b64encode(name.encode()).decode()
        path = outdir / name
        if name == WORK:
            names = [str(each.relative_to(outdir)) for each in path.glob("*")]
            found[f"{OLD}: {name}"] = Entry(OLD, {}, names, dict.fromkeys(names))
        elif not (path.exists() and (finished or metadata.exists())):
            continue
        elif name in FOLDERS:
            declared, known = FOLDERS[name]
            known += r"|\.snakemake_timestamp"
            own = [each for each in path.iterdir() if re.fullmatch(known, each.name)]
            found[name] = _entry(declared, {f"{name}/{each.name}": each for each in own})
        else:
            found[f"{OLD}: {name}"] = _entry(name, {name: path})
    return found


def _entry(declared: str, files: Mapping[str, Path]) -> Entry:
    contents: dict[str, Content | None] = {name: content_of(it) for name, it in files.items()}
    return Entry(OLD, {}, [declared], contents)
