"""Keep an agent, its feature model and its normalisation together."""

import io
import json
import pickle
import zipfile
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import json_to_data
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from pfa_gym.data.agent_files import AGENT_DATA, ALGORITHM
from pfa_gym.data.layout import FeatureSpace
from pfa_gym.data.storage import HEADER, FilePath, replacing
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.sb3.stacks import (
    NORMALIZER,
    AnyEnv,
    feature_model_of,
    plan_of,
    rebuilt,
)
from pfa_gym.wrappers.spaces import FEATURES, AgentSpace, Layer, vector_of

_NORMALIZER = "pfa_gym/vec_normalize.pkl"
_PLAN = "pfa_gym/wrappers.json"

_ALGORITHMS = [
    ("sb3_contrib.common.maskable.policies", "clip_range", "sb3_contrib:MaskablePPO"),
    ("sb3_contrib.common.recurrent.policies", "clip_range", "sb3_contrib:RecurrentPPO"),
    ("sb3_contrib.tqc.policies", "tau", "sb3_contrib:TQC"),
    ("sb3_contrib.qrdqn.policies", "tau", "sb3_contrib:QRDQN"),
    ("stable_baselines3.sac.policies", "tau", "stable_baselines3:SAC"),
    ("stable_baselines3.td3.policies", "tau", "stable_baselines3:TD3"),
    ("stable_baselines3.dqn.policies", "tau", "stable_baselines3:DQN"),
    ("stable_baselines3.common.policies", "clip_range", "stable_baselines3:PPO"),
    ("stable_baselines3.common.policies", "cg_max_steps", "sb3_contrib:TRPO"),
    ("stable_baselines3.common.policies", "gae_lambda", "stable_baselines3:A2C"),
]
"""An agent's own ``save`` omits its class. The first row whose policy and attribute it has wins."""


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
    members = {ALGORITHM: f"{kind.__module__}:{kind.__qualname__}".encode()}
    if model := _model_of(agent, env):
        model.write(stored := io.BytesIO())
        with zipfile.ZipFile(stored) as archive:
            members |= {name: archive.read(name) for name in archive.namelist()}
    members[_PLAN] = json.dumps(plan_of(env, model)).encode()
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
    """Load an agent. ``agent.get_env()`` is then the env, wrapped as in training.

    Like any Stable-Baselines3 file this one holds pickles, so load only what you trust.

    Parameters
    ----------
    path : path
        Written by `save_agent`, or by the ``save`` of an agent on features. The latter holds no
        ``VecNormalize`` statistics, so the env must bring those.
    env : gymnasium.Env or VecEnv
        The feature wrapper, ``VecFrameStack`` and ``VecNormalize`` are put around it, in their
        order in training. If it has a feature wrapper already, that must hold the saved model.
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
            names = {*archive.namelist()} & {AGENT_DATA, HEADER, ALGORITHM, _NORMALIZER, _PLAN}
            members = {name: archive.read(name) for name in names}
        attributes = json.loads(members[AGENT_DATA])
    except (zipfile.BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is not a saved agent, or is truncated or damaged.") from error
    space = vector_of(_unpickled(attributes, "observation_space"))
    normalizer = pickle.loads(members[_NORMALIZER]) if _NORMALIZER in members else None
    if ALGORITHM in members:
        model = FeatureModel.load(path) if HEADER in members else None
        kind = algorithm or resolve_name(members[ALGORITHM].decode())
        plan = json.loads(members[_PLAN]) if _PLAN in members else _implied(space, normalizer)
    else:
        model, plan = _carried(space, env, path)
        kind = algorithm or _algorithm_of(attributes, path)
    venv = rebuilt(env, plan, model, normalizer, training)
    if unwrap_vec_normalize(venv) and NORMALIZER not in plan:
        raise ValueError("The agent is trained without VecNormalize. Give the env without it.")
    agent: BaseAlgorithm = kind.load(path, env=venv, **keywords)
    if model:  # An older file's space holds no model for the agent's own save() to store.
        agent.observation_space = agent.env.observation_space  # type: ignore[union-attr]
    return agent


def _model_of(agent: BaseAlgorithm, env: AnyEnv) -> FeatureModel | None:
    """Ask the env, or the agent's space if an error has left the subprocesses unable to answer."""
    if not getattr(env.unwrapped, "waiting", False):
        with suppress(EOFError, ConnectionError):
            return feature_model_of(env)
    space = vector_of(agent.observation_space)
    return space.load_model() if isinstance(space, AgentSpace) else None


def _unpickled(attributes: dict[str, Any], name: str) -> Any:
    return json_to_data(json.dumps({name: attributes[name]}))[name]


def _carried(space: Any, env: AnyEnv, path: Path) -> tuple[FeatureModel, list[Layer]]:
    """Return the model and the wrappers that an agent's own ``save`` stored in its space."""
    if not isinstance(space, AgentSpace) or not (model := space.load_model()):
        needed = f" It needs model {space.fingerprint}." if isinstance(space, FeatureSpace) else ""
        raise ValueError(
            f"{path} was not written by save_agent, and holds no feature model.{needed} Load it "
            "with its algorithm's own load(), on an env that is wrapped as in training."
        )
    if NORMALIZER in space.layers and NORMALIZER not in plan_of(env, None):
        raise ValueError(
            f"{path} is trained under VecNormalize, whose statistics the agent's own save() leaves "
            f"out. Give as the env VecNormalize.load(statistics, Vec{model.method.upper()}(venv, "
            f"feature_model={str(path)!r})). save_agent stores everything in one file."
        )
    return model, space.layers


def _implied(space: Any, normalizer: Any) -> list[Layer]:
    """Return the wrappers of an agent that version 0.1 saved, without a record of them."""
    if normalizer is None:
        return [FEATURES]
    inner = vector_of(normalizer.observation_space)
    n_stack = space.shape[0] // inner.shape[0] if isinstance(inner, FeatureSpace) else 1
    stack = {"kind": "VecFrameStack", "n_stack": n_stack}
    return [FEATURES, NORMALIZER, *[stack] * (n_stack > 1)]


def _algorithm_of(attributes: dict[str, Any], path: Path) -> Any:
    for policy in _unpickled(attributes, "policy_class").__mro__:
        for module, attribute, name in _ALGORITHMS:
            if policy.__module__ == module and attribute in attributes:
                return resolve_name(name)
    raise ValueError(f"{path} does not tell its algorithm. Give the class as algorithm=.")


def _with_suffix(path: FilePath) -> Path:
    path = Path(path).expanduser()
    return path if path.suffix else path.with_suffix(".zip")
