"""Learn a likelihood ratio from two samples, and test with it at error rates that hold."""

import lazy_loader

__version__ = "0.10.0"

# The public names are listed in __init__.pyi. Each is imported on first use, so that scoring never pays for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
