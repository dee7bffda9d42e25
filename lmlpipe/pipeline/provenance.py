"""What a run was made from: enough to repeat it, and to tell whether it was repeated."""

import platform
from datetime import UTC, datetime
from typing import Any

from lmlpipe import __version__
from lmlpipe.pipeline.fingerprint import LIBRARIES, version

# Of the files in the output folder. Raise it when a reader of the old ones would go wrong.
FORMAT_VERSION = 1


def versions() -> dict[str, str | None]:
    libraries = {name: version(name) for name in ("snakemake", *LIBRARIES) if version(name)}
    return {"lmlpipe": __version__, "python": platform.python_version(), **libraries}


def provenance(config: dict[str, Any], inputs: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions(),
        "platform": platform.platform(),
        "seed": config["seed"],
        "inputs": inputs,
        "config": config,
    }
