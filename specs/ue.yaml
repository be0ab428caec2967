# UE: u(x) times exp of the integral of f, here with u(x) = x^2.
# The inputs are 5 values of f, then x.
compose:
  - prd: {q: 4, eps: 0.001}
  - stack:
      - compose:
          - xpn: {n: 5, q: 4, eps: 0.001}
          - etr: {n: 4, h: 0.25}
      - sqr: {q: 4, eps: 0.001}
domain: {f0: [-1, 1], f1: [-1, 1], f2: [-1, 1], f3: [-1, 1], f4: [-1, 1], x: [-1, 1]}
