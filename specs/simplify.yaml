# The same function on the domain, with only the neurons that it needs there.
simplify:
  xpn: {n: 6, q: 2.5, eps: 0.01}
domain: [-1, 1]
limits: {params: 2000}
