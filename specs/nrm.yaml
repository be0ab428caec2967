# The 1-norm, exactly.
nrm: {d: 4}
