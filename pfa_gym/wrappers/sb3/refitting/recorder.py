"""Record the raw steps that an agent takes."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from math import ceil
from typing import Any, Self

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from pfa_gym.data.episodes import Episodes
from pfa_gym.data.layout import Layout
from pfa_gym.data.rollouts import Rollout, first_steps
from pfa_gym.data.stacks import name_of
from pfa_gym.model.planning import default_steps
from pfa_gym.wrappers.sb3.refitting.seam import Seam
from pfa_gym.wrappers.tracks import Track

SAMPLE_STEPS = 10_000
"""A refit reads about this many steps, or twice a wrapper's exploration if that is more."""
MEMORY_LIMIT = 2**30
"""The bytes of observations that are kept, give or take an episode for each sub-env."""
_COMPARED_EPISODES = 16


class Recorder:
    """Records the raw steps of an agent's env until it is closed, without changing them.

    It keeps the first steps and the latest ones: as many as a fit reads, or as the agent's replay
    buffer holds, within 1 GB. Use it in a ``with`` statement.

    Parameters
    ----------
    agent : BaseAlgorithm
        On a raw env or on a feature wrapper.
    """

    def __init__(self, agent: BaseAlgorithm) -> None:
        if (env := agent.get_env()) is None:
            raise ValueError("This agent has no env. Load it with load_agent, or call set_env.")
        self.agent = agent
        seam = Seam(env)
        if "step_wait" in vars(seam.source or env):
            raise ValueError("This env is being recorded already. Close that Recorder first.")
        self.layout = seam.model.layout if seam.model else Layout(seam.spaces[0], pass_mask=True)
        self.explored: Episodes | None = seam.held("episodes")
        self.preloaded: list[list[Rollout]] = [[] for _ in range(env.num_envs)]
        self._spaces, self._source, self._base = seam.spaces, seam.source, env.unwrapped
        self._name = seam.model.env_name if seam.model else name_of(env)
        self._from_birth = agent._n_updates == 0

        affordable = MEMORY_LIMIT // self.layout.flatten.row_bytes * 3 // 4
        self.sample_steps = min(max(SAMPLE_STEPS, 2 * default_steps(self.layout)), affordable)
        kept = min(max(self.sample_steps, getattr(agent, "buffer_size", 0)), affordable)
        limits = ceil(self.sample_steps / 3 / env.num_envs), ceil(kept / env.num_envs)
        self._tracks = [Track(seam.spaces, *limits) for _ in range(env.num_envs)]
        self._open = True
        if self._source:
            _tap(self._source, self._tracks)
        else:
            for row, track in enumerate(self._tracks):
                self._base.env_method("record_into", track, indices=row)

    def tracks(self) -> list[Track]:
        """Return each sub-env's record."""
        if not self._open:
            raise ValueError("This Recorder is closed. Use it inside its with statement.")
        return self._tracks if self._source else self._base.get_attr("track")

    def episodes(self) -> Episodes:
        """Return episodes to fit on: two thirds are the latest, and the rest are the earliest.

        The wrapper's exploration counts as the earliest. It shows what a good agent avoids.
        """
        tracks = self.tracks()
        older = [[*track.first, *track.latest()] for track in tracks]
        share = self.sample_steps * 2 // 3 // len(tracks)
        latest = [each for rollouts in older for each in _pop_latest(rollouts, share)]
        explored = self.explored.rollouts if self.explored else ()
        pool = chain(explored, filter(None, chain.from_iterable(zip_longest(*older))))
        earliest = first_steps(pool, self.sample_steps - sum(map(len, latest)))
        return self.as_episodes([*earliest, *latest])

    def as_episodes(self, rollouts: Sequence[Rollout]) -> Episodes:
        """Return rollouts of this env with their spaces."""
        return Episodes(tuple(rollouts), *self._spaces, self._name, self.layout.flatten.names)

    def has_learned(self) -> bool:
        """Return False only if the agent is seen to do no better than when it was new."""
        first, latest = [], []
        for track in (tracks := self.tracks()):
            if count := min(len(track.returns) // 2, ceil(_COMPARED_EPISODES / len(tracks))):
                first += track.returns[:count]
                latest += track.returns[-count:]
        if not self._from_birth or len(first) < 2:
            return self.agent._n_updates > 0
        return bool(np.mean(latest) > np.mean(first) + np.std(first))

    def close(self) -> None:
        """Stop recording, and free the memory."""
        was_open, self._open, self._tracks, self.preloaded = self._open, False, [], []
        if was_open and self._source:
            for name in ("reset", "step_async", "step_wait"):
                delattr(self._source, name)
        elif was_open:
            self._base.env_method("record_into", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an error a sub-env's process may be dead, or in the middle of a step.
        if kind is None or self._source or hasattr(self._base, "envs"):
            self.close()


def _tap(env: VecEnv, tracks: list[Track]) -> None:
    """Make an env write to the tracks. A wrapper would unpair it from its evaluation env."""
    reset, step_async, step_wait = env.reset, env.step_async, env.step_wait
    see, act, n = tracks[0].see, tracks[0].act, len(tracks)
    taken = np.zeros(0)

    def tapped_reset() -> Any:
        observations = reset()
        for track, row in zip(tracks, see.exact(observations, n), strict=True):
            track.begin(row)
        return observations

    def tapped_step_async(actions: Any) -> None:
        nonlocal taken
        taken = act.exact(actions, n)
        step_async(actions)

    def tapped_step_wait() -> Any:
        observations, rewards, dones, infos = result = step_wait()
        rows = see.exact(observations, n)
        steps = zip(tracks, taken, rewards.tolist(), rows, dones, infos, strict=True)
        for track, action, reward, row, done, info in steps:
            if done:
                final = info.get("terminal_observation")
                last = row if final is None else see.exact(final)[0]
                track.add(action, reward, last, not info.get("TimeLimit.truncated"))
                track.begin(row)
            else:
                track.add(action, reward, row, False)
        return result

    vars(env).update(reset=tapped_reset, step_async=tapped_step_async, step_wait=tapped_step_wait)


def _pop_latest(rollouts: list[Rollout], steps: int) -> list[Rollout]:
    """Move about so many steps off the end. Only an episode longer than that is cut."""
    taken: list[Rollout] = []
    left = steps
    while rollouts and left > 0:
        if len(last := rollouts.pop()) > steps:
            rollouts.append(last.piece(0, len(last) - left))
            last = last.piece(len(last) - left, len(last))
        taken.append(last)
        left -= len(last)
    return taken[::-1]
