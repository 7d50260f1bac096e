"""Exploring a task in parts, on several cores or machines."""

from contextlib import closing
from functools import reduce
from operator import add

import numpy as np
from joblib import Parallel, delayed

from pfa_agents.training.cluster import workers
from pfa_agents.training.tasks import Task
from pfa_gym import Episodes, explore
from pfa_gym.analysis.parameters import DEFAULT_SEED, seed_from, whole_number
from pfa_gym.exploration import progress_bar
from pfa_gym.exploration.policies import DEFAULT_POLICY, ExplorationPolicy
from pfa_gym.exploration.rescue import rescuing

PARTS = 8


def explore_in_parallel(
    task: Task,
    steps: int,
    policy: ExplorationPolicy = DEFAULT_POLICY,
    seed: int | None = DEFAULT_SEED,
    *,
    parts: int = PARTS,
    jobs: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Episodes:
    """Explore as `pfa_gym.explore` does, in parts that each have their own env and seed.

    The episodes depend on `parts`, and not on the workers. If a part fails, the error carries the
    finished ones and that part's own steps as ``.episodes``.

    Parameters
    ----------
    task : Task
    steps : int
        Over all parts together.
    policy, seed, progress
        As in `pfa_gym.explore`.
    parts : int
        No more workers than this are kept busy. Each part cuts its last episode short.
    jobs, scheduler
        As in `compare`.

    Examples
    --------
    >>> explore_in_parallel(Task("Pendulum-v1"), 1600, jobs=1, progress=False)
    <Episodes: 1,600 steps in 8 episodes of Pendulum-v1>
    """
    steps = whole_number("steps", steps, least=1)
    parts = min(whole_number("parts", parts, least=1), steps)
    sizes = np.diff(np.arange(parts + 1) * steps // parts).tolist()
    seeds = np.random.default_rng(seed_from(seed)).choice(2**29, parts, replace=False).tolist()
    work = [delayed(_part)(task, sizes[i], policy, seeds[i], i) for i in range(parts)]
    with closing(task.make()) as env:
        nothing = Episodes((), env.observation_space, env.action_space)
    done: dict[int, Episodes] = {}

    def collected() -> Episodes:
        return reduce(add, [done[i] for i in sorted(done)] or [nothing])

    bar = progress_bar(progress, total=steps, desc="Exploring", unit=" steps")
    with workers(jobs, scheduler), rescuing(collected), bar:
        try:
            for index, episodes in Parallel(return_as="generator_unordered", batch_size=1)(work):
                done[index] = episodes
                bar.update(episodes.n_steps)
        except BaseException as error:
            done[parts] = getattr(error, "episodes", nothing)
            raise
    return collected()


def _part(
    task: Task, steps: int, policy: ExplorationPolicy, seed: int, index: int
) -> tuple[int, Episodes]:
    with closing(task.make()) as env:
        return index, explore(env, steps, policy, seed, progress=False)
