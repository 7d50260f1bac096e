"""Episodes with their actions, read from whatever form users give them in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from pfa_gym.analysis.columns import in_order, names_of
from pfa_gym.analysis.linalg import Array

_LARGEST = 1e140

Restore = Callable[[list[Array]], Any]
"""Puts one array for each episode back into the form that the episodes came in."""


@dataclass(frozen=True, eq=False)
class Series:
    """Checked episodes of any real dtype. Row t of an episode's actions is taken at t."""

    episodes: list[Array]
    actions: list[Array] | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows in all episodes."""
        return sum(map(len, self.episodes))

    @property
    def n_actions(self) -> int:
        """The number of action columns."""
        return self.actions[0].shape[1] if self.actions else 0

    def __add__(self, other: Self) -> Self:
        actions = [*(self.actions or ()), *(other.actions or ())]
        return type(self)(self.episodes + other.episodes, actions or None)

    def copy(self) -> Self:
        """Return a series that shares no memory with this one."""
        actions = self.actions and [taken.copy() for taken in self.actions]
        return type(self)([episode.copy() for episode in self.episodes], actions)

    def pieces(self, spans: Sequence[tuple[int, slice]]) -> Self:
        """Return the given rows of the given episodes, as episodes of their own."""
        actions = self.actions and [self.actions[index][rows] for index, rows in spans]
        return type(self)([self.episodes[index][rows] for index, rows in spans], actions)

    def longer_than(self, n: int) -> Self:
        """Return the episodes of more than n rows."""
        return self.pieces([(i, slice(None)) for i, e in enumerate(self.episodes) if len(e) > n])

    def mapped(self, stage: Callable[[Array], Array]) -> Self:
        """Return the series with its rows passed through a stage."""
        return replace(self, episodes=[stage(episode) for episode in self.episodes])


def read_series(
    estimator: BaseEstimator,
    X: Any,
    actions: Any = None,
    episode_ids: Any = None,
    *,
    reset: bool = False,
    planned: bool = False,
) -> tuple[Series, Restore]:
    """Check input without copying it.

    ``reset`` records its columns on the estimator, which otherwise must know them already.
    ``planned`` lets an episode's actions run on past its end.
    """
    several = holds_episodes(X)
    episodes = [
        _read_episode(estimator, episode, index, several, reset and index == 0)
        for index, episode in enumerate(X if several else [X])
    ]
    taken = None
    if reset:
        first = next(iter(actions), None) if several and actions is not None else actions
        estimator._action_names = names_of(first)
    if actions is not None:
        if several and len(actions) != len(episodes):
            raise ValueError(
                f"X has {len(episodes)} episodes, but actions has {len(actions)} entries. Give a "
                "list with one array of actions for each episode."
            )
        tables = actions if several else [actions]
        tables = [
            in_order(table, estimator._action_names, "The table of actions") for table in tables
        ]
        taken = _read_actions(tables, episodes, planned and episode_ids is None)
    series = Series(episodes, taken)
    if episode_ids is not None:
        if several:
            raise ValueError("X is already a list of episodes. Leave out episode_ids.")
        return _split(series, np.asarray(episode_ids))
    if several:
        return series, np.stack if isinstance(X, np.ndarray) else list
    return series, lambda outputs: outputs[0]


def holds_episodes(X: Any) -> bool:
    """Tell a list or 3-D array of episodes from one series, which a list of rows is."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and (np.ndim(X[0]) >= 2 if hasattr(X[0], "ndim") else _nested(X[0]))
    return isinstance(X, np.ndarray) and X.ndim == 3 and len(X) > 0


def _nested(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) > 0 and np.ndim(entry[0]) > 0


def _read_episode(
    estimator: BaseEstimator, episode: Any, index: int, several: bool, reset: bool
) -> Array:
    name = f"Episode {index} of X" if several else "X"
    if isinstance(episode, list | tuple) and len(shapes := set(map(np.shape, episode))) > 1:
        raise ValueError(
            f"{name} is ragged: its rows have shapes {sorted(shapes)[:4]}. Give every row the "
            "same length. Episodes go in a list of 2-D arrays, such as x[:, None] for one column."
        )
    if index and (shape := np.shape(episode))[1:] != (estimator.n_features_in_,):
        raise ValueError(
            f"The episodes are ragged: episode {index} has shape {shape}, but episode 0 has "
            f"{estimator.n_features_in_} columns. Give every episode the same columns."
        )
    # scikit-learn's validation would take longer than the fit on thousands of short episodes.
    if not (index and type(episode) is np.ndarray and episode.dtype.kind in "fiu"):
        episode = validate_data(
            estimator,
            episode,
            reset=reset,
            dtype=[np.float64, np.float32, np.uint8, np.int32, np.int64],
            ensure_all_finite=False,
            ensure_min_samples=0 if several else 1,
        )
    return _finite(episode, name)


def _read_actions(actions: Any, episodes: list[Array], planned: bool) -> list[Array]:
    result: list[Array] = []
    for index, (given, episode) in enumerate(zip(actions, episodes, strict=True)):
        name = f"actions of episode {index}" if len(episodes) > 1 else "actions"
        try:
            taken = np.asarray(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The {name} must be rows of numbers ({error}). One-hot encode named actions."
            ) from error
        taken = taken[:, None] if taken.ndim == 1 else taken
        if (
            taken.ndim != 2
            or len(taken) < len(episode)
            or (len(taken) > len(episode) and not planned)
        ):
            raise ValueError(
                f"The {name} have shape {np.shape(given)}, but X has {len(episode)} rows there. "
                "Give one row for each row of X: row t is the action taken at t. If none follows "
                "the last row, repeat the one before."
            )
        if result and taken.shape[1] != result[0].shape[1]:
            raise ValueError(
                f"The {name} have {taken.shape[1]} columns, but those of episode 0 have "
                f"{result[0].shape[1]}. Give every episode the same action columns."
            )
        result.append(_finite(taken, f"The array of {name}"))
    return result


def _finite(rows: Array, name: str) -> Array:
    if rows.dtype.kind != "f" or float(np.einsum("ij,ij->", rows, rows)) < _LARGEST**2:
        return rows
    if (bad := ~(np.abs(rows) < np.float64(_LARGEST))).any():
        row, column = divmod(int(bad.argmax()), rows.shape[1])
        value, place = rows[row, column], f"first in row {row}, column {column}"
        if np.isfinite(value):
            raise ValueError(
                f"{name} contains {value:.3g}, {place}, which is too large to square. Rescale the "
                f"column to below {_LARGEST:.0e}."
            )
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(value) else 'infinity'}, {place}. Fill the gaps, "
            "or cut them out and pass the pieces as episodes."
        )
    return rows


def _split(whole: Series, ids: NDArray[Any]) -> tuple[Series, Restore]:
    if ids.shape != (whole.n_rows,) or np.any(ids != ids):
        raise ValueError(
            f"episode_ids must hold one label, not NaN, for each of the {whole.n_rows} rows of X. "
            f"It has shape {ids.shape}."
        )
    _, labels, sizes = np.unique(ids, return_inverse=True, return_counts=True)
    by_episode = np.argsort(labels, kind="stable")
    if np.count_nonzero(np.diff(labels)) < len(sizes):  # unbroken runs, which need no copy
        starts = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        return whole.pieces([(0, slice(*ends)) for ends in pairwise(starts)]), np.concatenate
    actions = whole.actions and [whole.actions[0][by_episode]]
    grouped, _ = _split(Series([whole.episodes[0][by_episode]], actions), labels[by_episode])
    return grouped, lambda outputs: np.concatenate(outputs)[np.argsort(by_episode)]
