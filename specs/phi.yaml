# The same, with the number of levels chosen from the error wanted.
phi: {eps: 1e-4}
tol: 1e-4
