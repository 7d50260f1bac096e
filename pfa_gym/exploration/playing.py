"""The loop that plays episodes, on an env of any kind."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pfa_gym.exploration.drivers import Driver, Step, View, driver_for


def play(env: Any, choose: Callable[[list[View]], Sequence[Any]], seed: int) -> Iterator[Step]:
    """Reset an env and yield its steps, episode after episode, for as long as they are asked for.

    Parameters
    ----------
    env : gymnasium.Env, gymnasium.vector.VectorEnv or Stable-Baselines3 VecEnv
    choose : callable
        From each sub-env's `View` to each one's action.
    seed : int

    Examples
    --------
    >>> import gymnasium as gym
    >>> steps = play(gym.make("CartPole-v1"), lambda views: [0], seed=0)
    >>> next(count for count, step in enumerate(steps, 1) if step.ended)
    11
    """
    driver = env if isinstance(env, Driver) else driver_for(env)
    driver.reset(seed)
    if driver.may_ignore_first_step:
        driver.step(choose(driver.views()))
        driver.reset(seed)
    while True:
        yield from driver.step(choose(driver.views()))
