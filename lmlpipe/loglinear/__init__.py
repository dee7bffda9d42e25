"""Bayesian graphical log-linear models, with a search guided by multi-view clustering."""

import lazy_loader

# The names in __init__.pyi are imported on first use:
# a chain job with nothing to do must not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
