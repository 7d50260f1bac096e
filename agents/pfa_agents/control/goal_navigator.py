"""Reach any goal that is given as a sensor reading, after one exploration without reward."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from pfa_agents.control.actions import ActionUnits, require_box
from pfa_agents.control.influence import require_influence
from pfa_agents.control.motion import fit_motion
from pfa_agents.control.places import fit_descriptors, fit_places, narrowing
from pfa_agents.control.policy import Controller, State
from pfa_agents.control.steering import blank_state, steer
from pfa_gym import Episodes, explore
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import check_whole, whole_number
from pfa_gym.analysis.stages import Stage, apply_in_chunks, apply_stages
from pfa_gym.data.layout import GOAL_KEYS, Layout
from pfa_gym.data.rollouts import mapped
from pfa_gym.data.spaces import Flattener
from pfa_gym.data.stacks import spaces_of
from pfa_gym.data.transitions import Transitions
from pfa_gym.exploration import rescuing
from pfa_gym.model.feature_model import stage_records, stages_from
from pfa_gym.model.planning import check_fit_size

_PLACES, _MOST_PLACES = 400, 4000
_STEPS_PER_PLACE, _LEAST_STEPS_PER_PLACE = 50, 20
_LEAST_STEPS = 1000


class GoalNavigator(Controller):
    """Descends a learned distance to the goal. Get one from `from_env`, `fit` or `load`.

    It reads ``achieved_goal`` and ``desired_goal`` only. A reading must depend on the place alone,
    and an action must move the place at once, as a velocity does.

    Attributes
    ----------
    observation_space, action_space : gymnasium.Space

    Examples
    --------
    >>> import gymnasium as gym
    >>> env = gym.make("pfa_envs:RoomNavigation-v0", layout="open", goal="random")
    >>> navigator = GoalNavigator.from_env(env, exploration_steps=2000, progress=False)
    >>> action, state = navigator.predict(env.reset(seed=1)[0])
    >>> action in env.action_space
    True
    """

    _kind = "goal navigator"

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        units: ActionUnits,
        stages: tuple[Stage, ...],
        motion: Array,
    ) -> None:
        super().__init__(observation_space, action_space, units)
        self._reading = Flattener(_reading_space(observation_space), "reading")
        self._achieved, self._desired = _goal_columns(observation_space)
        self._stages, self._motion = stages, np.ascontiguousarray(motion)

    @classmethod
    def from_env(
        cls,
        env: Any,
        exploration_steps: int = 50_000,
        seed: int = 0,
        *,
        method: Method = "pfa",
        n_places: int | None = None,
        progress: bool = True,
    ) -> Self:
        """Explore a single or vector goal env with random actions, and `fit` the episodes.

        If the fit fails, its error carries them as ``.episodes``.
        """
        steps = whole_number("exploration_steps", exploration_steps, least=1)
        _checked_places(*spaces_of(env), steps, method, n_places)
        episodes = explore(env, steps, "mixed", seed, progress=progress)
        with rescuing(lambda: episodes):
            return cls.fit(episodes, method=method, n_places=n_places, seed=seed)

    @classmethod
    def fit(
        cls,
        episodes: Episodes,
        *,
        method: Method = "pfa",
        n_places: int | None = None,
        seed: int = 0,
    ) -> Self:
        """Fit a navigator to episodes of random actions. Their rewards and goals are not read.

        Parameters
        ----------
        episodes : Episodes
        method : {"pfa", "sfa"}
        n_places : int, optional
            How many place cells cover the floor. The default is 400, or one for every 50 steps if
            that is fewer. Raise it for a large map: cells should be no wider than the goal.
        seed : int
        """
        space, action_space = episodes.observation_space, episodes.action_space
        n_places = _checked_places(space, action_space, episodes.n_steps, method, n_places)
        achieved, _ = _goal_columns(space)
        units = ActionUnits.of(episodes)
        actions = units.standard(np.concatenate(episodes.actions))
        sensed = tuple(
            replace(r, observations=r.observations[:, achieved]) for r in episodes.rollouts
        )
        readings = Episodes(sensed, _reading_space(space), action_space)
        with threadpool_limits(1):
            stages = fit_descriptors(readings, method, seed)
            described = mapped(sensed, lambda rows: apply_in_chunks(stages, rows.astype(float)))
            require_influence(described)
            series = [each.observations for each in described]
            cells, coordinates = fit_places(series, method, n_places, seed)
            motion = fit_motion(Transitions.of(described), actions, cells, coordinates)
        return cls(space, action_space, units, (*stages, cells, coordinates), motion)

    def transform(self, readings: ArrayLike) -> Array:
        """Return the coordinates of a batch of sensor readings, best feature first.

        The Euclidean distance between two rows is the distance that the navigator descends.
        """
        rows = self._reading.batch(readings, "in row {row}")
        return apply_in_chunks(self._stages, rows.astype(float))

    def __repr__(self) -> str:
        n_places, _, n_coordinates = self._motion.shape
        return f"<GoalNavigator: {n_places} places, {n_coordinates} coordinates>"

    def _blank(self, n_envs: int) -> State:
        return blank_state(n_envs, self._motion.shape[2])

    def _act(self, rows: Array, state: State, starts: Mask) -> tuple[Array, State]:
        readings = np.concatenate([rows[:, self._achieved], rows[:, self._desired]])
        cells = apply_stages(self._stages[:-1], readings)
        here, goal = np.split(self._stages[-1](cells), 2)
        effects = np.tensordot(cells[: len(rows)], self._motion, 1)
        return steer(here, goal, effects, state, starts)

    def _content(self) -> dict[str, Any]:
        return {"stages": stage_records(self._stages), "motion": self._motion}

    @classmethod
    def _from_content(
        cls,
        observation_space: Space[Any],
        action_space: Space[Any],
        units: ActionUnits,
        content: dict[str, Any],
    ) -> Self:
        stages = stages_from(content["stages"])
        return cls(observation_space, action_space, units, stages, content["motion"])


def _reading_space(space: Space[Any]) -> spaces.Box:
    """Return the space of a goal env's two goals, and refuse any other env."""
    keys = space.spaces if isinstance(space, spaces.Dict) else {}
    achieved, desired = (keys.get(key) for key in GOAL_KEYS)
    if not (
        isinstance(achieved, spaces.Box)
        and isinstance(desired, spaces.Box)
        and achieved.shape == desired.shape
    ):
        raise ValueError(
            "GoalNavigator needs a Dict observation whose 'achieved_goal' and 'desired_goal' are "
            f"Boxes of one shape, and this env's is {space}. Make RoomNavigation with "
            'goal="random"; for an env without goals, use ModelController.'
        )
    return achieved


def _goal_columns(space: Space[Any]) -> list[slice]:
    columns = {part.path: part.columns for part in Flattener(space, "observation").parts}
    return [columns[key,] for key in GOAL_KEYS]


def _checked_places(
    space: Space[Any], action_space: Space[Any], steps: int, method: Method, n_places: int | None
) -> int:
    """Refuse a fit that cannot succeed, and return how many place cells it gets."""
    require_box(action_space, "GoalNavigator")
    check_fit_size(Layout(_reading_space(space)), steps, narrowing(method))
    check_whole("n_places", n_places, 2, _MOST_PLACES, None)
    least = max(_LEAST_STEPS, _LEAST_STEPS_PER_PLACE * (n_places or 0))
    if steps < least:
        raise ValueError(
            f"{steps:,} steps are too few to map a floor: it takes {_LEAST_STEPS_PER_PLACE} for "
            f"each place cell, and at least {least:,} here. Raise exploration_steps."
        )
    return n_places or min(_PLACES, steps // _STEPS_PER_PLACE)
