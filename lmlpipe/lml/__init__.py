"""Log-mean linear models and expanded graphs.

`fit_graph` and `search_graph` take a `CountTable` and speak in its names. `fit_counts` and
`fit_many` take plain arrays and an `ExpandedGraph`.
"""

from lmlpipe.lazy import lazy_exports

# Imported on first use: the pair search is in this package too, and needs none of these.
_HOMES = {
    "ExpandedGraph": "lmlpipe.lml.graphs",
    "Fit": "lmlpipe.lml.model",
    "Search": "lmlpipe.lml.searches.search",
    "bootstrap_p_value": "lmlpipe.lml.likelihood.bootstrap",
    "fit_counts": "lmlpipe.lml.likelihood.fitting",
    "fit_graph": "lmlpipe.lml.model",
    "fit_many": "lmlpipe.lml.likelihood.fitting",
    "gamma_from_mu": "lmlpipe.lml.parameters",
    "mu_from_gamma": "lmlpipe.lml.parameters",
    "mu_from_probabilities": "lmlpipe.lml.parameters",
    "probabilities_from_mu": "lmlpipe.lml.parameters",
    "put_edges_back": "lmlpipe.lml.searches.stepwise",
    "search_graph": "lmlpipe.lml.searches.search",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
