"""Time what the wrappers add to a step, against NormalizeObservation and VecNormalize.

The envs replay recorded observations, so that they cost almost nothing themselves. Episodes last
200 steps and end at different times in the sub-envs.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.signal import lfilter
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from threadpoolctl import threadpool_limits

from pfa_gym import Episodes, FeatureModel, PFAObservationWrapper
from pfa_gym.wrappers.sb3 import VecPFA

INPUTS, FEATURES, EPISODE, ROUNDS = 200, 8, 200, 25
OBSERVATIONS = gym.spaces.Box(-np.inf, np.inf, (INPUTS,), dtype=np.float32)
ACTIONS: dict[str, gym.Space[Any]] = {
    "Box": gym.spaces.Box(-1.0, 1.0, (2,), dtype=np.float32, seed=0),
    "Discrete": gym.spaces.Discrete(3, seed=0),
}


class Replay(gym.Env[Any, Any]):
    """One env that shows recorded observations."""

    def __init__(self, rows: Any, action_space: gym.Space[Any]) -> None:
        self.observation_space, self.action_space = OBSERVATIONS, action_space
        self.rows, self.time = rows, 0

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return self.rows[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.time = (self.time + 1) % EPISODE
        return self.rows[self.time], 1.0, False, False, {}


class VecReplay(DummyVecEnv):
    """Many such envs, stepped at once."""

    def __init__(self, rows: Any, action_space: gym.Space[Any], n: int) -> None:
        super().__init__([partial(Replay, rows, action_space)] * n)
        self.rows, self.time = rows, 0
        self.ends = np.arange(n) * EPISODE // n

    def step_wait(self) -> Any:
        self.time = (self.time + 1) % EPISODE
        seen = self.rows[self.time : self.time + self.num_envs]
        dones = self.ends == self.time
        infos = list(self.buf_infos)
        for row in dones.nonzero()[0]:
            infos[row] = {"terminal_observation": seen[row]}
        return seen, self.buf_rews, dones, infos


def recording(action_space: gym.Space[Any]) -> tuple[Any, FeatureModel]:
    """Return observations of a driven linear system among noise, and their linear model."""
    rng = np.random.default_rng(0)
    actions = np.array([action_space.sample() for _ in range(8000)])
    push = actions.reshape(len(actions), -1)
    push = (push - push.mean(axis=0)) @ rng.normal(size=(push.shape[1], FEATURES))
    state = lfilter([0, 1], [1, -1.6, 0.7], push + rng.normal(size=push.shape), axis=0)
    state += 0.3 * state.std(axis=0) * rng.normal(size=state.shape)  # so that the filter is on
    noise = rng.normal(size=(len(state), INPUTS))
    rows = (state @ rng.normal(size=(FEATURES, INPUTS)) + noise).astype(np.float32)
    episodes = Episodes.from_arrays(
        [rows], [actions], observation_space=OBSERVATIONS, action_space=action_space
    )
    return rows, FeatureModel.fit(episodes, n_features=FEATURES, order=4, expansion=None)


def microseconds(envs: list[Any], action: Any) -> list[float]:
    """Time the envs in turns, and return each one's best time for a step."""
    best = [np.inf] * len(envs)
    for _ in range(ROUNDS):
        for index, env in enumerate(envs):
            env.reset()
            start = time.process_time()
            for _ in range(EPISODE):
                env.step(action)
            best[index] = min(best[index], (time.process_time() - start) / EPISODE * 1e6)
    return best


def report(label: str, make: Callable[[], Any], ours: Any, theirs: Any, action: Any) -> None:
    """Print one row of the table."""
    bare, with_ours, with_theirs = microseconds([make(), ours(make()), theirs(make())], action)
    added, peer = with_ours - bare, with_theirs - bare
    print(f"| {label} | {added:.1f} | {theirs.__name__} | {peer:.1f} | {added / peer:.2f} |")


def main() -> None:
    print("| Envs, actions | Added µs | Against | Its added µs | Ratio |\n|---|---|---|---|---|")
    for name, space in ACTIONS.items():
        rows, model = recording(space)
        single = partial(PFAObservationWrapper, feature_model=model)
        make = partial(Replay, rows, space)
        report(f"1, {name}", make, single, gym.wrappers.NormalizeObservation, space.sample())
        for n in (8, 256):
            make_many: Callable[[], VecEnv] = partial(VecReplay, rows, space, n)
            actions = np.array([space.sample() for _ in range(n)])
            vector = partial(VecPFA, feature_model=model)
            report(f"{n}, {name}", make_many, vector, VecNormalize, actions)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
