"""The one judge of claims about values: for `build`, `check`, `export` and `sweep`, and any model.

`judge` decides a claim for the exact network, and `runs` for its floating-point runs. A model comes
as a `subject`, and `trouble` says where samples look.
"""
