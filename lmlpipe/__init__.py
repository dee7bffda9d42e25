"""Log-mean linear expanded graphs for genetic association studies."""

from lmlpipe.lazy import lazy_exports

__version__ = "0.1.0"

# Imported on first use: every pipeline job imports this package, and few need these.
_HOMES = {
    "CountTable": "lmlpipe.tables",
    "Genotypes": "lmlpipe.genotypes.matrix",
    "InputError": "lmlpipe.errors",
    "pair_deviances": "lmlpipe.lml.three_by_three.search",
    "read_count_table": "lmlpipe.table_files",
    "search_pairs": "lmlpipe.lml.three_by_three.search",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
