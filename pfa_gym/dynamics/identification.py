"""Choose the size of the state and the degree of the model on held-out steps."""

from dataclasses import dataclass
from math import comb

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.hidden import Hidden
from pfa_gym.dynamics.history import History, held_out_errors, log_gains, ridge
from pfa_gym.dynamics.noise import covariance_of, noise_share
from pfa_gym.dynamics.recursion import filtered, fit_recursion
from pfa_gym.dynamics.state_space import StateSpace, polynomial

_MOST_TERMS, _MOST_FACTORS, _STEPS_PER_TERM = 220, 12, 15
_LEAST_NONLINEAR_GAIN = 0.015
"""About 5% of the squared error."""
_PRODUCT_PENALTY = 1e-3


@dataclass(frozen=True, eq=False)
class Filtered:
    """A model, with its state before each explored step and its innovation after it."""

    model: StateSpace
    states: Array
    errors: Array


def identify(history: History, noise: Array, features: Array, hidden: Hidden) -> Filtered:
    """Return the smallest model that no larger one beats on held-out steps.

    ``features`` is a first estimate of the readings without their ``noise``.
    """
    steps, n = history.steps, len(noise)
    filters, shapes = {}, []
    for count in {0, min(len(hidden), n), len(hidden)}:
        part = hidden.first(count)
        recursion = fit_recursion(history, noise, features, part)
        states = filtered(recursion, history, np.hstack([features, part.estimates]))
        filters[count] = recursion, states
        width = n + count + steps.actions.shape[1]
        most = min(_MOST_TERMS, len(steps) // _STEPS_PER_TERM) * (width <= _MOST_FACTORS)
        sizes = {degree: comb(width + degree, degree) for degree in (1, 2, 3)}
        shapes += [(size, d, count) for d, size in sizes.items() if d == 1 or size <= most]

    rows = steps.with_history  # A first state knows no rates, and would blur what later ones do.
    split = steps.split[rows]

    def errors_of(degree: int, count: int) -> Array:
        terms, moves, penalties = _problem(history, filters[count][1], degree)
        return held_out_errors(terms[rows], moves[rows], split, penalties)

    best, *larger = (shape[1:] for shape in sorted(shapes))
    errors = errors_of(*best) if larger else noise
    for shape in larger:
        gains = log_gains(new_errors := errors_of(*shape), errors, history.negligible)
        least = _LEAST_NONLINEAR_GAIN if shape[0] > best[0] else 0
        if gains.mean() > least and (not least or split.interval(gains)[0] > 0):
            best, errors = shape, new_errors

    degree, (recursion, states) = best[0], filters[best[1]]
    terms, moves, penalties = _problem(history, states, degree)
    expectation = ridge(terms[rows], moves[rows], penalties)
    errors = moves - terms @ expectation
    expectation[1 : 1 + n] += np.eye(n)
    model = StateSpace(
        **vars(recursion),
        degree=degree,
        explored=_range(np.hstack([states, steps.actions])),
        expectation=expectation,
        noise_share=noise_share(noise, covariance_of(errors[rows], history)),
    )
    return Filtered(model, states, errors)


def _problem(history: History, states: Array, degree: int) -> tuple[Array, Array, Array]:
    """Return the terms, how far each next reading is from the state, and the terms' penalties."""
    steps = history.steps
    values = np.hstack([states, steps.actions])
    terms = polynomial(values, degree, _range(values))
    moves = steps.now + history.changes - states[:, : steps.now.shape[1]]
    return terms, moves, _PRODUCT_PENALTY * (np.arange(terms.shape[1]) > values.shape[1])


def _range(values: Array) -> Array:
    return np.array([values.min(axis=0), values.max(axis=0)])
