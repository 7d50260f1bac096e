"""Keep an agent, its feature model and its normalisation together."""

import io
import pickle
import zipfile
from copy import deepcopy
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecNormalize,
    unwrap_vec_normalize,
    unwrap_vec_wrapper,
)

from pfa_gym.data.stacks import is_a, kind_of, layers
from pfa_gym.data.storage import HEADER, FilePath, replacing
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.agreement import REMEDY
from pfa_gym.wrappers.sb3.vec_env import VecFeatures, VecPFA, VecSFA
from pfa_gym.wrappers.single import FeatureWrapper, PFAObservationWrapper, SFAObservationWrapper

_ALGORITHM = "pfa_gym/algorithm.txt"
_NORMALIZER = "pfa_gym/vec_normalize.pkl"

AnyEnv = gym.Env[Any, Any] | VecEnv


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


def save_agent(agent: BaseAlgorithm, path: FilePath) -> Path:
    """Save an agent with its env's feature model and ``VecNormalize`` statistics, atomically.

    The file is Stable-Baselines3's own zip archive with those added, so the algorithm's ``load``
    and ``feature_model=`` both take it too. An agent on raw observations can be saved as well.
    Returns the path, which gains ``.zip`` if it has no suffix.
    """
    env = agent.get_env()
    if env is None:
        raise ValueError(
            "This agent has no env to take the feature model from. Call set_env first."
        )
    kind = type(agent)
    members = {_ALGORITHM: f"{kind.__module__}:{kind.__qualname__}".encode()}
    if model := feature_model_of(env):
        model.write(stored := io.BytesIO())
        with zipfile.ZipFile(stored) as archive:
            members |= {name: archive.read(name) for name in archive.namelist()}
    if normalizer := unwrap_vec_normalize(env):
        members[_NORMALIZER] = pickle.dumps(normalizer)
    agent.save(content := io.BytesIO())
    with zipfile.ZipFile(content, "a") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with replacing(path := _with_suffix(path)) as file:
        file.write(content.getvalue())
    return path


def load_agent(
    path: FilePath,
    env: AnyEnv,
    *,
    training: bool = False,
    algorithm: type[BaseAlgorithm] | None = None,
    **keywords: Any,
) -> BaseAlgorithm:
    """Load what `save_agent` wrote. ``agent.get_env()`` is then the env, wrapped as in training.

    Like any Stable-Baselines3 file this one holds pickles, so load only what you trust.

    Parameters
    ----------
    path : path
    env : gymnasium.Env or VecEnv
        The saved feature model and ``VecNormalize`` are put around it. If it has a feature wrapper
        already, that must hold the saved model.
    training : bool
        True to go on training. False freezes the statistics and leaves rewards unscaled.
    algorithm : class, optional
        The agent's class, if it cannot be imported under the name that it was saved with.
    **keywords
        For the class's ``load``, such as ``device``.
    """
    path = _with_suffix(path)
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist()) & {_ALGORITHM, HEADER, _NORMALIZER}
            members = {name: archive.read(name) for name in names}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is not a saved agent, or is truncated or damaged.") from error
    if _ALGORITHM not in members:
        raise ValueError(
            f"{path} was not written by save_agent, so it holds no feature model. Load it with its "
            "algorithm's own load(), and wrap the env with feature_model=."
        )
    model = FeatureModel.load(path) if HEADER in members else None
    normalizer = pickle.loads(members[_NORMALIZER]) if _NORMALIZER in members else None
    venv = _rebuilt(env, model, normalizer, training)
    kind = algorithm or resolve_name(members[_ALGORITHM].decode())
    agent: BaseAlgorithm = kind.load(path, env=venv, **keywords)
    return agent


def evaluation_env(training_env: AnyEnv, env: AnyEnv) -> VecEnv:
    """Give a fresh env the training env's feature model and a frozen copy of its ``VecNormalize``.

    The result suits ``EvalCallback``, which keeps the statistics up to date, and
    ``evaluate_policy``.
    """
    model, normalizer = feature_model_of(training_env), None
    if isinstance(training_env, VecEnv):
        normalizer = deepcopy(unwrap_vec_normalize(training_env))
    per_env = not isinstance(training_env, VecEnv) or not unwrap_vec_wrapper(
        training_env, VecFeatures
    )
    if model and per_env and isinstance(env, gym.Env) and not feature_model_of(env):
        # EvalCallback expects the same outermost class as in training.
        wrapper = PFAObservationWrapper if model.method == "pfa" else SFAObservationWrapper
        env = wrapper(env, feature_model=model)
    return _rebuilt(env, model, normalizer, training=False)


def _rebuilt(
    env: AnyEnv, model: FeatureModel | None, normalizer: VecNormalize | None, training: bool
) -> VecEnv:
    if kind_of(env) == "VectorEnv":
        raise TypeError("Stable-Baselines3 takes no Gymnasium VectorEnv. Use its make_vec_env.")
    if isinstance(env, VecEnv):
        venv = env
    else:
        single = env if any(is_a(layer, "Monitor") for layer in layers(env)) else Monitor(env)
        venv = DummyVecEnv([lambda: single])
    if unwrap_vec_normalize(venv):
        raise ValueError("Give the env without VecNormalize: the agent's own is put around it.")
    if model and not feature_model_of(venv):
        venv = (VecPFA if model.method == "pfa" else VecSFA)(venv, feature_model=model)
    require_features(venv, model)
    if normalizer is None:
        return venv
    normalizer.set_venv(venv)
    normalizer.training = training
    normalizer.norm_reward &= training
    return normalizer


def _with_suffix(path: FilePath) -> Path:
    path = Path(path).expanduser()
    return path if path.suffix else path.with_suffix(".zip")
