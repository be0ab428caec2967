"""Running a network in floating point."""
