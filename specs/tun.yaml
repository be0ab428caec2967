# The identity at a chosen depth, which pads shallow branches.
# For d > 1 the chapter miscounts its parameters, and check shows that as an erratum.
tun: {n: 5, d: 2}
