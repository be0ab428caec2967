"""What builds networks: the calculus, the nodes of a spec, `approx` and `simplify`."""
