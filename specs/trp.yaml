# The trapezoid rule on one step. Its inputs are the values at the two ends.
trp: {h: 0.1}
