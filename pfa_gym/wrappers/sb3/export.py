"""An agent from raw observation to action, as one ONNX graph."""

import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize

from pfa_gym.data.stacks import is_a, layers
from pfa_gym.data.storage import FilePath
from pfa_gym.model.export import OPSET, StepGraph, Unchanged, Value, joined
from pfa_gym.wrappers.sb3.stacks import feature_model_of, vec_wrappers

_VECTOR = "observation"
_TRANSPARENT = ("VecMonitor", "VecCheckNan", "VecVideoRecorder", "_Spacer")


def agent_to_onnx(agent: BaseAlgorithm, path: FilePath) -> None:
    """Write an agent with any features, ``VecNormalize`` and ``VecFrameStack`` as one graph.

    The inputs are those of `FeatureModel.to_onnx`. The output is the deterministic action.
    """
    if (env := agent.get_env()) is None:
        raise ValueError("This agent has no env. Load it with load_agent.")
    model = feature_model_of(env) or Unchanged(env.unwrapped.observation_space, env.action_space)
    if is_a(agent, "RecurrentPPO", "MaskablePPO"):
        raise ValueError(
            f"{type(agent).__name__} needs more than an observation to act, so it cannot be "
            "exported. Export its features alone, with feature_model.to_onnx."
        )
    if agent.action_space != model.action_space:
        raise ValueError(
            f"The agent acts in {agent.action_space}, and its feature model was fitted for "
            f"{model.action_space}. Put the action wrappers inside the feature wrapper."
        )
    wrappers = _outside_features(env)
    below = wrappers[0].venv if wrappers else env
    if below.observation_space != model.output_space or any(
        is_a(layer, "ObservationWrapper") for layer in _around_single_features(env)
    ):
        raise ValueError("A Gymnasium wrapper changes the features, and cannot be exported.")

    stacked = [each for each in wrappers if isinstance(each, VecFrameStack)]
    step = StepGraph(model, sum(map(_remembered, stacked)))
    parts = {_VECTOR: step.output} | step.goals()
    for wrapper in wrappers:
        if isinstance(wrapper, VecNormalize):
            parts = {key: _normalised(wrapper, key, value) for key, value in parts.items()}
        elif isinstance(wrapper, VecFrameStack):
            parts = {key: _stacked(wrapper, key, value, step) for key, value in parts.items()}
        elif not is_a(wrapper, *_TRANSPARENT):
            raise ValueError(
                f"{type(wrapper).__name__} cannot be exported: only VecNormalize and "
                "VecFrameStack can lie between the features and the agent."
            )
    action = step.graph.include(_policy_graph(agent), [parts[key] for key in _spaces(agent)])
    step.write(path, _finished(agent, action), agent.action_space.shape or ())


def _outside_features(env: Any) -> list[VecEnvWrapper]:
    wrappers = vec_wrappers(env)
    inside = [index + 1 for index, each in enumerate(wrappers) if is_a(each, "VecFeatures")]
    return wrappers[max(inside, default=0) :]


def _around_single_features(env: Any) -> list[Any]:
    """List the layers outside a single env's feature wrapper, if that is where the model is."""
    stack = list(layers(env))
    return next((stack[:at] for at, each in enumerate(stack) if is_a(each, "FeatureWrapper")), [])


def _spaces(owner: Any) -> dict[str, Any]:
    space = owner.observation_space
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {_VECTOR: space}


def _normalised(normalizer: VecNormalize, key: str, value: Value) -> Value:
    statistics: Any = normalizer.obs_rms if normalizer.norm_obs else {}
    if isinstance(statistics, dict) and (statistics := statistics.get(key)) is None:
        return value
    scale = np.sqrt(statistics.var + normalizer.epsilon).ravel()
    standard: Value = (value.astype(np.float64) - statistics.mean.ravel()) / scale
    return standard.clip(-normalizer.clip_obs, normalizer.clip_obs).astype(np.float32)


def _remembered(stack: VecFrameStack) -> int:
    return spaces.flatdim(stack.observation_space) - spaces.flatdim(stack.venv.observation_space)


def _stacked(stack: VecFrameStack, key: str, value: Value, step: StepGraph) -> Value:
    """Put the earlier frames first. They are part of the state, and so start as zeros."""
    (width,), (total,) = (_spaces(each)[key].shape for each in (stack.venv, stack))
    frames = joined([step.recall(total - width), value])
    step.remember(frames.columns(width))
    return frames.astype(np.float32)


class _Deterministic(torch.nn.Module):
    def __init__(self, agent: BaseAlgorithm) -> None:
        super().__init__()
        self.policy = agent.policy
        self.spaces = _spaces(agent)

    def forward(self, *rows: torch.Tensor) -> torch.Tensor:
        parts = {
            key: row.reshape(-1, *space.shape)
            for (key, space), row in zip(self.spaces.items(), rows, strict=True)
        }
        is_dict = isinstance(self.policy.observation_space, spaces.Dict)
        return self.policy._predict(parts if is_dict else parts[_VECTOR], deterministic=True)


def _policy_graph(agent: BaseAlgorithm) -> onnx.ModelProto:
    names = list(_spaces(agent))
    examples = [
        torch.zeros(2, spaces.flatdim(space), device=agent.device)
        for space in _spaces(agent).values()
    ]
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Tracing warns of each of torch's own checks.
        torch.onnx.export(
            _Deterministic(agent).train(agent.policy.training),
            tuple(examples),
            file,
            input_names=names,
            dynamic_axes={name: {0: "envs"} for name in names},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _finished(agent: BaseAlgorithm, action: Value) -> Value:
    """Do what ``predict`` does to the network's output."""
    space = agent.action_space
    action = action.reshape(*space.shape or ())
    if not isinstance(space, spaces.Box):
        return action.astype(space.dtype)
    if agent.policy.squash_output:
        return (action + 1) * 0.5 * (space.high - space.low) + space.low
    return action.clip(space.low, space.high)
