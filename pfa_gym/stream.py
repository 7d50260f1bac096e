"""The history of N envs, from which every wrapper gets its output."""

import warnings
from math import inf
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from pfa_gym.analysis.stages import Clip, Linear, apply_stages
from pfa_gym.model import FeatureModel
from pfa_gym.spaces import AnyArray, Flattener

Rows = AnyArray | list[int] | slice


class ChannelMovedWarning(UserWarning):
    """A channel that was constant during exploration has moved, and no feature reads it."""


class FeatureStream:
    """Turns the observations and actions of ``n`` envs into features and predictions.

    Call `restart` when episodes begin, then `act` before each step and `observe` after it. Values
    are batches as a vector env gives them, or single ones if ``n`` is 1. Before an episode's start
    the history holds its first features and the mean exploration action.

    NumPy's cost per call decides the speed, so all state is one array with a column for each env::

        1 | action, features (oldest) | ... | action, features (newest) | predictions | passed

    Every block is then contiguous: the forecast reads one slice and the output is another.
    """

    def __init__(self, model: FeatureModel, n: int = 1) -> None:
        self._model, self._n = model, n
        self._layout = layout = model.layout
        self._see, self._act = layout.flatten, Flattener(model.action_space, "action")
        self._steps = 0
        self._started = self._broken = False

        forecast, n_features = model.forecast, model.n_features
        self._uses_actions = bool(forecast.weights[:, n_features:].any())
        n_actions = self._act.width if self._uses_actions else 0
        block = n_actions + n_features
        end = 1 + forecast.depth * block
        self._state = np.ones((end + len(forecast.offset) + len(layout.passed), n))
        self._history = self._state[1:end].reshape(forecast.depth, block, n)
        flat = self._history.reshape(-1)
        self._older, self._newer = flat[: -block * n], flat[block * n :]
        self._regressors = self._state[:end]
        self._last_action, self._features = np.split(self._history[-1], [n_actions])
        self._predictions, self._passed = np.split(self._state[end:], [len(forecast.offset)])
        self._output = self._state[end - n_features :].T
        order = np.r_[n_features : n_features + n_actions, :n_features]
        weights = forecast.weights[::-1, order].reshape(end - 1, len(forecast.offset))
        self._forecast = np.vstack([forecast.offset, weights]).T.copy()
        self._resting = forecast.resting_action[:n_actions, None]

        self._action = np.zeros((self._act.width, n))
        self._action_rows = self._action.T
        self._low, self._high = (np.tile(bound[:, None], n) for bound in self._act.bounds())
        self._choice = (
            model.action_space if isinstance(model.action_space, spaces.Discrete) else None
        )
        self._options = {}
        if self._choice is not None and n == 1:
            self._options = {int(self._choice.start) + i: i for i in range(self._act.width)}

        self._input = np.ones((n, self._see.width + 1))  # The last column stays 1.
        self._rows, self._columns = self._input[:, :-1], self._input.T
        self._affine, self._limit = _as_affine(model)
        self._watched = model.constants[0].astype(int)
        self._unmoved = np.tile(model.constants[1], n).tobytes()

    def act(self, actions: Any) -> None:
        """Note the actions that are about to be taken, clipped to their space."""
        if not self._started:
            raise ResetNeeded("Call reset() before step(): exploring does not start an episode.")
        if not self._uses_actions:
            return
        if self._options and isinstance(actions, int | np.integer) and actions in self._options:
            self._action.fill(0.0)
            self._action[self._options[int(actions)], 0] = 1.0
            return
        _write(self._act, actions, self._action_rows)
        if self._choice is None:
            np.maximum(self._action, self._low, out=self._action)
            np.minimum(self._action, self._high, out=self._action)

    def observe(self, observations: Any, restarted: Rows | None = None) -> AnyArray:
        """Advance by one step, and return new float32 outputs of shape (n, width).

        The rows in ``restarted`` hold the first observation of a new episode.
        """
        self._steps += 1
        if self._broken:
            restarted = slice(None)
        self._load(observations, "at step")
        self._advance()
        if restarted is not None:
            self._pad(restarted)
        return self._emit()

    def observe_ends(
        self, observations: Any, finals: dict[int, Any], rows: list[int]
    ) -> tuple[AnyArray, AnyArray]:
        """Advance by a step in which ``rows`` both ended an episode and began the next.

        ``finals`` holds their last observations by row. Returns the outputs, and those for the
        last observations in the order of ``finals``.
        """
        self._steps += 1
        broken = self._broken
        self._load(observations, "at step")
        firsts = self._rows[rows]
        for row, final in finals.items():
            _write(self._see, final, self._rows[row : row + 1])
        self._check("at step")
        self._advance()
        if broken:
            self._pad(slice(None))
        last = self._emit()[list(finals)]
        self._rows[rows] = firsts
        self._extract_some(rows)
        self._pad(rows)
        return self._emit(), last

    def restart(self, observations: Any, rows: Rows = slice(None)) -> AnyArray:
        """Begin an episode in the given rows, by default in all, and return all outputs."""
        if self._broken or not self._started:
            rows = slice(None)
        self._load(observations, "at the reset after step")
        self._extract_some(rows)
        self._pad(rows)
        self._started = True
        return self._emit()

    def differs(self, observations: Any) -> AnyArray:
        """Return for each env whether an observation differs from the last that was given."""
        return np.asarray((self._see(observations, self._n, float) != self._rows).any(axis=1))

    def __reduce__(self) -> tuple[Any, ...]:
        # Copied one by one, the views of the state would come apart.
        names = ("_state", "_input", "_action", "_steps", "_started", "_broken")
        return type(self), (self._model, self._n), {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                getattr(self, name)[...] = value
            else:
                setattr(self, name, value)

    def _load(self, observations: Any, when: str) -> None:
        self._broken = True  # Until `_emit` is through. After an error the history starts afresh.
        _write(self._see, observations, self._rows)
        self._check(when)

    def _check(self, when: str) -> None:
        if not np.vdot(self._input, self._input) < inf:
            self._see.require_finite(self._rows, self._where(when))
        if self._unmoved and self._input.take(self._watched, 1).tobytes() != self._unmoved:
            self._report_moved()

    def _advance(self) -> None:
        self._older[...] = self._newer
        if self._uses_actions:
            self._last_action[...] = self._action
        if self._affine is None:
            self._extract_some(slice(None))
            return
        self._affine.dot(self._columns, self._features)
        _clip(self._features, self._limit)
        if len(self._passed):
            self._passed[...] = self._columns[self._layout.passed]

    def _extract_some(self, rows: Rows) -> None:
        given = self._rows[rows]
        self._features[:, rows] = apply_stages(self._model.stages, self._layout.sense(given)).T
        self._passed[:, rows] = given[:, self._layout.passed].T

    def _pad(self, rows: Rows) -> None:
        self._last_action[:, rows] = self._resting
        self._history[:-1, :, rows] = self._history[-1][:, rows]

    def _emit(self) -> AnyArray:
        self._forecast.dot(self._regressors, self._predictions)
        if not _clip(self._predictions, self._model.forecast.limit) or self._affine is None:
            self._require_finite_output()
        self._broken = False
        return self._output.astype(np.float32, order="C")

    def _require_finite_output(self) -> None:
        if not np.vdot(self._regressors, self._regressors) < inf:
            self._act.require_finite(self._last_action.T, self._where("at step"))
            if not np.isfinite(self._features).all():
                raise ValueError(f"The expansion gave a non-finite value at step {self._steps}.")

    def _where(self, when: str) -> str:
        return f"{when} {self._steps}" + (" in env {row}" if self._n > 1 else "")

    def _report_moved(self) -> None:
        same = np.isclose(self._rows[:, self._watched], self._model.constants[1], 1e-6, 1e-12)
        if len(moved := self._watched[~same.all(axis=0)]):
            self._unmoved = b""
            others = f" and {len(moved) - 1} more" if len(moved) > 1 else ""
            warnings.warn(
                f"The observation's {self._see.channel(moved[0])}{others} stayed constant during "
                "exploration and has now moved. The features ignore it. If it matters, explore "
                "longer or with a better exploration_policy, or name it in passthrough.",
                ChannelMovedWarning,
                stacklevel=6,
            )


def _write(flatten: Flattener, value: Any, rows: AnyArray) -> None:
    """Do what `Flattener.write` does, in one NumPy call for an array of the expected shape."""
    if flatten.is_array and type(value) is np.ndarray and value.size == rows.size:
        rows[...] = value if value.ndim == 1 and len(rows) == 1 else value.reshape(rows.shape)
    else:
        flatten.write(value, rows)


def _clip(values: AnyArray, limit: float) -> bool:
    """Clip in place. Return True if their norm alone shows that all were within the limit."""
    if np.vdot(values, values) <= limit * limit:
        return True
    np.minimum(values, limit, out=values)
    np.maximum(values, -limit, out=values)
    return False


def _as_affine(model: FeatureModel) -> tuple[AnyArray | None, float]:
    """Return a linear model as one matrix over ``[flat observation, 1]``, and its clip."""
    match model.stages:
        case (Linear(mean=mean, matrix=matrix), Clip(limit=limit)):
            affine = np.zeros((model.n_features, model.layout.flatten.width + 1))
            affine[:, model.layout.sensed] = matrix.T
            affine[:, -1] = -(mean[:, None] * matrix).sum(axis=0)
            return affine, limit
    return None, inf
