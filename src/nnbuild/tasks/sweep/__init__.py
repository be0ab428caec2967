"""One spec, built and checked at every point of a grid."""
