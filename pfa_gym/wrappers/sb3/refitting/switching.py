"""Decide whether an agent moves to a new fit, and move it."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium.spaces import flatdim
from stable_baselines3.common.vec_env import VecNormalize

from pfa_gym.data.episodes import Episodes
from pfa_gym.data.held_out import Split
from pfa_gym.data.spaces import AnyArray
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.wrappers.sb3.refitting.carrying import Carried, Inputs, carried
from pfa_gym.wrappers.sb3.refitting.encoding import (
    encoded,
    renormalised,
    resumed,
    rows_of,
    steps_in,
)
from pfa_gym.wrappers.sb3.refitting.judging import FEWER, gain, is_noise
from pfa_gym.wrappers.sb3.refitting.recorder import Recorder
from pfa_gym.wrappers.sb3.refitting.replay import buffer_class, encoded_anew, resized
from pfa_gym.wrappers.sb3.refitting.seam import Seam
from pfa_gym.wrappers.sb3.stacks import require_features
from pfa_gym.wrappers.spaces import space_for

TOLERANCE = 0.1
"""The share of the variance of any of its actions that an agent may lose in a refit."""
MOST_NOISE = 0.5
"""The share that an agent that has learned something may lose, if that is shown to be noise."""
_LEAST_STEPS = 100


@dataclass(frozen=True)
class Refit:
    """What became of one fit.

    Attributes
    ----------
    step : int
        The agent's ``num_timesteps``.
    taken : bool
    reason : str
    old_width, new_width : int
        Of the agent's input, and of the one that the fit offered; 0 if the fit failed.
    lost : float or None
        The share of the variance of its action that the carried agent lacks, if it came to that.
    """

    step: int
    taken: bool
    reason: str
    old_width: int
    new_width: int = 0
    lost: float | None = None

    def __str__(self) -> str:
        if self.taken:
            outcome = f"went from {self.old_width:,} inputs to {self.new_width:,} new ones"
        else:
            outcome = f"kept its {self.old_width:,} inputs"
        return f"Refit at step {self.step:,}: the agent {outcome}; {self.reason}."


def carry_over(
    recorder: Recorder, model: FeatureModel, *, followers: Sequence[Any] = (), force: bool = False
) -> Refit:
    """Move a recorder's agent to a model's features, if it gains by them and still acts as before.

    The agent and its env change in place, in the middle of their episodes, and ``agent.get_env()``
    is the stack to go on with. Call this between calls of ``agent.learn``, not from a callback.

    Parameters
    ----------
    recorder : Recorder
    model : FeatureModel
    followers : sequence of EvalCallback
        Or of anything else whose ``eval_env`` is to get the new features too.
    force : bool
        Move the agent whatever the checks say.
    """
    agent: Any = recorder.agent
    seam, episodes = Seam(agent.env), recorder.episodes()
    model.check_spaces(*seam.spaces)
    require_switchable(seam, followers)
    if episodes.n_steps < _LEAST_STEPS:
        raise ValueError(
            f"{episodes.n_steps} steps are recorded, and carrying an agent over takes at least "
            f"{_LEAST_STEPS}. Let it act while the Recorder is open."
        )
    widths = flatdim(agent.observation_space), flatdim(model.output_space)
    refit = Refit(agent.num_timesteps, False, "the fit gains nothing", *widths)
    models = seam.model, model
    seen = encoded(episodes, seam.model), encoded(episodes, model)
    if not (gained := "it was forced" if force else gain(episodes, models, seen)):
        return refit

    steps, normalizer = steps_in(episodes), renormalised(seam.normalizer, seen[1])
    inputs = _inputs(seen[0], steps, seam.normalizer), _inputs(seen[1], steps, normalizer)
    held_out = Split.of([len(rollout) for rollout in episodes.rollouts]).held_out
    skilled = recorder.has_learned()
    result = carried(agent, model.layout, space_for(model), inputs, held_out, renew=not skilled)
    refit = replace(refit, lost=result.lost)
    most = MOST_NOISE if skilled else np.inf
    alike = force or result.lost <= TOLERANCE
    # A good agent avoids every obstacle, so its steps show no need for the sensor that it steers
    # by. Only its own use of that does, which lasts from step to step as white noise does not.
    relied_on = skilled and gained == FEWER and result.lasting > TOLERANCE / 2
    if relied_on or not (
        alike or (result.lost < most and is_noise(result.change, episodes, model, seen[1]))
    ):
        return replace(refit, reason=f"the fit would lose {result.lost:.0%} of what it does")
    _switch(recorder, seam, model, result, normalizer, seen, episodes, followers)
    return replace(refit, taken=True, reason=gained)


def require_switchable(seam: Seam, followers: Sequence[Any]) -> None:
    """Raise a ValueError unless a training env and its evaluation envs can change features."""
    seam.require_switchable()
    for follower in followers:
        require_features(follower.eval_env, seam.model, "The evaluation env")
        Seam(follower.eval_env).require_switchable()


def _inputs(seen: Any, steps: AnyArray, normalizer: VecNormalize | None) -> Inputs:
    def inputs(rows: AnyArray) -> Any:
        batch = rows_of(seen, steps[rows])
        return normalizer.normalize_obs(batch) if normalizer else batch

    return inputs


def _switch(
    recorder: Recorder,
    seam: Seam,
    model: FeatureModel,
    result: Carried,
    normalizer: VecNormalize | None,
    seen: tuple[Any, Any],
    episodes: Episodes,
    followers: Sequence[Any],
) -> None:
    """Prepare all that takes time or can fail, and then change everything at once."""
    agent: Any = recorder.agent
    space, kind = result.policy.observation_space, buffer_class(agent, model.layout)
    if hasattr(agent, "replay_buffer"):
        buffer = encoded_anew(recorder, space, (seam.model, model), seen)
        changes = {"replay_buffer": buffer, "replay_buffer_class": kind}
    else:
        changes = {"rollout_buffer": resized(agent.rollout_buffer, kind, space)}
        changes["rollout_buffer_class"] = kind
    running = [track.running() for track in recorder.tracks()]
    streams, latest = [], None
    if all(len(rollout.observations) for rollout in running):
        stream, latest = resumed(model, running)
        streams = [stream] if seam.source else [resumed(model, [each])[0] for each in running]
    others = {follower: Seam(follower.eval_env) for follower in followers}

    with _uninterrupted():
        env = seam.switch(model, normalizer, streams, episodes)
        vars(agent).update(changes, env=env, observation_space=env.observation_space)
        agent.policy, agent.policy_kwargs = result.policy, result.keywords
        getattr(agent, "_create_aliases", lambda: None)()
        agent._last_obs = agent._last_original_obs = latest
        if seam.normalizer and latest is not None:
            seam.normalizer.old_obs = latest
            agent._last_obs = seam.normalizer.normalize_obs(latest)
        switched = {seam.env: env}
        for follower, other in others.items():
            if other.env not in switched:
                switched[other.env] = other.switch(model, normalizer)
            follower.eval_env = switched[other.env]


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, so that no agent is left between two sets of features."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            signal.raise_signal(signal.SIGINT)
