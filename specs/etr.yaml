# The trapezoid rule on n steps. Its inputs are the n + 1 values of the integrand.
etr: {n: 10, h: 0.1}
