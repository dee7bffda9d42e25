"""Log-mean linear expanded graphs for genetic association studies."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use:
# every pipeline job imports this package, and few need these.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
