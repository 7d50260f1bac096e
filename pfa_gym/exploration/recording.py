"""Run a policy and record what happens."""

import time
from collections.abc import Callable
from math import inf, isfinite
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from pfa_gym.analysis.parameters import DEFAULT_SEED, check_positive, seed_from, whole_number
from pfa_gym.data.episodes import Episodes
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.data.stacks import name_of, spaces_of
from pfa_gym.exploration.drivers import Driver
from pfa_gym.exploration.policies import DEFAULT_POLICY, Actor, ExplorationPolicy, actors
from pfa_gym.exploration.rescue import rescuing
from pfa_gym.exploration.traces import borrowed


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
    seed : int or None
        Seeds the env and the policy. None draws a seed.
    seconds : float, optional
        Stop after this long, even if steps remain.
    progress : bool
        Whether to show a progress bar.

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
        actors(policy, *spaces_of(env), seed) as new_actor,
        rescuing(recorder.episodes),
        borrowed(env) as driver,
        tqdm(
            total=steps, desc="Exploring", unit=" steps", leave=False, disable=not progress
        ) as bar,
    ):
        deadline = time.monotonic() + (seconds or inf)
        recorder.begin(driver.reset(seed), new_actor)
        while (before := recorder.steps) < steps and time.monotonic() < deadline:
            recorder.step(driver, new_actor, steps)
            bar.update(recorder.steps - before)
    return recorder.episodes()


class _Episode:
    """An episode under way."""

    def __init__(self, observation: Any, row: AnyArray, actor: Actor) -> None:
        self.latest = observation
        self.first = row
        self.actor = actor
        self.steps: list[tuple[AnyArray, AnyArray, float]] = []
        self.terminated = False

    def rollout(self, bounds: tuple[AnyArray, AnyArray]) -> Rollout:
        observations, actions, rewards = zip(*self.steps, strict=True)
        clipped = np.clip(np.concatenate(actions), *bounds)
        seen = np.concatenate([self.first, *observations])
        return Rollout(seen, clipped, np.array(rewards), self.terminated)


class _Recorder:
    """Finished episodes, and the one under way in each sub-env."""

    def __init__(self, env: Any) -> None:
        self._spaces = spaces_of(env)
        self._name = name_of(env)
        self._see = Flattener(self._spaces[0], "observation")
        self._act = Flattener(self._spaces[1], "action")
        self._bounds = self._act.bounds()
        self._finished: list[Rollout] = []
        self._running: list[_Episode] = []
        self.steps = 0

    def begin(self, observations: list[Any], new_actor: Callable[[], Actor]) -> None:
        self._running = [self._start(each, new_actor) for each in observations]

    def step(self, driver: Driver, new_actor: Callable[[], Actor], limit: int) -> None:
        actions = [episode.actor(episode.latest) for episode in self._running]
        taken = [self._checked(self._act, action) for action in actions]
        for row, (observation, reward, terminated, restart) in enumerate(driver.step(actions)):
            episode = self._running[row]
            if observation is not None and self.steps < limit:
                if not isfinite(reward := float(np.asarray(reward).item())):
                    raise ValueError(
                        f"The reward at exploration step {self.steps + 1} is {reward}."
                    )
                episode.steps.append((self._checked(self._see, observation), taken[row], reward))
                episode.latest, episode.terminated = observation, bool(terminated)
                self.steps += 1
            if restart is not None:
                self._running[row] = self._start(restart, new_actor)
                if episode.steps:
                    self._finished.append(episode.rollout(self._bounds))

    def episodes(self) -> Episodes:
        unfinished = [episode.rollout(self._bounds) for episode in self._running if episode.steps]
        return Episodes((*self._finished, *unfinished), *self._spaces, self._name)

    def _start(self, observation: Any, new_actor: Callable[[], Actor]) -> _Episode:
        row = self._checked(self._see, observation, "at the reset before")
        return _Episode(observation, row, new_actor())

    def _checked(self, flatten: Flattener, value: Any, when: str = "at") -> AnyArray:
        row = flatten(value)
        if row.dtype.kind == "f" and not np.vdot(row, row) < inf:
            flatten.require_finite(row, f"{when} exploration step {self.steps + 1}")
        return row
