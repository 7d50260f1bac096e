"""Keep an env near its best operating point with a linear model of its features."""

from dataclasses import replace
from io import BytesIO
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from threadpoolctl import threadpool_limits

from pfa_agents.control.actions import ActionUnits, require_box
from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.influence import moved_directions
from pfa_agents.control.objective import fit_objective, step_costs
from pfa_agents.control.policy import Controller, Method, State
from pfa_agents.control.regulator import best_gain, fit_dynamics, fit_filter
from pfa_gym import Episodes, FeatureModel, FitSettings, explore
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.parameters import check_whole
from pfa_gym.exploration.rescue import rescuing
from pfa_gym.images import check_fit_size
from pfa_gym.keywords import whole_number
from pfa_gym.layout import Layout
from pfa_gym.spaces import AnyArray
from pfa_gym.stacks import spaces_of

_LEAST_STEPS = 1000
_LONGEST_HORIZON = 10_000
_LONGEST_MEMORY = 8
_WIDEST_WINDOW = 600
_STEPS_PER_WEIGHT = 15


class ModelController(Controller):
    """Linear-quadratic control of fitted features. Get one from `from_env`, `fit` or `load`.

    It fits features, a filter over their recent past, that state's response to actions, and a
    quadratic model of the reward. It suits tasks that hold something steady or track a target,
    and cannot plan a manoeuvre that is nonlinear at heart, such as a swing-up or a gait.

    Attributes
    ----------
    feature_model : FeatureModel
    summary : dict
        ``n_features``, ``n_moved`` (directions that actions move), ``memory`` (observations that
        the filter reads), ``n_states``, and ``reward_explained`` (a held-out R²).
    observation_space, action_space : gymnasium.Space

    Examples
    --------
    >>> import gymnasium as gym
    >>> env = gym.make("pfa_envs:LaneKeeping-v0", sensor="state")
    >>> driver = ModelController.from_env(env, exploration_steps=2000, progress=False)
    >>> action, state = driver.predict(env.reset(seed=1)[0])
    >>> action in env.action_space
    True
    """

    _kind = "model controller"

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        units: ActionUnits,
        feature_model: FeatureModel,
        state_filter: Array,
        gain: Array,
        summary: dict[str, Any],
    ) -> None:
        super().__init__(observation_space, action_space, units)
        self.feature_model, self.summary = feature_model, summary
        self._filter, self._gain = map(np.ascontiguousarray, (state_filter, gain))

    @classmethod
    def from_env(
        cls,
        env: Any,
        exploration_steps: int = 10_000,
        seed: int = 0,
        *,
        method: Method = "pfa",
        horizon: int = 100,
        progress: bool = True,
    ) -> Self:
        """Explore a single or vector env with random actions, and `fit` the episodes.

        If the fit fails, its error carries them as ``.episodes``.
        """
        steps = whole_number("exploration_steps", exploration_steps, least=1)
        _check(*spaces_of(env), steps, method, horizon)
        episodes = explore(env, steps, "mixed", seed, progress=progress)
        with rescuing(lambda: episodes):
            return cls.fit(episodes, method=method, horizon=horizon, seed=seed)

    @classmethod
    def fit(
        cls,
        episodes: Episodes,
        *,
        method: Method = "pfa",
        horizon: int = 100,
        seed: int = 0,
    ) -> Self:
        """Fit a controller to episodes of random actions, with their rewards.

        Parameters
        ----------
        episodes : Episodes
        method : {"pfa", "sfa"}
        horizon : int
            How many steps ahead each action is planned for.
        seed : int
        """
        space, action_space = episodes.observation_space, episodes.action_space
        _check(space, action_space, episodes.n_steps, method, horizon)
        costs = step_costs(episodes)
        model = _fit_features(episodes, method, seed)
        units = ActionUnits.of(episodes)
        experience = Experience.of(
            [model.transform(rows) for rows in episodes.observations],
            [units.standard(actions) for actions in episodes.actions],
        )
        widest = min(episodes.n_steps // _STEPS_PER_WEIGHT, _WIDEST_WINDOW)
        memory = min(max(widest // (model.n_features + len(units.mean)), 2), _LONGEST_MEMORY)
        with threadpool_limits(1):
            moved = moved_directions(experience)
            objective = fit_objective(experience, moved, costs)
            state_filter = fit_filter(experience, objective.errors[: model.n_features], memory)
            dynamics, errors = fit_dynamics(experience, state_filter, objective.errors, memory)
            gain = best_gain(dynamics, errors, horizon)
        summary = {
            "n_features": model.n_features,
            "n_moved": moved.shape[1],
            "memory": memory,
            "n_states": state_filter.shape[1],
            "reward_explained": objective.explained,
        }
        return cls(space, action_space, units, model, state_filter, gain, summary)

    def __repr__(self) -> str:
        return (
            "<ModelController: {n_features} features, {n_moved} moved by actions, {n_states} "
            "states, reward R² {reward_explained:.2f}>".format(**self.summary)
        )

    def _blank(self, n_envs: int) -> State:
        n_actions = len(self._units.mean)
        shape = n_envs, self.summary["memory"], self.feature_model.n_features + n_actions
        return np.zeros(shape), np.zeros((n_envs, n_actions))

    def _act(self, rows: Array, state: State, starts: Mask) -> tuple[AnyArray, State]:
        window, arrivals = state
        features = self.feature_model.transform(rows)
        newest = np.hstack([features, np.where(starts[:, None], 0, arrivals)])[:, None]
        window = np.concatenate([newest, window[:, :-1]], axis=1)
        window[starts] = newest[starts]
        filtered = window.reshape(len(rows), -1) @ self._filter
        actions = self._units.within(self.action_space, with_ones(filtered) @ self._gain)
        return actions, (window, self._units.standard(actions))

    def _content(self) -> dict[str, Any]:
        self.feature_model.write(file := BytesIO())
        return {
            "feature_model": np.frombuffer(file.getvalue(), np.uint8),
            "filter": self._filter,
            "gain": self._gain,
            "summary": self.summary,
        }

    @classmethod
    def _from_content(
        cls,
        observation_space: Space[Any],
        action_space: Space[Any],
        units: ActionUnits,
        content: dict[str, Any],
    ) -> Self:
        model = FeatureModel.load(BytesIO(content["feature_model"].tobytes()))
        fitted = content["filter"], content["gain"], content["summary"]
        return cls(observation_space, action_space, units, model, *fitted)


def _check(
    space: Space[Any], action_space: Space[Any], steps: int, method: Method, horizon: int
) -> None:
    """Refuse a fit that cannot succeed."""
    require_box(action_space, "ModelController")
    check_whole("horizon", horizon, 1, _LONGEST_HORIZON)
    check_fit_size(Layout(_sensed(space)), steps, _settings(method))
    if steps < _LEAST_STEPS:
        raise ValueError(
            f"{steps:,} steps are too few to tell what actions do: it takes at least "
            f"{_LEAST_STEPS:,}. Raise exploration_steps."
        )


def _sensed(space: Space[Any]) -> Space[Any]:
    """Drop a Dict's keys: features would leave its goals out, and a target matters here."""
    return spaces.Tuple(space.values()) if isinstance(space, spaces.Dict) else space


def _settings(method: Method) -> FitSettings:
    return FitSettings(method, predictions=(), expansion=None, relevance=True, basis="white")


def _fit_features(episodes: Episodes, method: Method, seed: int) -> FeatureModel:
    episodes = replace(episodes, observation_space=_sensed(episodes.observation_space))
    return FeatureModel.fit(episodes, seed=seed, **vars(_settings(method)))
