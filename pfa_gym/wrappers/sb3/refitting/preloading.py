"""Let an off-policy agent learn from the steps that its wrapper explored."""

from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy.signal import lfilter
from stable_baselines3.common.type_aliases import TrainFrequencyUnit

from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.spaces import Flattener
from pfa_gym.wrappers.sb3.refitting.encoding import encoded, rows_of, steps_in, unflattened
from pfa_gym.wrappers.sb3.refitting.recorder import Recorder
from pfa_gym.wrappers.sb3.refitting.seam import Seam


def preload(recorder: Recorder) -> int:
    """Put the exploration into an empty replay buffer, and return how many steps that was.

    They count towards ``learning_starts`` and the ``VecNormalize`` statistics.
    """
    agent: Any = recorder.agent
    buffer, explored, seam = (
        getattr(agent, "replay_buffer", None),
        recorder.explored,
        Seam(agent.env),
    )
    if buffer is None or buffer.size() or not explored or explored.n_steps < agent.n_envs:
        return 0
    needs_infos = getattr(buffer, "copy_info_dict", False)
    reshaped = agent.observation_space != seam.model.output_space  # type: ignore[union-attr]
    if needs_infos or reshaped or not seam.gives_steps_as_explored():
        return 0
    length = explored.n_steps // agent.n_envs
    recorder.preloaded = _dealt(explored.rollouts, agent.n_envs, length)
    episodes = recorder.as_episodes([each for column in recorder.preloaded for each in column])
    seen, steps = encoded(episodes, seam.model), steps_in(episodes)
    actions = unflattened(Flattener(agent.action_space, "action"), np.concatenate(episodes.actions))
    if isinstance(agent.action_space, spaces.Box):
        actions = agent.policy.scale_action(actions)
    rewards = np.concatenate(episodes.rewards)
    ends = np.cumsum([len(rollout) for rollout in episodes.rollouts]) - 1
    dones, cut = np.zeros((2, len(steps)), bool)
    dones[ends], cut[ends] = True, np.logical_not(episodes.terminations)
    for rows in np.arange(len(steps)).reshape(agent.n_envs, length).T:
        before, after = rows_of(seen, steps[rows]), rows_of(seen, steps[rows] + 1)
        infos = [{"TimeLimit.truncated": each} for each in cut[rows]]
        buffer.add(before, after, actions[rows], rewards[rows], dones[rows], infos)
    if (normalizer := seam.normalizer) and normalizer.training:
        _update_statistics(normalizer, seen, episodes.rewards)
    return len(steps)


def catch_up(agent: Any, steps: int, episode_length: float) -> None:
    """Make the updates that the agent would have made while it took so many steps itself."""
    frequency, unit = agent.train_freq
    period = frequency * (agent.n_envs if unit is TrainFrequencyUnit.STEP else episode_length)
    rate = 1.0 if agent.gradient_steps < 0 else agent.gradient_steps / period
    owed = 0.0
    for _ in range(steps // agent.n_envs):
        agent._on_step()  # DQN updates its target here.
        owed += rate * agent.n_envs
        if owed >= max(agent.gradient_steps, 1):
            agent.train(batch_size=agent.batch_size, gradient_steps=int(owed))
            owed %= 1


def _dealt(rollouts: tuple[Rollout, ...], n: int, length: int) -> list[list[Rollout]]:
    """Cut a run of episodes into ``n`` runs of equal length."""
    starts = list(accumulate(map(len, rollouts), initial=0))
    return [
        [
            rollout.piece(max(first - start, 0), first + length - start)
            for rollout, start in zip(rollouts, starts, strict=False)
            if first - len(rollout) < start < first + length
        ]
        for first in range(0, n * length, length)
    ]


def _update_statistics(normalizer: Any, seen: Any, rewards: list[Any]) -> None:
    if normalizer.norm_obs and isinstance(seen, dict):
        for key, statistics in normalizer.obs_rms.items():
            statistics.update(seen[key])
    elif normalizer.norm_obs:
        normalizer.obs_rms.update(seen)
    returns = [lfilter([1.0], [1.0, -normalizer.gamma], each) for each in rewards]
    normalizer.ret_rms.update(np.concatenate(returns))
