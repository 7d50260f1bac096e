"""The wrappers for a `gymnasium.vector.VectorEnv`."""

from typing import Any, ClassVar, Unpack

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from pfa_gym.analysis.objective import Method
from pfa_gym.data.stacks import autoreset_mode, finish_autoresets
from pfa_gym.model.stream import FeatureStream
from pfa_gym.wrappers.agreement import note_closed, note_opened
from pfa_gym.wrappers.construction import ModelSource, obtain_model
from pfa_gym.wrappers.keywords import WrapperKeywords
from pfa_gym.wrappers.spaces import space_for

__all__ = ["PFAObservationWrapper", "SFAObservationWrapper"]


class VectorFeatureWrapper(VectorWrapper):
    """What the PFA and the SFA wrapper share: all but the method."""

    method: ClassVar[Method]

    def __init__(
        self,
        env: VectorEnv,
        *,
        feature_model: ModelSource = None,
        **keywords: Unpack[WrapperKeywords],
    ) -> None:
        model, self.episodes, _ = obtain_model(
            env, "VectorEnv", self.method, feature_model, keywords
        )
        super().__init__(env)
        self.feature_model = model
        self.single_observation_space = space_for(model)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self._stream = FeatureStream(model, env.num_envs)
        self._with_goals = model.layout.with_goals
        self._mode = autoreset_mode(env)
        self._ended = np.zeros(env.num_envs, bool)
        note_opened(self, fitted_here=feature_model is None)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all sub-envs, or those in ``options["reset_mask"]``, and forget their history."""
        finish_autoresets(self.env, self._ended & (options or {}).get("reset_mask", True))
        # The env takes the mask out of the dict that it is given.
        observations, info = self.env.reset(seed=seed, options=options and dict(options))
        rows = np.ones(self.num_envs, bool)
        if options and "reset_mask" in options:
            # Some native vector envs ignore the mask and reset every row.
            rows = options["reset_mask"] | self._stream.differs(observations)
        self._ended[rows] = False
        return self._with_goals(self._stream.restart(observations, rows), observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the sub-envs, and replace their observations and ``info["final_obs"]``."""
        self._stream.act(actions)
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        ended = np.logical_or(terminated, truncated)
        restarted = ended if self._mode is AutoresetMode.SAME_STEP else self._ended
        rows = restarted.nonzero()[0].tolist()
        if self._mode is AutoresetMode.NEXT_STEP:
            self._ended = ended
        elif rows:
            finals, info = info["final_obs"], info | {"final_obs": np.full(self.num_envs, None)}
            for row in rows:
                output = self._stream.final(row, finals[row])
                info["final_obs"][row] = self._with_goals(output, finals[row])
        outputs = self._stream.observe(observations, rows)
        return self._with_goals(outputs, observations), rewards, terminated, truncated, info

    def close(self, **keywords: Any) -> None:
        """Close the sub-envs."""
        note_closed(self)
        super().close(**keywords)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": None}


class PFAObservationWrapper(VectorFeatureWrapper):
    """`pfa_gym.PFAObservationWrapper` for a vector env, with the same keywords.

    It explores on all sub-envs at once and fits one model. Every autoreset mode is supported.

    Examples
    --------
    >>> import gymnasium as gym
    >>> envs = PFAObservationWrapper(gym.make_vec("Pendulum-v1", 4), n_features=3)
    >>> envs.reset(seed=0)[0].shape
    (4, 6)
    """

    method = "pfa"


class SFAObservationWrapper(VectorFeatureWrapper):
    """`pfa_gym.SFAObservationWrapper` for a vector env, with the same keywords."""

    method = "sfa"
