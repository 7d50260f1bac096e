"""Training runs through joblib, so that a run which fails takes no other with it."""

import threading
import traceback
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from pfa_agents.text import one_line
from pfa_agents.training.experiments import Run
from pfa_agents.training.representations import FitCache, prepare
from pfa_agents.training.results import Result

# Stable-Baselines3 draws from global generators, and a Dask worker may have several threads.
_ONE_RUN_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """A run to train, unless its features turn out to have `stored_fingerprint`."""

    run: Run
    stored_fingerprint: str | None = None


@dataclass(frozen=True)
class Failure:
    """Why a run has no result: one line, and the whole traceback."""

    message: str
    details: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Describe an exception."""
        message = one_line(f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))
        return cls(message, "".join(traceback.format_exception(error)))


Outcome = Result | Failure | None


def outcomes(jobs: Mapping[str, Job], progress: bool) -> Iterator[tuple[str, Outcome]]:
    """Yield each job's key and outcome as it ends. The outcome is None if it was not needed."""
    pending = dict(jobs)
    progress = progress and effective_n_jobs(None) == 1
    batch = uuid.uuid4().hex
    while pending:
        try:
            for key, outcome in _in_parallel(pending, batch, progress):
                del pending[key]
                yield key, outcome
        except Exception:
            # A worker died, and joblib cannot tell of which job. The oldest goes alone.
            key = next(iter(pending))
            try:
                yield from _in_parallel({key: pending.pop(key)}, batch, progress)
            except Exception as error:
                yield key, Failure.of(error)


def _in_parallel(
    jobs: Mapping[str, Job], batch: str, progress: bool
) -> Iterator[tuple[str, Outcome]]:
    parallel = Parallel(return_as="generator_unordered", batch_size=1)
    yield from parallel([delayed(_work)(key, job, batch, progress) for key, job in jobs.items()])


@lru_cache(maxsize=1)
def _fits_of(batch: str) -> FitCache:
    """Share fits within one batch of jobs only: the env may have changed before the next."""
    return FitCache()


def _work(key: str, job: Job, batch: str, progress: bool) -> tuple[str, Outcome]:
    try:
        with _ONE_RUN_AT_A_TIME, threadpool_limits(1):
            inputs = prepare(job.run, cache=_fits_of(batch))
            if inputs.fingerprint == job.stored_fingerprint:
                return key, None
            from pfa_agents.training.runs import train_run

            trained = train_run(job.run, inputs, progress)
            trained.env.close()
            return key, trained.result
    except Exception as error:
        return key, Failure.of(error)
