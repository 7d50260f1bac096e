"""The history of N envs, from which every wrapper gets its output."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from pfa_gym.data.spaces import AnyArray, Flattener
from pfa_gym.dynamics import runner_for
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.projection import Projection

Rows = AnyArray | slice | int
_ALL = slice(None)


class ChannelMovedWarning(UserWarning):
    """A channel that was constant during exploration has moved."""


class FeatureStream:
    """Turns the observations and actions of ``n`` envs into features and predictions.

    Call `restart` when episodes begin, then `act` before each step and `observe` after it. Values
    are batches as a vector env gives them, or single ones if ``n`` is 1.
    """

    def __init__(self, model: FeatureModel, n: int = 1) -> None:
        self._model, self._n = model, n
        self._see = model.layout.flatten
        self._act = Flattener(model.action_space, "action", model.summary.get("action_names"))
        self._steps = 0
        self._started = self._broken = False
        self._place = " in env {row}" if n > 1 else ""

        self._projection = Projection(model, n)
        self._rows = self._projection.rows
        self._runner = runner_for(model.dynamics, model.n_features, n, len(model.layout.passed))
        self._state, self._passed = self._runner.table, self._runner.room

        self._uses_actions = bool(model.dynamics and model.dynamics.uses_actions)
        self._action = self._runner.actions
        self._action_rows = self._action.T
        self._low, self._high = (np.tile(bound[:, None], n) for bound in self._act.bounds())
        self._options = None
        if isinstance(space := model.action_space, spaces.Discrete):
            self._options = space.start + np.arange(space.n)[:, None]

        self._watched = model.constants[0].astype(int)
        self._unmoved = np.tile(model.constants[1], n).astype(self._rows.dtype).tobytes()

    def restart(self, observations: Any, rows: Rows = _ALL) -> AnyArray:
        """Begin an episode in the given rows, by default in all, and return all outputs."""
        if self._broken or not self._started:
            rows = _ALL
        self._load(observations, "at the reset after step")
        self._runner.begin(rows)
        self._started = True
        return self._emit()

    def act(self, actions: Any) -> None:
        """Note the actions that are about to be taken, clipped to their space."""
        if not self._started:
            raise ResetNeeded("Call reset() before step(): exploring does not start an episode.")
        if not self._uses_actions:
            return
        if self._options is None:
            _write(self._act, actions, self._action_rows)
            np.maximum(self._action, self._low, out=self._action)
            np.minimum(self._action, self._high, out=self._action)
            return
        chosen = self._options == np.asarray(actions).ravel()
        if np.count_nonzero(chosen) == self._n:
            self._action[...] = chosen
        else:
            self._act.write(actions, self._action_rows)  # This says what is wrong with them.

    def observe(self, observations: Any, restarted: Sequence[int] = ()) -> AnyArray:
        """Advance by one step, and return new float32 outputs of shape (n, width).

        The rows in ``restarted`` hold the first observation of a new episode.
        """
        self._steps += 1
        broken = self._broken
        self._load(observations, "at step")
        if broken:
            self._runner.begin(_ALL)
        elif not self._runner.advance(restarted):
            self._act.require_finite(self._action_rows, f"at step {self._steps}{self._place}")
        return self._emit()

    def final(self, row: int, observation: Any) -> AnyArray:
        """Return the output for one env's last observation. Call it between `act` and `observe`."""
        spare = self._spare
        spare._state[:, 0] = self._state[:, row]
        spare._steps, spare._place = self._steps, f" in env {row}"
        was_broken = spare._broken = self._broken
        self._broken = True
        output: AnyArray = spare.observe(observation)[0]
        self._broken = was_broken
        return output

    def differs(self, observations: Any) -> AnyArray:
        """Return for each env whether an observation differs from the last that was given."""
        rows = self._see(observations, self._n, self._rows.dtype)
        return np.asarray((rows != self._rows).any(axis=1))

    def __reduce__(self) -> tuple[Any, ...]:
        # Copied one by one, the views of the state would come apart.
        names = ("_state", "_rows", "_steps", "_started", "_broken", "_unmoved")
        return type(self), (self._model, self._n), {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                getattr(self, name)[...] = value
            else:
                setattr(self, name, value)

    @cached_property
    def _spare(self) -> "FeatureStream":
        """A stream for one env, in which an episode's last step is played out."""
        spare = FeatureStream(self._model)
        spare._unmoved = b""
        return spare

    def _load(self, observations: Any, when: str) -> None:
        self._broken = True  # Until `_emit` is through. After an error the history starts afresh.
        _write(self._see, observations, self._rows)
        if not self._projection.write(self._runner.readings):
            self._see.require_finite(self._rows, f"{when} {self._steps}{self._place}")
            raise ValueError(f"The observation at step {self._steps} is too large to project.")
        if self._unmoved and self._rows.take(self._watched, 1).tobytes() != self._unmoved:
            self._report_moved()
        if len(self._passed):
            self._passed[...] = self._rows.T[self._model.layout.passed]

    def _emit(self) -> AnyArray:
        self._broken = False
        return self._runner.outputs.astype(np.float32, order="C")

    def _report_moved(self) -> None:
        same = np.isclose(self._rows[:, self._watched], self._model.constants[1], 1e-6, 1e-12)
        if len(moved := self._watched[~same.all(axis=0)]):
            self._unmoved = b""
            others = f" and {len(moved) - 1} more" if len(moved) > 1 else ""
            warnings.warn(
                f"The observation's {self._see.channel(moved[0])}{others} stayed constant during "
                "exploration and has now moved. The fit knows nothing of it, and features that "
                "are fewer than the inputs ignore it. If it matters, explore longer or with a "
                "better exploration_policy, or name it in passthrough.",
                ChannelMovedWarning,
                stacklevel=5,
            )


def _write(flatten: Flattener, value: Any, rows: AnyArray) -> None:
    """Do what `Flattener.write` does, in one NumPy call for an array of the expected shape."""
    if flatten.is_array and type(value) is np.ndarray and value.size == rows.size:
        rows[...] = value if value.ndim == 1 and len(rows) == 1 else value.reshape(rows.shape)
    else:
        flatten.write(value, rows)
