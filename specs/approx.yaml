# Say what you want, and get the smallest network that is proved to do it.
approx: {f: gelu(x), domain: [-5, 5], tol: 1e-6}
