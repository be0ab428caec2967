"""Build ReLU networks from mathematics, with no training, and prove how wrong they can be."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so `nnbuild --help` does not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
