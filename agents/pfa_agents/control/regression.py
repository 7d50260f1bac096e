"""Least squares, plain and with a penalty that held-out steps choose."""

import numpy as np

from pfa_agents.control.experience import held_out
from pfa_gym.analysis.linalg import Array, regress

_PENALTIES = np.logspace(-8, 0, 9)


def least_squares(inputs: Array, targets: Array) -> Array:
    """Return the weights that best map inputs to targets."""
    return regress(inputs.T @ inputs, inputs.T @ targets)


def held_out_error(inputs: Array, target: Array) -> float:
    """Return the mean squared error of a least-squares fit on the steps that it did not see."""
    test = held_out(len(inputs))
    weights = least_squares(inputs[~test], target[~test])
    return float(np.mean((inputs[test] @ weights - target[test]) ** 2))


class Ridge:
    """Regresses any number of targets on the same inputs, which have about unit variance."""

    def __init__(self, inputs: Array) -> None:
        self._inputs, self._test = inputs, held_out(len(inputs))
        self._train, test = inputs[~self._test], inputs[self._test]
        gram = self._train.T @ self._train
        self._values, self._vectors = np.linalg.eigh(gram)
        self._rotated_test = test @ self._vectors
        self._all_values, self._all_vectors = np.linalg.eigh(gram + test.T @ test)

    def __call__(self, targets: Array) -> Array:
        """Return the weights, fitted on all steps with each target's best penalty."""
        penalties = _PENALTIES * len(self._inputs)
        cross = self._vectors.T @ (self._train.T @ targets[~self._test])
        guesses = [self._rotated_test @ (cross / (self._values + p)[:, None]) for p in penalties]
        best = penalties[np.mean((guesses - targets[self._test]) ** 2, axis=1).argmin(axis=0)]
        cross = self._all_vectors.T @ (self._inputs.T @ targets)
        return np.asarray(self._all_vectors @ (cross / (self._all_values[:, None] + best)))
