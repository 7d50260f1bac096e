"""Act on a model of an env's features, their response to actions, and the reward."""

from dataclasses import replace
from io import BytesIO
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces
from threadpoolctl import threadpool_limits

from pfa_agents.control.actions import ActionUnits, require_box
from pfa_agents.control.costs import step_costs
from pfa_agents.control.explored import Explored
from pfa_agents.control.influence import require_influence
from pfa_agents.control.policy import Controller, State
from pfa_agents.control.regulator import Regulator
from pfa_agents.control.sampler import Sampler
from pfa_agents.control.stored import ProjectedSampler, WindowRegulator
from pfa_gym import Episodes, FeatureModel, FitSettings, explore
from pfa_gym.analysis.linalg import Array, Mask
from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import check_whole, whole_number
from pfa_gym.data.layout import Layout
from pfa_gym.data.rollouts import mapped
from pfa_gym.data.spaces import Flattener
from pfa_gym.data.stacks import spaces_of
from pfa_gym.dynamics import Dynamics
from pfa_gym.exploration import rescuing
from pfa_gym.model.feature_model import plain
from pfa_gym.model.planning import check_fit_size

_LEAST_STEPS = 1000
_LONGEST_HORIZON = 10_000
Planner = Regulator | Sampler | WindowRegulator
_PLANNERS: dict[str, type[Planner]] = {"LQR": Regulator, "MPC": Sampler}
_STORED_PLANNERS: dict[str, type[Planner]] = {"LQR": WindowRegulator, "MPC": ProjectedSampler}


class ModelController(Controller):
    """Model-based control of fitted features. Get one from `from_env`, `fit` or `load`.

    It is the wrappers' default fit, and a planner on that fit's state and model. LQR steers towards
    the top of a quadratic reward model, which suits holding something steady or tracking a target.
    Where the model is nonlinear and its terms explain the reward, MPC tries plans on it instead.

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
        planner: Planner,
    ) -> None:
        super().__init__(observation_space, action_space, units)
        self.feature_model, self._planner = feature_model, planner
        self.planner = "MPC" if isinstance(planner, Sampler) else "LQR"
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
        sensed = replace(episodes, observation_space=_sensed(space))
        # The planner needs a model even where an agent would get no predictions from it.
        model = FeatureModel.fit(sensed, method, predictions=(1,), seed=seed)
        dynamics = model.dynamics
        assert isinstance(dynamics, Dynamics)
        units = ActionUnits.of(episodes)
        action_range = units.standard(np.array(Flattener(action_space, "action").bounds()))
        with threadpool_limits(1):
            features = mapped(episodes.rollouts, lambda rows: model.transform(rows).astype(float))
            require_influence(features)
            steps = Explored.filtered(features, dynamics, units, costs)
            sampler = Sampler.fit(steps, horizon, dynamics) if dynamics.degree > 1 else None
            planner = sampler or Regulator.fit(steps, horizon, action_range, model.n_features)
        return cls(space, action_space, units, model, planner)

    def __repr__(self) -> str:
        return (
            f"<ModelController: {self.planner} on {self.feature_model.n_features} features, "
            f"reward R² {self.reward_explained:.2f}>"
        )

    def _blank(self, n_envs: int) -> State:
        state, dynamics = self._planner.blank(n_envs), self.feature_model.dynamics
        if not isinstance(dynamics, Dynamics):
            return state
        widths = dynamics.memory_size, len(dynamics.resting_action)
        return *(np.zeros((n_envs, width)) for width in widths), *state

    def _act(self, rows: Array, state: State, starts: Mask) -> tuple[Array, State]:
        features, dynamics = self.feature_model.transform(rows), self.feature_model.dynamics
        if not isinstance(dynamics, Dynamics):
            return self._planner.act(features, state, starts)
        _, memory = dynamics.step(np.where(starts[:, None], 0, state[0]), state[1], features)
        actions, plans = self._planner.act(dynamics.parts(memory)[-1], state[2:], starts)
        return actions, (memory, self._units.within(self.action_space, actions), *plans)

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
        planners = _PLANNERS if isinstance(model.dynamics, Dynamics) else _STORED_PLANNERS
        planner = planners[content["planner"]](**content["fields"])
        return cls(observation_space, action_space, units, model, planner)


def _check(
    space: Space[Any], action_space: Space[Any], steps: int, method: Method, horizon: int
) -> None:
    """Refuse a fit that cannot succeed."""
    require_box(action_space, "ModelController")
    check_whole("horizon", horizon, 1, _LONGEST_HORIZON)
    check_fit_size(Layout(_sensed(space)), steps, FitSettings(method))
    if steps < _LEAST_STEPS:
        raise ValueError(
            f"{steps:,} steps are too few to tell what actions do: it takes at least "
            f"{_LEAST_STEPS:,}. Raise exploration_steps."
        )


def _sensed(space: Space[Any]) -> Space[Any]:
    """Drop a Dict's keys: features would leave its goals out, and a target matters here."""
    return spaces.Tuple(space.values()) if isinstance(space, spaces.Dict) else space
