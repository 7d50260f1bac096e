"""Where joblib's work goes: to local processes, or to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from pfa_agents.extras import require

CONNECT_TIMEOUT = 10  # seconds


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to `jobs` local processes, or to the Dask scheduler at that address."""
    if scheduler is None:
        with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
            yield
        return
    require("distributed", "A Dask scheduler")
    from distributed import Client

    client = Client(scheduler, timeout=CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]
    with client, parallel_config("dask", n_jobs=-1):
        yield
