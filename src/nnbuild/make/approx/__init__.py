"""From a formula to the smallest network that is proved to meet a tolerance.

A network is judged after it is built, so the numbers here are tuning: a poor one costs neurons or
time, never truth. The exceptions are the two named margins in `verify`.
"""
