"""The library of the experiment scripts."""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # as under Make, before NumPy loads
    os.environ.setdefault(variable, "1")
