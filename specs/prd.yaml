# x * y, from three squares: ((x + y)^2 - x^2 - y^2) / 2.
prd: {q: 3, eps: 0.01}
