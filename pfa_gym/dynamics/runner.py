"""Run dynamics for N envs, one step at a time, with as few NumPy calls as can be."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import SOFT_LIMIT
from pfa_gym.dynamics.dynamics import GLITCH, MEMORY, TOLERATED, Dynamics
from pfa_gym.dynamics.forecast import Forecast


class Runner:
    """Write `actions` and `readings`, call `begin` or `advance`, and read `outputs`.

    All are views of `table`, which has a column for each env, so that every block is contiguous::

        memory | actions | readings | spare | features, predictions, room for the caller
    """

    def __init__(
        self,
        dynamics: Dynamics | Forecast | None,
        n_features: int,
        n_envs: int,
        room: int,
        spare: int = 0,
    ) -> None:
        self._dynamics = dynamics
        sizes = [0, 0, 0, 0, n_features]
        if dynamics:
            sizes = [dynamics.memory_size, len(dynamics.resting_action), n_features, spare]
            sizes.append(n_features + dynamics.n_predictions)
        self.table = np.zeros((sum(sizes) + room, n_envs))
        self._ends = np.cumsum(sizes)
        self._memory, self.actions, readings, _, self._results, self.room = np.split(
            self.table, self._ends
        )
        self.readings = readings if dynamics else self._results
        self.outputs = self.table[self._ends[3] :].T

    def begin(self, envs: NDArray[Any] | slice | int) -> None:
        """Start an episode in some envs, and leave the others as they are."""
        if self._dynamics:
            chosen = np.atleast_1d(np.arange(len(self.outputs))[envs])
            self._memory[:, chosen] = self.actions[:, chosen] = 0
            self._step(chosen)

    def advance(self, restarted: Sequence[int]) -> bool:
        """Take a step, which for ``restarted`` envs starts an episode. Return if all is finite."""
        if not self._dynamics:
            return True
        for env in restarted:
            self._memory[:, env] = self.actions[:, env] = 0
        self._step(slice(None))
        return float(np.vdot(self._results, self._results)) < inf

    def _step(self, envs: NDArray[Any] | slice) -> None:
        assert self._dynamics
        given = (part[:, envs].T for part in (self._memory, self.actions, self.readings))
        outputs, memory = self._dynamics.step(*given)
        self._results[:, envs], self._memory[:, envs] = outputs.T, memory.T


class LinearRunner(Runner):
    """Does a linear model's ordinary step as one matrix product, and leaves odd ones to `Runner`.

    The product maps ``1, state | actions | readings`` to ``next state | noise, predictions``.
    """

    def __init__(self, dynamics: Dynamics, n_envs: int, room: int) -> None:
        n, m = dynamics.n_features, dynamics.n_states
        super().__init__(dynamics, n, n_envs, room, spare=m)
        parts = (part.T for part in dynamics.parts(self._memory.T))
        self._odd_steps, self._surprise, self._last, _, self._states = parts
        self._inputs = self.table[self._ends[0] - m - 1 : self._ends[2]]
        self._product = self.table[self._ends[2] : self._ends[4]]
        self._next_states, self._features = self._product[:m], self._results[:n]
        self._noisy = bool(dynamics.noise_scale.any())
        self._filters = dynamics.filters
        self._going_on, self._starting = _matrices(dynamics, self._noisy)
        self._weights = np.tile((1 - MEMORY) * dynamics.noise_scale[:, None] ** 2, n_envs)
        self._work = np.zeros((n, n_envs))
        self._flat_work = self._work.reshape(-1)
        witness = int(dynamics.noise_scale.argmax())
        self._witness = self.readings[witness], self._last[witness]
        # NumPy is slow to take up a Python number.
        self._kept, self._least, self._tolerated = map(np.array, (MEMORY, 1 + TOLERATED, TOLERATED))

    def advance(self, restarted: Sequence[int]) -> bool:
        """Take a step, which for ``restarted`` envs starts an episode. Return if all is finite."""
        self._going_on.dot(self._inputs, self._product)
        for env in restarted:
            self._product[:, env] = self._starting.dot(self._inputs[:, env])
            self._surprise[:, env] = self._noisy
        if not within(self._results, SOFT_LIMIT.knee) or (self._noisy and not self._filter()):
            return super().advance(restarted)
        self._states[...] = self._next_states
        return True

    def _filter(self) -> bool:
        """Turn the noise into features, unless a reading may have to be passed over."""
        work, noise, surprise = self._work, self._features, self._surprise
        np.multiply(noise, noise, work)
        work *= self._weights
        if (
            self._flat_work[self._flat_work.argmax()] > (1 - MEMORY) * GLITCH
            or np.count_nonzero(np.equal(*self._witness))
            or np.count_nonzero(self._odd_steps)
        ):
            return False
        surprise *= self._kept
        surprise += work
        self._last[...] = self.readings
        if self._filters:
            np.maximum(surprise, self._least, out=work)
            work -= self._tolerated
            noise /= work
            np.subtract(self.readings, noise, noise)
        else:
            noise[...] = self.readings
        return True


def runner_for(
    dynamics: Dynamics | Forecast | None, n_features: int, n_envs: int, room: int
) -> Runner:
    """Return the fastest runner that suits the dynamics."""
    if isinstance(dynamics, Dynamics) and dynamics.degree == 1 and not len(dynamics.jumps):
        return LinearRunner(dynamics, n_envs, room)
    return Runner(dynamics, n_features, n_envs, room)


def within(values: Array, limit: float) -> bool:
    """Return whether all values lie within ± a limit, which their norm alone may show."""
    if np.vdot(values, values) <= limit * limit:
        return True
    flat = values.reshape(-1)
    return bool(flat[flat.argmax()] <= limit and flat[flat.argmin()] >= -limit)


def _matrices(dynamics: Dynamics, noisy: bool) -> tuple[Array, Array]:
    """Return the products' matrices for a step and for a start, by trying each input alone."""
    m, n_actions = dynamics.n_states, len(dynamics.resting_action)
    probes = np.eye(1 + m + n_actions + dynamics.n_features)[:, 1:]
    states, actions, readings = np.split(probes, [m, m + n_actions], axis=1)
    actions, first = dynamics.units(actions), dynamics.first(readings)
    noise = dynamics.innovations(states, actions, readings) @ dynamics.noise_share
    cases = (
        (dynamics.advance(states, actions, readings), noise),
        (first, readings - first[:, : dynamics.n_features]),
    )
    matrices = []
    for after, noise in cases:
        predictions = dynamics.terms(after, 0 * actions) @ dynamics.readout
        results = np.hstack([after, noise if noisy else readings, predictions])
        results[1:] -= results[0]
        matrices.append(np.ascontiguousarray(results.T))
    return matrices[0], matrices[1]
