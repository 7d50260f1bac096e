"""The wrappers for a Stable-Baselines3 ``VecEnv``."""

import inspect
from typing import Any, ClassVar, Unpack

from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from pfa_gym.analysis.objective import Method
from pfa_gym.data.spaces import AnyArray
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.stream import FeatureStream
from pfa_gym.wrappers.agreement import note_closed, note_opened
from pfa_gym.wrappers.construction import ModelSource, fit_keywords, obtain_model
from pfa_gym.wrappers.keywords import WrapperKeywords
from pfa_gym.wrappers.spaces import space_for

_FINAL = "terminal_observation"


class VecFeatures(VecEnvWrapper):
    """What `VecPFA` and `VecSFA` share: all but the method."""

    method: ClassVar[Method]

    def __init__(
        self,
        venv: VecEnv,
        *,
        feature_model: ModelSource = None,
        **keywords: Unpack[WrapperKeywords],
    ) -> None:
        model, self.episodes, _ = obtain_model(venv, "VecEnv", self.method, feature_model, keywords)
        super().__init__(venv)
        self.switch_model(model)
        self.fit_keywords = fit_keywords(keywords)
        note_opened(self, fitted_here=feature_model is None)

    def reset(self) -> Any:
        """Reset the sub-envs and forget their history."""
        observations = self.venv.reset()
        self.reset_infos = self.venv.reset_infos
        return self._with_goals(self._stream.restart(observations), observations)

    def step_async(self, actions: AnyArray) -> None:
        """Note the actions and send them on."""
        self._stream.act(actions)
        self.venv.step_async(actions)

    def step_wait(self) -> Any:
        """Replace the observations and each ``info["terminal_observation"]``."""
        observations, rewards, dones, infos = self.venv.step_wait()
        self.reset_infos = self.venv.reset_infos
        ended = dones.nonzero()[0].tolist()
        infos = list(infos)
        for row in ended:
            if (final := infos[row].get(_FINAL)) is not None:
                output = self._with_goals(self._stream.final(row, final), final)
                infos[row] = infos[row] | {_FINAL: output}
        outputs = self._stream.observe(observations, ended)
        return self._with_goals(outputs, observations), rewards, dones, infos

    def switch_model(self, model: FeatureModel, stream: FeatureStream | None = None) -> None:
        """Emit other features from now on. This serves `carry_over`, which moves the agent too."""
        self.feature_model, self.observation_space = model, space_for(model)
        self._stream = stream or FeatureStream(model, self.num_envs)
        self._with_goals = model.layout.with_goals

    def close(self) -> None:
        """Close the sub-envs."""
        note_closed(self)
        super().close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": None, "class_attributes": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, class_attributes=dict(inspect.getmembers(type(self))))


class VecPFA(VecFeatures):
    """`pfa_gym.PFAObservationWrapper` for a ``VecEnv``, with the same keywords.

    It explores on all sub-envs at once and fits one model. ``VecNormalize`` goes outside it.

    Examples
    --------
    >>> from stable_baselines3.common.env_util import make_vec_env
    >>> VecPFA(make_vec_env("Pendulum-v1", n_envs=4), n_features=3).reset().shape
    (4, 6)
    """

    method = "pfa"


class VecSFA(VecFeatures):
    """`pfa_gym.SFAObservationWrapper` for a ``VecEnv``, with the same keywords."""

    method = "sfa"
