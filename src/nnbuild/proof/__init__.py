"""All that a proved bound rests on. It knows networks and formulas, and nothing of specs.

One rule governs every module here: a range contains the true value, for every point of the box,
with every rounding counted. `rules` and `engines` are trusted to keep it, and `judge` turns their
bounds into verdicts. `heuristics` only choose among sound steps. docs/proofs.md gives the argument.

The names in __init__.pyi are the one way in. Each loads on first use, as some need Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
