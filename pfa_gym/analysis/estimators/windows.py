"""Histories of a narrow signal as explicit arrays, and predictions rolled forward from them."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from pfa_gym.analysis.estimators.criteria import Predictor
from pfa_gym.analysis.estimators.series import Series
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import actions_per_lag


def training_windows(series: Series, order: int, lag: int) -> tuple[Array, Array]:
    """Return every whole history (N, order, n + n_actions), newest first, and the row after it."""
    actions = series.actions or [episode[:, :0] for episode in series.episodes]
    histories, targets = [], []
    for episode, taken in zip(series.episodes, actions, strict=True):
        rows = np.hstack([episode, actions_per_lag(taken, lag)])
        times = np.arange(order * lag, len(rows))
        histories.append(rows[times[:, None] - lag * np.arange(1, order + 1)])
        targets.append(episode[times])
    return np.concatenate(histories), np.concatenate(targets)


def rolled_forward(
    predictor: Predictor, series: Series, order: int, lag: int, mean_action: Array
) -> Iterator[Array]:
    """Yield the predictions 1, 2, 3 … lags ahead of every row, the episodes joined.

    Before its start an episode repeats its first row. Where it has no action, before its start
    or past those given, it takes ``mean_action``.
    """
    rows = np.concatenate(series.episodes)
    lengths = [len(episode) for episode in series.episodes]
    given = series.actions or [episode[:, :0] for episode in series.episodes]
    actions = np.concatenate([*given, mean_action[None]])
    n_given = [len(taken) for taken in given]
    first_row, first_action, action_count = (
        np.repeat(each, lengths)[:, None]
        for each in (np.cumsum(lengths) - lengths, np.cumsum(n_given) - n_given, n_given)
    )
    now = np.arange(len(rows))[:, None] - first_row

    def with_actions(signal: Array, times: Array) -> Array:
        steps = times + np.arange(lag)
        taken = actions[np.where((steps >= 0) & (steps < action_count), first_action + steps, -1)]
        return np.hstack([signal, taken.reshape(len(rows), lag * len(mean_action))])

    past = [now - back * lag for back in range(order)]
    history = np.stack(
        [with_actions(rows[(first_row + np.maximum(t, 0))[:, 0]], t) for t in past], axis=1
    )
    for ahead in count(1):
        yield (predicted := predictor(history))
        newest = with_actions(predicted, now + ahead * lag)
        history = np.concatenate([newest[:, None], history[:, :-1]], axis=1)
