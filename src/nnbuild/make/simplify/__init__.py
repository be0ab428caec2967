"""The same function on a box with fewer neurons."""
