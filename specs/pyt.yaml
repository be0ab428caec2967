# The Pythagorean network: Sqr of Csn plus Sqr of Sne, which stands for the constant 1.
pyt: {n: 3, q: 3, eps: 0.01}
