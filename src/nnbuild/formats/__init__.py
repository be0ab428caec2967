"""Network files and tables of points: one module a format."""
