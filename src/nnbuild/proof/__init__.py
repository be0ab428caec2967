"""All that a proved bound rests on. It knows networks and formulas, and nothing of specs.

One rule governs every module here: a range contains the true value, for every point of the box,
with every rounding counted. Heuristics choose among sound steps, and never decide a bound.
docs/proofs.md gives the argument.
"""
