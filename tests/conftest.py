"""Tests run side by side, so each takes one thread and opens no window."""

import gc
import os

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["SDL_AUDIODRIVER"] = "dummy"
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"


def pytest_collection_finish():
    """Spare each garbage collection the walk through torch and the other imports."""
    gc.freeze()
