"""Recorded experience, with the spaces that it came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Dict, Text

from pfa_gym.analysis.columns import find_column, names_of
from pfa_gym.data import storage
from pfa_gym.data.extras import require_extra
from pfa_gym.data.packed import PackedRows
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.space_records import from_record, to_record
from pfa_gym.data.spaces import AnyArray, Flattener

_KIND = "set of episodes"


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Episodes, as `explore`, `load` and the ``from_`` methods return them.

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
    channel_names, action_names : tuple of str, or None
        A name for each column of the flat observations and actions, if they were given any.
    """

    rollouts: tuple[Rollout, ...]
    observation_space: Space[Any]
    action_space: Space[Any]
    env_name: str | None = None
    channel_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None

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
        channel_names: Sequence[str] | None = None,
    ) -> Self:
        """Build episodes from your own recordings. Each argument has one entry per episode.

        Parameters
        ----------
        observations : sequence
            An episode's T + 1 observations: an array, a list, a DataFrame or a dict of arrays. If
            there are only T, its last step has no known result and is left out. If that step ended
            the episode in a terminal state, the step before takes over its reward and that end.
        actions : sequence
            An episode's T actions as the env takes them; action t follows observation t.
        rewards : sequence, optional
            An episode's T rewards. Without them no feature can be judged irrelevant.
        terminations : sequence of bool, optional
            Whether each episode ended in a terminal state, as opposed to being cut off.
        observation_space, action_space : gymnasium.Space
        channel_names : sequence of str, optional
            The default is a DataFrame's column names. DataFrames are matched by name.
        """
        given = {"actions": actions, "rewards": rewards, "terminations": terminations}
        for name, values in given.items():
            if values is not None and len(values) != len(observations):
                raise ValueError(
                    f"observations lists {len(observations):,} episodes and {name} "
                    f"{len(values):,}. Give one entry per episode, as in observations=[array]."
                )
        see = _flattener(observation_space, "observation", observations, channel_names)
        act = _flattener(action_space, "action", actions)
        low, high = act.bounds()
        rollouts = []
        for index in range(len(observations)):
            seen = see.packed(_rows(see, observations[index], index))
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
            if len(seen) > 1:
                rollouts.append(rollout_of(seen, done, earned.ravel(), ended))
        return cls(tuple(rollouts), observation_space, action_space, None, see.names, act.names)

    @classmethod
    def from_table(
        cls,
        table: Any,
        observations: Iterable[str] | None = None,
        actions: Iterable[str] | None = None,
        reward: str | None = None,
        episode: str | None = None,
        time: str | None = None,
        *,
        terminated: str | None = None,
        truncated: str | None = None,
        time_format: str | None = None,
        observation_space: Space[Any] | None = None,
        action_space: Space[Any] | None = None,
    ) -> Self:
        """Build episodes from a log. Missing cells split an episode, and a warning counts them.

        A row holds an observation, the action taken after it, and that step's reward and flags.
        Column names are matched whatever their letter case. A column that is plainly named for
        its role, such as ``action_0``, ``reward``, ``time`` or ``terminals``, need not be given.

        Parameters
        ----------
        table : pandas.DataFrame, or dict of arrays
            A cell may hold an array.
        observations : column names, optional
            The default is every other column of numbers, in the table's order.
        actions : column names, optional
            Numbers, or one column of words, which become `Discrete` actions in sorted order.
        reward, episode, time, terminated, truncated : column name, optional
            An episode ends at a change of id, at a flag, and where time runs back or skips more
            than 1.5 times its median interval. A DatetimeIndex serves as the time.
        time_format : str, optional
            For dates that are not in ISO 8601, as ``strptime`` takes it.
        observation_space, action_space : gymnasium.Space, optional
            Without them a model suits any env whose values are as many as these columns.

        Examples
        --------
        >>> Episodes.from_table({"time": [0, 1, 2, 7, 8], "level": [3.0, 3.1, 3.3, 2.0, 2.2]})
        <Episodes: 3 steps in 2 episodes>
        """
        require_extra("pandas", "tables", "Reading a table")
        from pfa_gym.data.tables.log import read_log

        columns = {"observations": observations, "actions": actions, "reward": reward}
        columns |= {"episode": episode, "time": time}
        columns |= {"terminated": terminated, "truncated": truncated}
        log = read_log(table, columns, time_format, observation_space, action_space)
        rollouts = []
        for run in log.runs:
            steps = slice(run.start, run.stop - (not log.acted[run.stop - 1]))
            arrays = log.observations[run], log.actions[steps], log.rewards[steps]
            rollouts.append(rollout_of(*arrays, bool(log.terminated[run.stop - 1])))
        names = log.see.names, log.act.names
        return cls(tuple(rollouts), log.see.space, log.act.space, None, *names)

    @classmethod
    def from_minari(cls, dataset: Any) -> Self:
        """Read a Minari dataset, or the local one with this id. A Dict's text is left out."""
        if isinstance(dataset, str):
            require_extra("minari", "minari", "Reading a Minari dataset")
            import minari

            dataset = minari.load_dataset(dataset)
        if isinstance(space := dataset.observation_space, Dict):
            space = Dict([(key, part) for key, part in space.items() if not isinstance(part, Text)])
        stored = list(dataset.iterate_episodes())
        episodes = cls.from_arrays(
            *(
                [getattr(each, name) for each in stored]
                for name in ("observations", "actions", "rewards", "terminations")
            ),
            observation_space=space,
            action_space=dataset.action_space,
        )
        return replace(episodes, env_name=dataset.env_spec.id if dataset.env_spec else None)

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

    def in_order(
        self, channel_names: Sequence[str] | None, action_names: Sequence[str] | None = None
    ) -> Self:
        """Return the episodes with their columns in this order, wherever both sides have names."""
        seen = _places(self.channel_names, channel_names)
        done = _places(self.action_names, action_names)
        return replace(
            self,
            rollouts=tuple(
                replace(
                    each, observations=each.observations[:, seen], actions=each.actions[:, done]
                )
                for each in self.rollouts
            ),
            channel_names=self.channel_names and tuple(channel_names or self.channel_names),
            action_names=self.action_names and tuple(action_names or self.action_names),
        )

    def __len__(self) -> int:
        return len(self.rollouts)

    def __add__(self, other: "Episodes") -> "Episodes":
        for name in ("observation_space", "action_space"):
            ours, theirs = getattr(self, name), getattr(other, name)
            # Equal Dicts may order their keys, and so their columns, differently.
            if ours != theirs or repr(ours) != repr(theirs):
                raise ValueError(f"These episodes differ in {name}: {ours} and {theirs}.")
        names = {}
        for name in ("channel_names", "action_names"):
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours and theirs and ours != theirs:
                raise ValueError(f"These episodes differ in {name}: {ours} and {theirs}.")
            names[name] = ours or theirs
        return replace(self, rollouts=self.rollouts + other.rollouts, **names)

    def __repr__(self) -> str:
        source = f" of {self.env_name}" if self.env_name else ""
        return f"<Episodes: {self.n_steps:,} steps in {len(self):,} episodes{source}>"

    def save(self, path: storage.FilePath) -> None:
        """Write one file, atomically."""
        if not self.rollouts:
            raise ValueError("There is no episode to save.")
        seen: Any = np.concatenate(self.observations)
        stored = {"observations": seen}
        if isinstance(seen, PackedRows):
            stored = {"frames": seen.frames, "beside_frames": seen.others}
        content = {
            "observation_space": to_record(self.observation_space),
            "action_space": to_record(self.action_space),
            "env_name": self.env_name,
            "channel_names": self.channel_names,
            "action_names": self.action_names,
            "lengths": np.array([len(rollout) for rollout in self.rollouts]),
            "terminations": np.array(self.terminations),
            **stored,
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
        seen = content["frames" if "frames" in content else "observations"]
        done, earned = content["actions"], content["rewards"]
        see = Flattener(spaces[0], "observation", content.get("channel_names"))
        act = Flattener(spaces[1], "action", content.get("action_names"))
        steps = ends[-1]
        expected = (steps + len(ends) - 1, see.width), (steps, act.width), (steps,)
        if (seen.shape, done.shape, earned.shape) != expected or min(content["lengths"]) < 1:
            raise ValueError("its arrays do not match its spaces and its episodes' lengths")
        if "frames" in content:
            if (others := content["beside_frames"]).shape != (len(seen), see.beside_frames.sum()):
                raise ValueError("its values beside the frames do not match its spaces")
            seen = PackedRows(seen, others, see.beside_frames)
        rollouts = tuple(
            Rollout(seen[start + i : stop + i + 1], done[start:stop], earned[start:stop], ended)
            for i, ((start, stop), ended) in enumerate(
                zip(pairwise(ends), content["terminations"].tolist(), strict=True)
            )
        )
        return cls(rollouts, *spaces, content["env_name"], see.names, act.names)


def rollout_of(seen: AnyArray, actions: AnyArray, rewards: AnyArray, terminated: bool) -> Rollout:
    """Return an episode of T actions and rewards, whose last observation may be missing.

    Its last step is then left out. A terminal step's reward may be the only sign of what matters,
    so it is added to the step before, which now ends the episode. No observation is made up.
    """
    steps = len(seen) - 1
    if terminated and len(rewards) > steps:
        rewards = np.append(rewards[: steps - 1], rewards[steps - 1 :].sum())
    return Rollout(seen, actions[:steps], rewards[:steps], terminated)


def _places(names: Sequence[str] | None, wanted: Sequence[str] | None) -> list[int] | slice:
    if not (names and wanted) or tuple(names) == tuple(wanted):
        return slice(None)
    return [names.index(find_column(names, name, "The recording")) for name in wanted]


def _flattener(
    space: Space[Any], name: str, episodes: Sequence[Any], names: Sequence[str] | None = None
) -> Flattener:
    """Return a space's flattener, with the given names or else those of the first DataFrame."""
    plain = Flattener(space, name, names)
    if names is None and plain.is_array and len(episodes):
        return Flattener(space, name, names_of(next(iter(episodes))))
    return plain


def _rows(flatten: Flattener, values: Any, episode: int) -> AnyArray:
    """Flatten one episode's values, given as a batch or as a list of single values."""
    if not hasattr(values, "__len__"):
        raise ValueError(
            f"Episode {episode} is one number. Give a list with one array per episode."
        )
    rows = flatten.batch(values, f"at step {{row}} of episode {episode}")
    narrow = flatten.narrowed(rows)
    if flatten.dtype.kind != "f" and narrow.dtype != flatten.dtype:
        raise ValueError(
            f"Episode {episode} has the {flatten.name} value "
            f"{rows[rows.astype(flatten.dtype) != rows][0]}, which its "
            f"space's {flatten.dtype} cannot hold. Give values as the env does."
        )
    return narrow
