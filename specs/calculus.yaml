# cosh(x) from the calculus. The tree derives its own target, and its own bound.
scale:
  by: 0.5
  net:
    sum:
      - &exp {xpn: {n: 4, q: 4, eps: 0.01}}
      - compose: [*exp, {aff: {w: -1}}]
