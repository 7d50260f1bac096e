"""The explored steps as a planner sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pfa_agents.control.actions import ActionUnits
from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.transitions import Transitions
from pfa_gym.dynamics import Dynamics, run_episodes

_JITTER = 0.004
"""Noise that is added to the readings, as a share of their steps. From 0.002 to 0.01 will do;
0.02 drowns the speeds that an inverted pendulum's clean positions show."""


@dataclass(frozen=True, eq=False)
class Explored(Transitions):
    """Transitions of the filter's state. Actions are in standard units, and so may be correlated.

    Attributes
    ----------
    expected : ndarray of shape (N, n_states)
        What the model expected ``after`` to be.
    costs : ndarray of shape (N,)
    """

    expected: Array
    costs: Array

    @classmethod
    def filtered(
        cls, features: Sequence[Rollout], dynamics: Dynamics, units: ActionUnits, costs: Array
    ) -> Self:
        """Run the filter over episodes of features, with a little noise added.

        On clean readings, hidden states also magnify what is faintly nonlinear. That may grow as an
        episode goes wrong, and a plan to damp it steers the lane's car off the road at once.
        """
        sizes = np.concatenate([np.diff(each.observations, axis=0) for each in features]).std(0)
        readings = np.concatenate([each.observations for each in features])
        readings = np.random.default_rng(0).normal(readings, _JITTER * sizes)
        taken = [each.actions for each in features]
        states = np.empty((len(readings), dynamics.n_states))
        for rows, _, memory in run_episodes(dynamics, readings, taken):
            states[rows] = dynamics.parts(memory)[-1]
        parts = np.split(states, np.cumsum([len(each) + 1 for each in features])[:-1])
        steps = Transitions.of(
            [replace(each, observations=part) for each, part in zip(features, parts, strict=True)]
        )
        actions = np.concatenate(taken)
        expected = dynamics.predict(steps.now, dynamics.units(actions))
        standard = units.standard(actions)
        return cls(steps.now, steps.after, standard, steps.outcomes, steps.ages, expected, costs)


def with_ones(*blocks: Array) -> Array:
    """Join columns, and end them with a column of ones."""
    return np.hstack([*blocks, np.ones((len(blocks[0]), 1))])
