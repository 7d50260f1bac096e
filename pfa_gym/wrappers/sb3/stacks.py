"""Read how a training env is wrapped, and wrap another env the same way."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    unwrap_vec_normalize,
)

from pfa_gym.data.stacks import is_a, kind_of, layers
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.agreement import REMEDY
from pfa_gym.wrappers.sb3.vec_env import VecFeatures, VecPFA, VecSFA
from pfa_gym.wrappers.single import FeatureWrapper, PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers.spaces import FEATURES, Layer, describe, handed_on

AnyEnv = gym.Env[Any, Any] | VecEnv
NORMALIZER: Layer = {"kind": "VecNormalize"}
_MONITOR: Layer = {"kind": "VecMonitor"}
_BUILT_FROM_KEYWORDS = {"VecFrameStack": VecFrameStack, "VecTransposeImage": VecTransposeImage}


def feature_model_of(env: AnyEnv) -> FeatureModel | None:
    """Return the model of the feature wrapper anywhere in a stack, or None if there is none.

    Raises a ValueError if the sub-envs hold different ones.
    """
    for layer in layers(env):
        if isinstance(layer, VecFeatures if isinstance(env, VecEnv) else FeatureWrapper):
            return layer.feature_model
    if not isinstance(env, VecEnv):
        return None
    wrapped = env.env_is_wrapped(FeatureWrapper)
    if any(wrapped) and not all(wrapped):
        raise ValueError(f"Only some of the sub-envs have a feature wrapper. {REMEDY}")
    models: list[FeatureModel] = env.get_attr("feature_model") if any(wrapped) else []
    if len(fingerprints := sorted({model.fingerprint for model in models})) > 1:
        raise ValueError(f"The sub-envs hold different features: models {fingerprints}. {REMEDY}")
    return models[0] if models else None


def require_features(env: AnyEnv, expected: FeatureModel | None, role: str = "This env") -> None:
    """Raise a ValueError unless an env emits the features that an agent is trained on."""
    ours, theirs = (
        f"the features of model {model.fingerprint}" if model else "raw observations"
        for model in (expected, feature_model_of(env))
    )
    if ours != theirs:
        raise ValueError(
            f"{role} gives {theirs}, but the agent is trained on {ours}. Pass the agent's model as "
            "feature_model=, or give load_agent or evaluation_env an env without the wrapper."
        )


def vec_wrappers(env: AnyEnv) -> list[VecEnvWrapper]:
    """List a stack's ``VecEnv`` wrappers, innermost first."""
    return [layer for layer in layers(env) if isinstance(layer, VecEnvWrapper)][::-1]


def plan_of(env: AnyEnv, model: FeatureModel | None) -> list[Layer]:
    """Describe the wrappers of a stack that holds the model, innermost first."""
    plan = [describe(wrapper) for wrapper in vec_wrappers(env)]
    return [FEATURES, *plan] if model and FEATURES not in plan else plan


def with_features(venv: VecEnv, model: FeatureModel) -> VecFeatures:
    """Wrap an env in the class that suits the model."""
    return (VecPFA if model.method == "pfa" else VecSFA)(venv, feature_model=model)


def evaluation_env(training_env: AnyEnv, env: AnyEnv) -> VecEnv:
    """Wrap a fresh env as the training env is, with its features and its frozen ``VecNormalize``.

    The result suits ``EvalCallback``, which keeps the statistics up to date, and
    ``evaluate_policy``.
    """
    model, wrappers = feature_model_of(training_env), vec_wrappers(training_env)
    normalizer = deepcopy(unwrap_vec_normalize(wrappers[-1])) if wrappers else None
    per_env = not any(isinstance(wrapper, VecFeatures) for wrapper in wrappers)
    if model and per_env and isinstance(env, gym.Env) and not feature_model_of(env):
        # EvalCallback expects the same outermost class as in training.
        wrapper = PFAObservationWrapper if model.method == "pfa" else SFAObservationWrapper
        env = wrapper(env, feature_model=model)
    venv = rebuilt(env, plan_of(training_env, model), model, normalizer, training=False)
    check_for_correct_spaces(venv, training_env.observation_space, training_env.action_space)
    # EvalCallback pairs the two stacks layer by layer, from the outside in.
    if normalizer:
        while _depth_of_normalizer(venv) < _depth_of_normalizer(training_env):
            if isinstance(venv, VecEnvWrapper) and venv is not normalizer:
                venv.venv = _Spacer(venv.venv)
            else:
                venv = _Spacer(venv)
        while len(vec_wrappers(venv)) < len(wrappers):
            normalizer.venv = _Spacer(normalizer.venv)
    return venv


def rebuilt(
    env: AnyEnv,
    plan: list[Layer],
    model: FeatureModel | None,
    normalizer: VecNormalize | None,
    training: bool,
) -> VecEnv:
    """Add the wrappers of the plan that an env lacks. Those of unknown kinds are left out."""
    venv = _vectorised(env, monitor=_MONITOR not in plan)
    present = plan_of(venv, feature_model_of(venv))
    if normalizer and NORMALIZER in present:
        raise ValueError("Give the env without VecNormalize: the agent's own is put around it.")
    for layer in plan:
        keywords = dict(layer)
        kind = keywords.pop("kind")
        if layer in present:
            present.remove(layer)
        elif layer == FEATURES and model:
            venv = with_features(venv, model)
        elif layer == NORMALIZER and normalizer:
            require_features(venv, model)
            venv = _normalised(venv, normalizer, training)
        elif layer == _MONITOR and not venv.env_is_wrapped(Monitor)[0]:
            venv = VecMonitor(venv)
        elif kind in _BUILT_FROM_KEYWORDS:
            venv = _BUILT_FROM_KEYWORDS[kind](venv, **keywords)
    require_features(venv, model)
    return venv


def _depth_of_normalizer(env: AnyEnv) -> int:
    return [isinstance(layer, VecNormalize) for layer in layers(env)].index(True)


def _vectorised(env: AnyEnv, monitor: bool) -> VecEnv:
    if kind_of(env) == "VectorEnv":
        raise TypeError("Stable-Baselines3 takes no Gymnasium VectorEnv. Use its make_vec_env.")
    if isinstance(env, VecEnv):
        return env
    monitored = any(is_a(layer, "Monitor") for layer in layers(env))
    single = Monitor(env) if monitor and not monitored else env
    return DummyVecEnv([lambda: single])


def _normalised(venv: VecEnv, normalizer: VecNormalize, training: bool) -> VecNormalize:
    # From here on the normaliser shows its saved spaces, whatever the env's are.
    if normalizer.action_space != venv.action_space:
        raise ValueError(
            f"The agent acts in {normalizer.action_space}, and this env takes {venv.action_space}. "
            "Give the env the action wrappers that it had in training."
        )
    normalizer.set_venv(venv)
    normalizer.observation_space = handed_on(
        venv.observation_space, normalizer.observation_space, normalizer
    )
    normalizer.training = training
    normalizer.norm_reward &= training
    return normalizer


class _Spacer(VecEnvWrapper):
    """Does nothing, in the place of a training wrapper that evaluation has no use for."""

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        return self.venv.step_wait()
