"""The wrappers' observation space, which takes the feature model wherever an agent takes it.

Saved agents and ``VecNormalize`` files name `AgentSpace` by this module, so it must stay here.
"""

import io
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import cache, wraps
from typing import Any, Self

from gymnasium import Space, spaces

from pfa_gym.data.layout import FeatureSpace
from pfa_gym.data.stacks import is_a
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.agreement import REMEDY, FeatureMismatchWarning

Layer = dict[str, Any]
"""A wrapper in JSON values: its ``"kind"``, and the keywords that build it again."""
FEATURES: Layer = {"kind": "features"}


class AgentSpace(FeatureSpace):
    """A `FeatureSpace` that holds its model's file, so that an agent's own ``save`` stores it.

    Attributes
    ----------
    model_file : BytesIO or None
        None if the model holds a callable, which no file can.
    layers : list of dict
        The feature wrapper and the ``VecEnv`` wrappers that have handed this space on.
    """

    def __new__(cls, *_: Any) -> Self:
        if "stable_baselines3" in sys.modules:  # Unpickling comes through here too.
            _guard_vec_envs()
        return super().__new__(cls)

    def __init__(
        self, box: spaces.Box, fingerprint: str, model_file: io.BytesIO | None, layers: list[Layer]
    ) -> None:
        super().__init__(box.low, box.high, fingerprint)
        self.model_file = model_file
        self.layers = layers

    def load_model(self) -> FeatureModel | None:
        """Return the model that this space holds."""
        if self.model_file is None:
            return None
        return FeatureModel.load(io.BytesIO(self.model_file.getvalue()))


def space_for(model: FeatureModel) -> Space[Any]:
    """Return the observation space of a wrapper with this model."""
    file = None
    with suppress(ValueError):
        model.write(written := io.BytesIO())
        file = written
    space = deepcopy(model.output_space)
    return _with_vector(space, AgentSpace(vector_of(space), model.fingerprint, file, [FEATURES]))


def vector_of(space: Any) -> Any:
    """Return the part of a space in which features would be: a goal env has them under a key."""
    return space.spaces.get("observation") if isinstance(space, spaces.Dict) else space


def describe(wrapper: Any) -> Layer:
    """Return the record of a ``VecEnv`` wrapper."""
    if is_a(wrapper, "VecFeatures"):
        return FEATURES
    if is_a(wrapper, "VecFrameStack"):
        stack = wrapper.stacked_obs
        parts = getattr(stack, "sub_stacked_observations", {})
        order = {key: _order(part) for key, part in parts.items()} or _order(stack)
        return {"kind": "VecFrameStack", "n_stack": stack.n_stack, "channels_order": order}
    if is_a(wrapper, "VecTransposeImage"):
        return {"kind": "VecTransposeImage", "skip": wrapper.skip}
    return {"kind": "VecNormalize" if is_a(wrapper, "VecNormalize") else type(wrapper).__name__}


def handed_on(inner: Space[Any], outer: Space[Any], wrapper: Any) -> Space[Any]:
    """Return a ``VecEnv`` wrapper's space, holding the model if the space below it does."""
    below, box = vector_of(inner), vector_of(outer)
    if is_a(wrapper, "VecFeatures") or not isinstance(below, AgentSpace):
        return outer
    if not isinstance(box, spaces.Box) or box.dtype != below.dtype:
        return outer
    layers = [*below.layers, describe(wrapper)]
    return _with_vector(outer, AgentSpace(box, below.fingerprint, below.model_file, layers))


def _order(stack: Any) -> str:
    return "first" if stack.channels_first else "last"


def _with_vector(space: Space[Any], box: spaces.Box) -> Space[Any]:
    if not isinstance(space, spaces.Dict):
        return box
    return spaces.Dict(list((space.spaces | {"observation": box}).items()))


@cache
def _guard_vec_envs() -> None:
    """Add a check to the two methods through which Stable-Baselines3 loses track of a space.

    Its wrappers build plain spaces, it trusts the first sub-env, and ``VecNormalize.load`` keeps
    the saved space whatever env it gets. It offers no hook for any of these. The checks keep no
    state, and do nothing on envs without features.
    """
    from stable_baselines3.common.vec_env import VecEnv, VecNormalize

    def follow(owner: type, name: str, check: Callable[[Any], None]) -> None:
        method = getattr(owner, name)

        @wraps(method)
        def checked(self: Any, *arguments: Any, **keywords: Any) -> None:
            method(self, *arguments, **keywords)
            check(self)

        setattr(owner, name, checked)

    follow(VecEnv, "__init__", _after_building)
    follow(VecNormalize, "set_venv", _after_loading)


def _after_building(env: Any) -> None:
    space = env.observation_space
    if is_a(env, "VecEnvWrapper"):
        env.observation_space = handed_on(env.venv.observation_space, space, env)
    elif isinstance(vector_of(space), AgentSpace) and is_a(env, "DummyVecEnv", "SubprocVecEnv"):
        for other in env.get_attr("observation_space"):
            if other != space:
                message = f"The sub-envs hold different features: {space} and {other}. {REMEDY}"
                if vector_of(other).shape != vector_of(space).shape:  # No batch can hold both.
                    env.close()
                    raise ValueError(message)
                warnings.warn(message, FeatureMismatchWarning, stacklevel=4)
                break


def _after_loading(normalizer: Any) -> None:
    ours, theirs = normalizer.observation_space, normalizer.venv.observation_space
    if not any(isinstance(vector_of(space), FeatureSpace) for space in (ours, theirs)):
        return
    if ours != theirs:
        raise ValueError(
            f"This VecNormalize and its agent are trained on {ours}, and the env gives {theirs}. "
            "Give the wrapper the agent's file as feature_model=, or use load_agent."
        )
    if normalizer.action_space != normalizer.venv.action_space:
        raise ValueError(
            f"This VecNormalize and its agent are trained with actions in "
            f"{normalizer.action_space}, and the env takes {normalizer.venv.action_space}."
        )
