"""Which files make up a genotype input. The Snakefile imports this, so it stays light."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from lmlpipe.errors import InputError
from lmlpipe.genotypes.formats.qtl2_control import CONTROLS, Control

FORMATS = {
    "bed": (".bed",),
    "pgen": (".pgen",),
    "bgen": (".bgen",),
    "ped": (".ped", ".ped.gz"),
    "tped": (".tped", ".tped.gz"),
    "vcf": (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf", ".bcf.gz"),
    "hapmap": (".hmp", ".hmp.gz", ".hmp.txt", ".hmp.txt.gz"),
}
NOT_GENOTYPES = (
    ".tfam",
    ".bim",
    ".fam",
    ".pvar",
    ".psam",
    ".map",
    ".sample",
    ".tbi",
    ".csi",
    ".bgi",
)


def format_of(path: Path) -> str:
    """A key of `FORMATS`, by the ending of the name; any other file is a "table"."""
    name = path.name.lower()
    if name.endswith(NOT_GENOTYPES):
        raise InputError(
            f"{path} holds no genotypes. Let genotypes.path match only the main files, "
            "such as the .bed, .pgen, .ped or .vcf.gz."
        )
    return next((kind for kind, endings in FORMATS.items() if name.endswith(endings)), "table")


def companions(path: Path) -> list[Path]:
    """The other files that are read with this one: for PLINK's, the variants come first."""

    def beside(*endings: str) -> Path:
        stem = Path(str(path).removesuffix(".gz"))
        options = [stem.with_suffix(ending) for ending in endings]
        return next(filter(Path.is_file, options), options[0])

    match format_of(path):
        case "bed":
            return [beside(".bim"), beside(".fam")]
        case "pgen":
            return [beside(".pvar", ".pvar.zst"), beside(".psam")]
        case "ped":
            return [beside(".map", ".map.gz")]
        case "tped":
            return [beside(".tfam")]
        case "bgen" if beside(".sample").is_file():
            return [beside(".sample")]
        case "table" if path.suffix.lower() in CONTROLS and path.is_file():
            return [path.parent / name for name in Control(path).names()]
    return []


def import_extra(module: str, extra: str, path: Path) -> ModuleType:
    """The library that reads an optional format."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"Reading {path} needs the extra lmlpipe[{extra}], which is not installed. "
            f"Add it with: {sys.executable} -m pip install {module}"
        ) from None


def variant_memory_mb(files: Sequence[Path]) -> int:
    """About what it takes to hold the variant list of a file, given with its companions."""
    if format_of(files[0]) in ("bed", "pgen", "ped"):
        return 10 * files[1].stat().st_size // 10**6
    # A big VCF is big mostly for its samples, so its size says little past a gigabyte.
    return min(files[0].stat().st_size // 10**6, 1000)
