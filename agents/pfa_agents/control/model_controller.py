"""Act on a model of an env's features, their response to actions, and the reward."""

from dataclasses import replace
from io import BytesIO
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from threadpoolctl import threadpool_limits

from pfa_agents.control.actions import ActionUnits, require_box
from pfa_agents.control.bearing import cue_directions
from pfa_agents.control.experience import Experience
from pfa_agents.control.influence import moved_directions
from pfa_agents.control.objective import fit_objective, step_costs
from pfa_agents.control.policy import Controller, State
from pfa_agents.control.regulator import Regulator
from pfa_agents.control.sampler import Sampler
from pfa_gym import Episodes, FeatureModel, FitSettings, explore
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import check_whole, whole_number
from pfa_gym.data.layout import Layout
from pfa_gym.data.spaces import Flattener
from pfa_gym.data.stacks import spaces_of
from pfa_gym.exploration.rescue import rescuing
from pfa_gym.model.feature_model import plain
from pfa_gym.model.planning import check_fit_size

_LEAST_STEPS = 1000
_LONGEST_HORIZON = 10_000
_PLANNERS: dict[str, type[Regulator | Sampler]] = {"LQR": Regulator, "MPC": Sampler}


class ModelController(Controller):
    """Model-based control of fitted features. Get one from `from_env`, `fit` or `load`.

    It filters the features' recent past into a state, and steers that by LQR towards the top of a
    quadratic reward model. That suits tasks that hold something steady or track a target. Where
    a few directions explain the reward and move nonlinearly, it uses MPC on those instead.

    Attributes
    ----------
    feature_model : FeatureModel
    planner : {"LQR", "MPC"}
    reward_explained : float
        The reward model's R² on held-out steps.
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
        planner: Regulator | Sampler,
    ) -> None:
        super().__init__(observation_space, action_space, units)
        self.feature_model, self._planner = feature_model, planner
        self.planner = next(name for name, kind in _PLANNERS.items() if isinstance(planner, kind))
        self.reward_explained = planner.explained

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
            How many steps ahead each action is planned for. MPC plans for at most 20.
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
        action_range = units.standard(np.array(Flattener(action_space, "action").bounds()))
        with threadpool_limits(1):
            planner = _fit_planner(experience, costs, horizon, action_range)
        return cls(space, action_space, units, model, planner)

    def __repr__(self) -> str:
        return (
            f"<ModelController: {self.planner} on {self.feature_model.n_features} features, "
            f"reward R² {self.reward_explained:.2f}>"
        )

    def _blank(self, n_envs: int) -> State:
        return self._planner.blank(n_envs)

    def _act(self, rows: Array, state: State, starts: Mask) -> tuple[Array, State]:
        return self._planner.act(self.feature_model.transform(rows), state, starts)

    def _content(self) -> dict[str, Any]:
        self.feature_model.write(file := BytesIO())
        return {
            "feature_model": np.frombuffer(file.getvalue(), np.uint8),
            "planner": self.planner,
            "fields": plain(self._planner),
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
        planner = _PLANNERS[content["planner"]](**content["fields"])
        return cls(observation_space, action_space, units, model, planner)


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
    """Keep every predictable direction: the filter gains from weak ones, and ignores the rest."""
    return FitSettings(method, predictions=(), expansion=None, relevance=False, basis="white")


def _fit_features(episodes: Episodes, method: Method, seed: int) -> FeatureModel:
    episodes = replace(episodes, observation_space=_sensed(episodes.observation_space))
    return FeatureModel.fit(episodes, seed=seed, **vars(_settings(method)))


def _fit_planner(
    experience: Experience, costs: Array, horizon: int, action_range: Array
) -> Regulator | Sampler:
    moved = moved_directions(experience)
    cues = cue_directions(experience, moved, costs)
    if sampler := Sampler.fit(experience, moved, cues, costs, horizon):
        return sampler
    objective = fit_objective(experience, moved, cues, costs)
    return Regulator.fit(experience, objective, horizon, action_range)
