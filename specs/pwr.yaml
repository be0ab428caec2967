# x^5, as five products in a row.
pwr: {n: 5, q: 3, eps: 0.02}
