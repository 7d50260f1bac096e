"""Where joblib's work goes: to local processes, or to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config
from joblib.externals.loky import get_reusable_executor

from pfa_agents.extras import require

CONNECT_TIMEOUT = 10  # seconds


@contextmanager
def workers(jobs: int, scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to `jobs` local processes, or to the Dask scheduler at that address."""
    if scheduler is None:
        try:
            with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
                yield
        finally:
            if jobs != 1:  # processes that stayed would keep the env's module as it is now
                get_reusable_executor(reuse=True).shutdown(kill_workers=True)
        return
    require("distributed", "A Dask scheduler")
    from distributed import Client
    from joblib._dask import DaskDistributedBackend

    class AlwaysRemote(DaskDistributedBackend):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            """Claim two at least, since joblib does the work itself if there is only one."""
            return max(2, int(super().effective_n_jobs(n_jobs)))

    client = Client(scheduler, timeout=CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]
    with client, parallel_config(AlwaysRemote(client=client), n_jobs=-1):
        yield
