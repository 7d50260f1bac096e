"""Recorded episodes as the observations that an agent would have got."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from pfa_gym.data.episodes import Episodes
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import AnyArray, Flattener, KeyPath
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.stream import FeatureStream


def unflattened(flatten: Flattener, rows: AnyArray) -> Any:
    """Return flat rows as a vector env would batch their values."""
    parts = {part.path: part for part in flatten.parts}

    def build(space: Any, path: KeyPath) -> Any:
        if isinstance(space, spaces.Dict):
            return {key: build(inner, (*path, key)) for key, inner in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(build(inner, (*path, i)) for i, inner in enumerate(space.spaces))
        part = parts[path]
        values = rows[:, part.columns]
        if part.firsts is not None:
            chosen = values.nonzero()[1].reshape(len(rows), len(part.firsts))
            values = chosen + part.columns.start - part.firsts + part.low
        return values.reshape(len(rows), *space.shape)

    return build(flatten.space, ())


def encoded(episodes: Episodes, model: FeatureModel | None) -> Any:
    """Return every observation of the episodes in one batch: raw, or as a wrapper emits it."""
    raw = None
    if model is None or model.layout.goals:
        flatten = Flattener(episodes.observation_space, "observation")
        raw = unflattened(flatten, np.concatenate(episodes.observations))
    return model.layout.with_goals(np.concatenate(model.outputs(episodes)), raw) if model else raw


def rows_of(batch: Any, rows: Any) -> Any:
    """Index a batch of observations."""
    return {key: batch[key][rows] for key in batch} if isinstance(batch, dict) else batch[rows]


def vector_in(batch: Any) -> AnyArray:
    """Return the features in a batch of a wrapper's observations, without any goals."""
    return np.asarray(batch["observation"] if isinstance(batch, dict) else batch)


def steps_in(episodes: Episodes) -> AnyArray:
    """Return the places, among all observations, of those that an action follows."""
    lengths = [len(rollout) for rollout in episodes.rollouts]
    return np.arange(sum(lengths)) + np.repeat(np.arange(len(lengths)), lengths)


def resumed(model: FeatureModel, running: Sequence[Rollout]) -> tuple[FeatureStream, Any]:
    """Return a stream that has seen each env's episode so far, and its latest observations."""
    stream, act = FeatureStream(model, len(running)), Flattener(model.action_space, "action")
    see, longest = model.layout.flatten, max(map(len, running))
    # The episodes end together. Until one begins, its env stands still and is then restarted.
    starts = [longest - len(rollout) for rollout in running]
    idle = max(running, key=len).actions[:1]
    seen = unflattened(see, np.array([rollout.observations[0] for rollout in running]))
    outputs = stream.restart(seen)
    for step in range(longest):
        ages = [(rollout, step - start) for rollout, start in zip(running, starts, strict=True)]
        taken = [rollout.actions[age] if age >= 0 else idle[0] for rollout, age in ages]
        reached = [rollout.observations[max(age + 1, 0)] for rollout, age in ages]
        stream.act(unflattened(act, np.array(taken)))
        seen = unflattened(see, np.array(reached))
        outputs = stream.observe(seen, [row for row, at in enumerate(starts) if at == step + 1])
    return stream, model.layout.with_goals(outputs, seen)


def renormalised(normalizer: VecNormalize | None, batch: Any) -> VecNormalize | None:
    """Return a detached copy of a normaliser, with the statistics of a wrapper's observations.

    They weigh as much as the old ones did, and so drift no faster. Goals keep theirs.
    """
    copy: Any = deepcopy(normalizer)
    if copy is None or not copy.norm_obs:
        return normalizer
    old = copy.obs_rms if isinstance(copy.obs_rms, dict) else {"observation": copy.obs_rms}
    features = vector_in(batch)
    new = RunningMeanStd(shape=features.shape[1:])
    new.update(features.astype(float))
    new.count = max((each.count for each in old.values()), default=new.count)
    if isinstance(batch, dict):
        copy.obs_rms = {key: old[key] for key in old if key in batch} | {"observation": new}
        copy.norm_obs_keys = list(copy.obs_rms)
    else:
        copy.obs_rms, copy.norm_obs_keys = new, None
    return cast(VecNormalize, copy)
