"""An agent's buffer on new features."""

from collections.abc import Sequence
from copy import copy
from pkgutil import resolve_name
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.preprocessing import get_obs_shape

from pfa_gym.analysis.linalg import regress
from pfa_gym.data.layout import Layout
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.sb3.refitting.encoding import rows_of, vector_in
from pfa_gym.wrappers.sb3.refitting.recorder import Recorder

_FLAT_CLASSES = {
    "DictReplayBuffer": "stable_baselines3.common.buffers:ReplayBuffer",
    "DictRolloutBuffer": "stable_baselines3.common.buffers:RolloutBuffer",
    "MaskableDictRolloutBuffer": "sb3_contrib.common.maskable.buffers:MaskableRolloutBuffer",
}
_BLOCK = 20_000
_TOLERANCE = 1e-2


def buffer_class(agent: Any, layout: Layout) -> Any:
    """Return the class of the agent's buffer on features, or raise a ValueError if it has none."""
    buffer = getattr(agent, "replay_buffer", None) or getattr(agent, "rollout_buffer", None)
    kind = type(buffer)
    flattened = isinstance(agent.observation_space, spaces.Dict) and not layout.goals
    if not hasattr(buffer, "observations") or (flattened and kind.__name__ not in _FLAT_CLASSES):
        raise ValueError(
            f"A {kind.__name__} cannot be carried over to new features. Use one of "
            "Stable-Baselines3's own buffers, or pass refits=()."
        )
    return resolve_name(_FLAT_CLASSES[kind.__name__]) if flattened else kind


def resized(buffer: Any, kind: Any, space: Space[Any]) -> Any:
    """Return a shallow copy of a buffer that is of another class and for another space."""
    new = copy(buffer)
    vars(new).update(vars(buffer), observation_space=space, obs_shape=get_obs_shape(space))
    new.__class__ = kind
    return new


def encoded_anew(
    recorder: Recorder,
    space: Space[Any],
    models: tuple[FeatureModel | None, FeatureModel],
    seen: tuple[Any, Any],
) -> ReplayBuffer:
    """Return the agent's replay buffer with its observations as the second model emits them.

    A buffer of raw observations is encoded from itself, and one of features from the recording.
    Steps that are older than that get a linear estimate from their old features, fitted on
    ``seen``, the same observations under both models.
    """
    agent: Any = recorder.agent
    buffer, (old, new) = agent.replay_buffer, models
    order = np.arange(buffer.pos - buffer.size(), buffer.pos) % buffer.buffer_size
    names = ["observations", "next_observations"][: 1 if buffer.optimize_memory_usage else 2]
    shape = buffer.buffer_size, buffer.n_envs, vector_in(seen[1]).shape[1]
    arrays = [np.zeros(shape, np.float32) for _ in names]

    def write(rows: AnyArray, column: int, outputs: list[AnyArray], chosen: Any) -> None:
        before, after = (each[len(each) - len(rows) :][chosen] for each in _pairs(outputs))
        later = (rows[chosen] + buffer.optimize_memory_usage) % buffer.buffer_size
        arrays[-1][later, column] = after
        arrays[0][rows[chosen], column] = before

    if old:
        weights, offset = _linear_map(*map(vector_in, seen))
        for array, name in zip(arrays, names, strict=True):
            used = slice(buffer.size() + 1)
            array[used] = vector_in(getattr(buffer, name))[used] @ weights + offset
        for column, track in enumerate(recorder.tracks()):
            episodes = recorder.as_episodes([*recorder.preloaded[column], *track.latest()])
            if count := min(episodes.n_steps, len(order)):
                rows, recorded = order[-count:], _pairs(old.outputs(episodes))[0][-count:]
                stored = vector_in(buffer.observations)[rows, column]
                same = np.isclose(stored, recorded, _TOLERANCE, _TOLERANCE).all(axis=1)
                write(rows, column, new.outputs(episodes), same)
    else:
        for column in range(buffer.n_envs):
            for start in range(0, len(order), _BLOCK):
                rows = order[start : start + _BLOCK]
                episodes = recorder.as_episodes(_raw_rollouts(agent, new, rows, column))
                write(rows, column, new.outputs(episodes), slice(None))

    result: ReplayBuffer = resized(buffer, buffer_class(agent, new.layout), space)
    for array, name in zip(arrays, names, strict=True):
        goals = {key: getattr(buffer, name)[key] for key in new.layout.goals}
        setattr(result, name, goals | {"observation": array} if goals else array)
    return result


def _pairs(observations: Sequence[AnyArray]) -> tuple[AnyArray, AnyArray]:
    """Return what was seen before each step of the episodes, and what after it."""
    before, after = ([each[part] for each in observations] for part in (np.s_[:-1], np.s_[1:]))
    return np.concatenate(before), np.concatenate(after)


def _linear_map(old: AnyArray, new: AnyArray) -> tuple[AnyArray, AnyArray]:
    centred = old - old.mean(axis=0, dtype=float)
    weights = regress(centred.T @ centred, centred.T @ new).astype(np.float32)
    return weights, new.mean(axis=0) - old.mean(axis=0) @ weights


def _raw_rollouts(agent: Any, model: FeatureModel, rows: AnyArray, column: int) -> list[Rollout]:
    """Return some of one env's steps in a buffer of raw observations, as episodes."""
    buffer, see = agent.replay_buffer, model.layout.flatten

    def flat(stored: Any, rows: AnyArray) -> AnyArray:
        batch = rows_of(stored, (rows, column))
        if isinstance(buffer, DictReplayBuffer):
            keyed: Any = see.space
            return see({key: _untransposed(batch[key], keyed[key]) for key in batch}, len(rows))
        return see(_untransposed(batch, see.space), len(rows))

    before = flat(buffer.observations, rows)
    if buffer.optimize_memory_usage:
        after = flat(buffer.observations, (rows + 1) % buffer.buffer_size)
    else:
        after = flat(buffer.next_observations, rows)
    actions = buffer.actions[rows, column]
    if isinstance(model.action_space, spaces.Box):
        actions = agent.policy.unscale_action(actions.reshape(-1, *model.action_space.shape))
    actions = Flattener(model.action_space, "action")(actions, len(rows))
    broken = buffer.dones[rows[:-1], column].astype(bool) | (after[:-1] != before[1:]).any(axis=1)
    none = np.zeros(len(rows))  # No output depends on rewards.
    return [
        Rollout(np.vstack([before[steps], after[steps[-1]]]), actions[steps], none[steps], False)
        for steps in np.split(np.arange(len(rows)), np.flatnonzero(broken) + 1)
    ]


def _untransposed(batch: AnyArray, space: Space[Any]) -> AnyArray:
    """Undo ``VecTransposeImage``."""
    moved = batch.ndim == 4 and batch.shape[1:] != space.shape
    return np.moveaxis(batch, 1, -1) if moved else batch
