"""Show an exploring agent the raw env as its own wrappers showed it in training."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from pfa_gym.data.stacks import is_a, layers, spaces_of
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.stream import FeatureStream

Translator = Callable[[Any, Any], Any]
"""One episode's map from an observation, and the action before it or None, to an agent's input."""


def translators(agent: Any, env: Any) -> Callable[[], Translator]:
    """Return a function that gives each episode its translator, or raise if there can be none."""
    given, action_space = spaces_of(env)
    expected = getattr(agent, "observation_space", given)
    normalizer = getattr(agent, "get_vec_normalize_env", lambda: None)()
    if any(is_a(layer, "VecNormalize") for layer in layers(env)):
        normalizer = None
    vector = expected.spaces.get("observation") if isinstance(expected, spaces.Dict) else expected
    if not hasattr(vector, "load_model") or expected == given:
        if sorted(expected.shape or ()) != sorted(given.shape or ()):
            raise ValueError(
                f"The exploring agent takes observations of shape {expected.shape}, and the env "
                f"gives {given.shape}. It must act on the env's raw observations, or on the "
                "features of a wrapper around it."
            )
        return lambda: lambda seen, _: normalizer.normalize_obs(seen) if normalizer else seen

    trained: Any = vector
    model = trained.load_model() or agent.get_env().feature_model
    model.check_spaces(given, action_space)
    kinds = [layer["kind"] for layer in trained.layers]
    if "VecNormalize" in kinds and normalizer is None:
        raise ValueError(
            "The exploring agent is trained under VecNormalize, and has no env to take the "
            "statistics from. Load it with pfa_gym.wrappers.sb3.load_agent."
        )
    if agent.action_space != action_space:
        raise ValueError(
            f"The exploring agent acts in {agent.action_space}, and the env takes {action_space}."
        )
    return lambda: _translator(model, trained.layers, normalizer)


def _translator(model: FeatureModel, plan: list[dict[str, Any]], normalizer: Any) -> Translator:
    stream = FeatureStream(model)
    stacks = [deque[Any](maxlen=layer.get("n_stack", 0)) for layer in plan]

    def translate(observation: Any, action: Any) -> Any:
        if action is None:
            output = stream.restart(observation)
        else:
            stream.act(action)
            output = stream.observe(observation)
        seen = model.layout.with_goals(output[0], observation)
        for layer, stack in zip(plan, stacks, strict=True):
            if layer["kind"] == "VecNormalize":
                seen = normalizer.normalize_obs(seen)
            elif layer["kind"] == "VecFrameStack":
                stack.append(seen)
                seen = _stacked(list(stack), layer["n_stack"])
        return seen

    return translate


def _stacked(frames: list[Any], n_stack: int) -> Any:
    """Join frames as ``VecFrameStack`` does, with zeros before an episode's start."""
    if isinstance(frames[0], dict):
        return {key: _stacked([each[key] for each in frames], n_stack) for key in frames[0]}
    return np.concatenate([np.zeros_like(frames[0])] * (n_stack - len(frames)) + frames, axis=-1)
