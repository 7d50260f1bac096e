"""The place in a stack of wrappers where raw observations become features."""

import re
from collections.abc import Sequence
from copy import deepcopy
from itertools import takewhile
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecNormalize,
    VecTransposeImage,
    unwrap_vec_normalize,
)
from stable_baselines3.common.vec_env.util import obs_space_info

from pfa_gym.data.episodes import Episodes
from pfa_gym.data.stacks import layers, sub_envs
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.stream import FeatureStream
from pfa_gym.wrappers.sb3.stacks import feature_model_of, vec_wrappers, with_features
from pfa_gym.wrappers.sb3.vec_env import VecFeatures
from pfa_gym.wrappers.single import FeatureWrapper
from pfa_gym.wrappers.spaces import AgentSpace, handed_on, vector_of

_LEAVE_STEPS_ALONE = {
    *("Monitor", "RecordEpisodeStatistics", "RecordVideo", "TimeLimit"),
    *("VecMonitor", "VecNormalize", "VecCheckNan", "VecVideoRecorder"),
}


class Seam:
    """Where a stack has its feature wrapper, or would get one.

    Attributes
    ----------
    env : VecEnv
        The whole stack.
    model : FeatureModel or None
    source : VecEnv or None
        The layer that emits raw observations, or None if each sub-env has a wrapper of its own.
    spaces : tuple of gymnasium.Space
        Of the raw observations and of the actions there.
    """

    def __init__(self, env: VecEnv) -> None:
        self.env, self.model = env, feature_model_of(env)
        self.normalizer = unwrap_vec_normalize(env)
        wrappers = vec_wrappers(env)
        self._features = next((each for each in wrappers if isinstance(each, VecFeatures)), None)
        self.source: VecEnv | None = None
        self._outside: list[VecEnvWrapper] = wrappers
        if self._features:
            self.source = self._features.venv
            self._outside = wrappers[wrappers.index(self._features) + 1 :]
        elif self.model is None:
            lowest = self.normalizer or (env if isinstance(env, VecTransposeImage) else None)
            self.source = lowest.venv if lowest else env
            self._outside = wrappers[wrappers.index(lowest) :] if lowest else []
        holder: Any = self.model or self.source
        self.spaces = holder.observation_space, holder.action_space

    def require_switchable(self) -> None:
        """Raise a ValueError if a wrapper further out could not follow a change of features."""
        names = [
            type(wrapper).__name__
            for wrapper in self._outside
            if not isinstance(wrapper, VecNormalize | VecTransposeImage)
            and wrapper.observation_space != wrapper.venv.observation_space
        ]
        if self.source is None:
            for single in sub_envs(self.env.unwrapped):
                outside = takewhile(lambda x: not isinstance(x, FeatureWrapper), layers(single))
                names += [
                    type(x).__name__ for x in outside if isinstance(x, gym.ObservationWrapper)
                ]
            if not isinstance(vector_of(self.env.unwrapped.observation_space), AgentSpace):
                names.append("A wrapper of the sub-envs")
        if names:
            raise ValueError(
                f"{names[0]} changes the observations outside the place of the features, so it "
                "cannot follow a refit. Move it inside the feature wrapper and VecNormalize, or "
                "pass refits=()."
            )

    def held(self, name: str) -> Any:
        """Return an attribute of the feature wrapper, or None if there is no wrapper."""
        if self.source is None:
            return self.env.get_attr(name, 0)[0]
        return getattr(self._features, name, None)

    def gives_steps_as_explored(self) -> bool:
        """Return whether the agent's actions and rewards are known to be the wrapper's."""
        names = re.findall(r"<(\w+)", self.env.env_method("__str__", indices=0)[0])
        outside = [type(wrapper).__name__ for wrapper in self._outside]
        if self.source is None:
            outside += takewhile(lambda name: not name.endswith("FAObservationWrapper"), names)
        return set(outside) <= _LEAVE_STEPS_ALONE and "NormalizeReward" not in names

    def switch(
        self,
        model: FeatureModel,
        normalizer: VecNormalize | None,
        streams: Sequence[FeatureStream] = (),
        episodes: Episodes | None = None,
    ) -> VecEnv:
        """Change the stack in place to emit a model's features, and return its outermost layer.

        ``streams`` go on with the episodes under way: one for the ``source``, or one for each
        sub-env. Without them the env must be reset. A new wrapper keeps ``episodes``.
        """
        below: VecEnv
        if self.source is None:
            below = self.env.unwrapped
            for row in range(below.num_envs):
                below.env_method("switch_model", model, *streams[row : row + 1], indices=row)
            _set_space(below, below.get_attr("observation_space", 0)[0])
        else:
            below = features = self._features or with_features(self.source, model)
            features.switch_model(model, *streams)
            features.episodes = features.episodes or episodes
        for wrapper in self._outside:
            if not isinstance(wrapper, VecTransposeImage):
                space = below.observation_space
                wrapper.venv, wrapper.observation_space = below, handed_on(space, space, wrapper)
                below = wrapper
        if self.normalizer and normalizer and normalizer.norm_obs:
            self.normalizer.obs_rms = deepcopy(normalizer.obs_rms)
            self.normalizer.norm_obs_keys = normalizer.norm_obs_keys
            self.normalizer.obs_spaces = getattr(self.normalizer.observation_space, "spaces", {})
        return below


def _set_space(base: VecEnv, space: gym.Space[Any]) -> None:
    base.observation_space = space
    if isinstance(base, DummyVecEnv):
        _, shapes, dtypes = obs_space_info(space)
        for key in base.keys:
            base.buf_obs[key] = np.zeros((base.num_envs, *shapes[key]), dtypes[key])
