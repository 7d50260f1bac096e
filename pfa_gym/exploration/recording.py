"""Run a policy and record what happens."""

import time
from collections.abc import Callable
from functools import partial
from math import inf, isfinite
from typing import Any

import numpy as np

from pfa_gym.analysis.parameters import DEFAULT_SEED, check_positive, seed_from, whole_number
from pfa_gym.data.episodes import Episodes, rollout_of
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.data.stacks import is_a, name_of, spaces_of
from pfa_gym.exploration.borrowing import borrowed
from pfa_gym.exploration.drivers import Step, View
from pfa_gym.exploration.playing import play
from pfa_gym.exploration.policies import DEFAULT_POLICY, Actor, ExplorationPolicy, actors
from pfa_gym.exploration.progress import progress_bar
from pfa_gym.exploration.rescue import rescuing


def explore(
    env: Any,
    steps: int,
    policy: ExplorationPolicy = DEFAULT_POLICY,
    seed: int | None = DEFAULT_SEED,
    *,
    seconds: float | None = None,
    progress: bool = True,
) -> Episodes:
    """Run an exploration policy on an env, and return the episodes.

    The env's random state, its action space and its monitors are left as they were. Reset it
    before using it again. An error or an interrupt carries the episodes so far as ``.episodes``.

    Parameters
    ----------
    env : gymnasium.Env, gymnasium.vector.VectorEnv or Stable-Baselines3 VecEnv
    steps : int
        How many steps to record, over all sub-envs together.
    policy : str, callable or agent
        ``"uniform"``, ``"correlated"`` (over time) or ``"mixed"`` (either, by episode); a function
        from one observation to one action; or an agent with Stable-Baselines3's ``predict``.
        The named policies, and an agent that takes ``action_masks``, keep to the legal actions.
    seed : int or None
        Seeds the env and the policy. None draws a seed.
    seconds : float, optional
        Stop after this long, even if steps remain.
    progress : bool
        Whether to show a progress bar, in a terminal or a notebook.

    Examples
    --------
    >>> import gymnasium as gym
    >>> explore(gym.make("Pendulum-v1"), 1000)
    <Episodes: 1,000 steps in 5 episodes of Pendulum-v1>
    """
    steps = whole_number("The number of exploration steps", steps, least=1)
    seed = seed_from(seed)
    if seconds is not None:
        check_positive("The time limit in seconds", seconds)
    recorder = _Recorder(env)
    with (
        actors(policy, env, seed) as new_actor,
        rescuing(recorder.episodes),
        borrowed(env) as driver,
        progress_bar(progress, total=steps, desc="Exploring", unit=" steps") as bar,
    ):
        deadline = time.monotonic() + (seconds or inf)
        for step in play(driver, partial(recorder.choose, new_actor), seed):
            recorder.record(step)
            bar.update(recorder.steps - bar.n)
            if recorder.steps >= steps or time.monotonic() >= deadline:
                break
    return recorder.episodes()


class _Episode:
    """An episode under way. ``actions`` may hold one more than has had a result."""

    def __init__(self, first: AnyArray, actor: Actor) -> None:
        self.actor = actor
        self.observations = [first]
        self.actions: list[AnyArray] = []
        self.rewards: list[float] = []
        self.terminated = False

    def rollout(self, bounds: tuple[AnyArray, AnyArray]) -> Rollout | None:
        if len(self.observations) < 2:
            return None
        actions = np.clip(np.concatenate(self.actions[: len(self.rewards)]), *bounds)
        seen = np.concatenate(self.observations)
        return rollout_of(seen, actions, np.array(self.rewards), self.terminated)


class _Recorder:
    """Finished episodes, and the one under way in each sub-env."""

    def __init__(self, env: Any) -> None:
        self._spaces = spaces_of(env)
        self._name = name_of(env)
        self._see = Flattener(self._spaces[0], "observation")
        self._act = Flattener(self._spaces[1], "action")
        self._bounds = self._act.bounds()
        self._remote = is_a(env.unwrapped, "SubprocVecEnv", "AsyncVectorEnv")
        self._finished: list[Rollout] = []
        self._running: dict[int, _Episode] = {}
        self.steps = 0

    def choose(self, new_actor: Callable[[], Actor], views: list[View]) -> list[Any]:
        actions = []
        for row, view in enumerate(views):
            if view.first:
                first = self._checked(self._see, view.observation, "at the reset before")
                self._finish(row, first)
                self._running[row] = _Episode(first, new_actor())
            actions.append(self._running[row].actor(view.observation, view.mask))
            self._running[row].actions.append(self._checked(self._act, actions[-1]))
        return actions

    def record(self, step: Step) -> None:
        episode = self._running[step.row]
        if not isfinite(reward := float(np.asarray(step.reward).item())):
            raise ValueError(f"The reward at exploration step {self.steps + 1} is {reward}.")
        if step.observation is not None:
            episode.observations.append(self._checked(self._see, step.observation))
            self.steps += 1
        episode.rewards.append(reward)
        episode.terminated = step.terminated

    def episodes(self) -> Episodes:
        unfinished = [episode.rollout(self._bounds) for episode in self._running.values()]
        return Episodes((*self._finished, *filter(None, unfinished)), *self._spaces, self._name)

    def _finish(self, row: int, restart: AnyArray) -> None:
        if (episode := self._running.pop(row, None)) is None:
            return
        # A subprocess resets before it sends the last observation, whose buffer may be reused.
        seen = episode.observations
        if self._remote and len(seen) > 2 and np.array_equal(seen[-1], restart):
            seen.pop()
            self.steps -= 1
        if rollout := episode.rollout(self._bounds):
            self._finished.append(rollout)

    def _checked(self, flatten: Flattener, value: Any, when: str = "at") -> Any:
        row = flatten.exact(value)
        if row.dtype.kind == "f" and not np.vdot(row, row) < inf:
            flatten.require_finite(row, f"{when} exploration step {self.steps + 1}")
        return flatten.packed(row)
