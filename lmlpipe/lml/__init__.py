"""Log-mean linear models and expanded graphs.

`fit_graph` and `search_graph` take a `CountTable` or a data frame and speak in its names;
`fit_adjusted` and `search_adjusted` do so given some of its columns. `fit_counts` and `fit_many`
take plain arrays and an `ExpandedGraph`.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use:
# the pair search is in this package too, and needs none of these.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
