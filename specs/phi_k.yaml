# x^2 on [0, 1], interpolated at 2^k + 1 points by k tent maps. Its error is 2^(-2k-2).
phi_k: {k: 7}
side: above
