"""The state-space model: how readings build up a state, and what that expects of the next."""

from dataclasses import dataclass

import numpy as np

from pfa_gym.analysis.expansions.bases import Monomials
from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.wraps import whole_turns


@dataclass(frozen=True, eq=False)
class Recursion:
    """A linear filter. Its m states are the n features smoothed, then what no one reading shows.

    All methods take one row for each env. Actions are in the model's k units, where 0 is rest.

    Attributes
    ----------
    start : ndarray of shape (1 + n, m)
        From a 1 and an episode's first reading to its first state.
    update : ndarray of shape (1 + m + k + n, m)
        From a 1, a state, an action and the reading that followed, to the next state.
    jumps : ndarray of shape (n_wraps, n)
        The change of the features when one of their angles wraps round.
    """

    start: Array
    update: Array
    jumps: Array

    @property
    def n_features(self) -> int:
        """The width of a reading."""
        return len(self.start) - 1

    @property
    def n_states(self) -> int:
        """The width of a state."""
        return int(self.start.shape[1])

    def first(self, readings: Array) -> Array:
        """Return the states at the start of episodes."""
        return np.asarray(self.start[0] + readings @ self.start[1:])

    def advance(self, states: Array, actions: Array, readings: Array) -> Array:
        """Return the states once the next readings are in."""
        inputs = np.concatenate([states, actions, readings], axis=1)
        if len(self.jumps):
            features = inputs[:, : self.n_features]
            features += whole_turns(readings - features, self.jumps)
        return np.asarray(self.update[0] + inputs @ self.update[1:])


@dataclass(frozen=True, eq=False)
class StateSpace(Recursion):
    """The filter, and the next reading as a polynomial of its state and the action.

    The polynomial never feeds back into the filter, which so stays stable wherever an agent goes.

    Attributes
    ----------
    degree : int
        That of the polynomial; 1 for a linear model.
    explored : ndarray of shape (2, f + k)
        The range of the factors, which are the first f states and the actions. Only they are
        multiplied, and beyond their range only the linear terms grow.
    expectation : ndarray of shape (n_terms, n)
        From the `terms` of a state and an action to the next reading.
    noise_share : ndarray of shape (n, n)
        From an innovation, which is a reading less its expectation, to the noise in that reading.
    """

    degree: int
    explored: Array
    expectation: Array
    noise_share: Array

    def terms(self, states: Array, actions: Array) -> Array:
        """Return what the expected readings are linear in."""
        return polynomial(states, actions, self.degree, self.explored)

    def innovations(self, states: Array, actions: Array, readings: Array) -> Array:
        """Return the readings less what was expected of them, the short way round."""
        gaps = readings - self.terms(states, actions) @ self.expectation
        return gaps - whole_turns(gaps, self.jumps) if len(self.jumps) else gaps

    def predict(self, states: Array, actions: Array) -> Array:
        """Return the states one step on, if the readings come as expected."""
        return self.advance(states, actions, self.terms(states, actions) @ self.expectation)


def polynomial(states: Array, actions: Array, degree: int, bounds: Array) -> Array:
    """Return a 1, the states, the actions, and the products of 2 to ``degree`` bounded factors."""
    parts = [np.ones((len(states), 1)), states, actions]
    if degree > 1:
        width = bounds.shape[1]
        factors = np.concatenate([states[:, : width - actions.shape[1]], actions], axis=1)
        within = np.minimum(np.maximum(factors, bounds[0]), bounds[1])
        parts.append(Monomials(degree)(within)[:, width:])
    return np.concatenate(parts, axis=1)
