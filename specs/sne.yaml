# sin(x), as Csn moved by pi/2. So it is accurate around pi/2, not around 0.
sne: {n: 3, q: 4, eps: 0.01}
domain: [pi/2 - 1, pi/2 + 1]
