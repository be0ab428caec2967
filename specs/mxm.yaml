# The largest of seven inputs, exactly, by a knock-out of pairs.
mxm: {d: 7}
