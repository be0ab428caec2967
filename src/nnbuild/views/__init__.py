"""Reports and networks as tables and pictures. Only this package and `cli` print."""
