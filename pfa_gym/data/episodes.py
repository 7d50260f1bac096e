"""Recorded experience, with the spaces that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from gymnasium import Space

from pfa_gym.data import storage
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.space_records import from_record, to_record
from pfa_gym.data.spaces import AnyArray, Flattener

_KIND = "set of episodes"


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Episodes, as `explore`, `Episodes.from_arrays` and `Episodes.load` return them.

    Values are kept flat: numbers in C order, choices one-hot, a Dict's parts side by side.
    Actions are clipped to their space. ``len`` counts episodes, and ``+`` joins two sets.

    Attributes
    ----------
    rollouts : tuple of Rollout
        One for each episode.
    observation_space, action_space : gymnasium.Space
        Of a single env.
    env_name : str or None
        The env's id, or its class if it has none.
    """

    rollouts: tuple[Rollout, ...]
    observation_space: Space[Any]
    action_space: Space[Any]
    env_name: str | None = None

    @classmethod
    def from_arrays(
        cls,
        observations: Sequence[Any],
        actions: Sequence[Any],
        rewards: Sequence[Any] | None = None,
        terminations: Sequence[bool] | None = None,
        *,
        observation_space: Space[Any],
        action_space: Space[Any],
    ) -> Self:
        """Build episodes from your own recordings. Each argument has one entry per episode.

        Parameters
        ----------
        observations : sequence
            An episode's T + 1 observations: an array, a list, or a dict of arrays. If there are
            only T, its last action and reward lead nowhere and are left out.
        actions : sequence
            An episode's T actions as the env takes them; action t follows observation t.
        rewards : sequence, optional
            An episode's T rewards. Without them no feature can be judged irrelevant.
        terminations : sequence of bool, optional
            Whether each episode ended in a terminal state, as opposed to being cut off.
        observation_space, action_space : gymnasium.Space
        """
        given = {"actions": actions, "rewards": rewards, "terminations": terminations}
        for name, values in given.items():
            if values is not None and len(values) != len(observations):
                raise ValueError(
                    f"observations lists {len(observations):,} episodes and {name} "
                    f"{len(values):,}. Give one entry per episode, as in observations=[array]."
                )
        see, act = Flattener(observation_space, "observation"), Flattener(action_space, "action")
        low, high = act.bounds()
        rollouts = []
        for index in range(len(observations)):
            seen = _rows(see, observations[index], index)
            done = np.clip(_rows(act, actions[index], index), low, high)
            earned = np.zeros(len(done)) if rewards is None else np.array(rewards[index], float)
            if len(seen) - len(done) not in (0, 1) or earned.size != len(done):
                raise ValueError(
                    f"Episode {index} has {len(seen):,} observations, {len(done):,} actions and "
                    f"{earned.size:,} rewards. T actions need T rewards and T + 1 observations."
                )
            if not np.isfinite(earned).all():
                step = np.argmin(np.isfinite(earned))
                raise ValueError(f"The reward at step {step} of episode {index} is not finite.")
            ended = terminations is not None and bool(np.any(terminations[index]))
            if (steps := len(seen) - 1) > 0:
                rollouts.append(Rollout(seen, done[:steps], earned.ravel()[:steps], ended))
        return cls(tuple(rollouts), observation_space, action_space)

    @property
    def observations(self) -> list[AnyArray]:
        """Each episode's flat observations, of shape (T + 1, d)."""
        return [rollout.observations for rollout in self.rollouts]

    @property
    def actions(self) -> list[AnyArray]:
        """Each episode's flat actions, of shape (T, a)."""
        return [rollout.actions for rollout in self.rollouts]

    @property
    def rewards(self) -> list[AnyArray]:
        """Each episode's rewards, of shape (T,)."""
        return [rollout.rewards for rollout in self.rollouts]

    @property
    def terminations(self) -> list[bool]:
        """Whether each episode ended in a terminal state."""
        return [rollout.terminated for rollout in self.rollouts]

    @property
    def n_steps(self) -> int:
        """The number of steps in all episodes."""
        return sum(map(len, self.rollouts))

    def __len__(self) -> int:
        return len(self.rollouts)

    def __add__(self, other: "Episodes") -> "Episodes":
        for name in ("observation_space", "action_space"):
            ours, theirs = getattr(self, name), getattr(other, name)
            # Equal Dicts may order their keys, and so their columns, differently.
            if ours != theirs or repr(ours) != repr(theirs):
                raise ValueError(f"These episodes differ in {name}: {ours} and {theirs}.")
        joined = self.rollouts + other.rollouts
        return Episodes(joined, self.observation_space, self.action_space, self.env_name)

    def __repr__(self) -> str:
        source = f" of {self.env_name}" if self.env_name else ""
        return f"<Episodes: {self.n_steps:,} steps in {len(self):,} episodes{source}>"

    def save(self, path: storage.FilePath) -> None:
        """Write one file, atomically."""
        if not self.rollouts:
            raise ValueError("There is no episode to save.")
        content = {
            "observation_space": to_record(self.observation_space),
            "action_space": to_record(self.action_space),
            "env_name": self.env_name,
            "lengths": np.array([len(rollout) for rollout in self.rollouts]),
            "terminations": np.array(self.terminations),
            "observations": np.concatenate(self.observations),
            "actions": np.concatenate(self.actions),
            "rewards": np.concatenate(self.rewards),
        }
        with storage.replacing(path) as file:
            storage.write(file, _KIND, content)

    @classmethod
    def load(cls, path: storage.FilePath) -> Self:
        """Read a file that `save` wrote."""
        return storage.read(path, _KIND, cls._from_content)

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        spaces = from_record(content["observation_space"]), from_record(content["action_space"])
        ends = [0, *np.cumsum(content["lengths"])]
        seen, done, earned = (content[key] for key in ("observations", "actions", "rewards"))
        d, a = (Flattener(space, "value").width for space in spaces)
        steps = ends[-1]
        expected = (steps + len(ends) - 1, d), (steps, a), (steps,)
        if (seen.shape, done.shape, earned.shape) != expected or min(content["lengths"]) < 1:
            raise ValueError("its arrays do not match its spaces and its episodes' lengths")
        rollouts = tuple(
            Rollout(seen[start + i : stop + i + 1], done[start:stop], earned[start:stop], ended)
            for i, ((start, stop), ended) in enumerate(
                zip(pairwise(ends), content["terminations"].tolist(), strict=True)
            )
        )
        return cls(rollouts, *spaces, content["env_name"])


def _rows(flatten: Flattener, values: Any, episode: int) -> AnyArray:
    """Flatten one episode's values, given as a batch or as a list of single values."""
    if not hasattr(values, "__len__"):
        raise ValueError(
            f"Episode {episode} is one number. Give a list with one array per episode."
        )
    rows = flatten.batch(values, f"at step {{row}} of episode {episode}")
    narrow = rows.astype(flatten.dtype)
    if flatten.dtype.kind != "f" and (narrow != rows).any():
        raise ValueError(
            f"Episode {episode} has the {flatten.name} value {rows[narrow != rows][0]}, which its "
            f"space's {flatten.dtype} cannot hold. Give values as the env does."
        )
    return narrow
