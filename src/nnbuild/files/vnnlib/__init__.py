"""VNN-LIB properties, and the lists and result files of the competition that uses them."""
