"""nnbuild beside its peers: `python -m benchmarks [GROUP...]`."""

import os

# One thread everywhere. The libraries read these on import, and subprocesses inherit them.
for _library in ("NUMBA", "OMP", "OPENBLAS", "MKL"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
