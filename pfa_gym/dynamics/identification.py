"""Choose the size of the state and the degree of the model on held-out steps."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from math import comb
from typing import NamedTuple

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.dynamics.hidden import Hidden
from pfa_gym.dynamics.history import History, held_out_errors, log_gains, ridge
from pfa_gym.dynamics.noise import covariance_of, noise_share
from pfa_gym.dynamics.recursion import filtered, fit_recursion
from pfa_gym.dynamics.state_space import StateSpace, polynomial

_MOST_TERMS, _MOST_FACTORS, _STEPS_PER_TERM = 220, 12, 15
_LEAST_GAIN = 0.015
"""About 5% of the squared error."""
_PRODUCT_PENALTY = 1e-3


class _Shape(NamedTuple):
    n_terms: int
    degree: int
    n_states: int
    n_multiplied: int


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
    filters = {}
    for count in sorted({0, min(len(hidden), n), len(hidden)}):
        part = hidden.first(count)
        recursion = fit_recursion(history, noise, features, part)
        states = filtered(recursion, history, np.hstack([features, part.estimates]))
        filters[n + count] = recursion, states

    rows = steps.with_history  # A first state knows no rates, and would blur what later ones do.
    split = steps.split[rows]

    def errors_of(shape: _Shape) -> Array:
        terms, moves, penalties = _problem(history, filters[shape.n_states][1], shape)
        return held_out_errors(terms[rows], moves[rows], split, penalties)

    best, *larger = _shapes(list(filters), steps.actions.shape[1], len(steps))
    errors = errors_of(best) if larger else np.zeros(0)  # A wide model has no rival to beat.
    for shape in larger:
        gains = log_gains(new_errors := errors_of(shape), errors, history.changes)
        # Noise hides what a state gains, so there any gain in size will do.
        least = (
            0 if noise.any() and shape.degree <= best.degree else _LEAST_GAIN * (shape.degree > 1)
        )
        if gains.mean() > least and (not least or split.interval(gains)[0] > 0):
            best, errors = shape, new_errors

    recursion, states = filters[best.n_states]
    terms, moves, penalties = _problem(history, states, best)
    expectation = ridge(terms[rows], moves[rows], penalties)
    errors = moves - terms @ expectation
    expectation[1 : 1 + n] += np.eye(n)
    model = StateSpace(
        **vars(recursion),
        degree=best.degree,
        explored=_range(states, steps.actions, best),
        expectation=expectation,
        noise_share=noise_share(noise, covariance_of(errors[rows], history)),
    )
    return Filtered(model, states, errors)


def _shapes(sizes: list[int], n_actions: int, n_steps: int) -> list[_Shape]:
    """Return the models that are worth trying, smallest first."""
    shapes = [_Shape(1 + size + n_actions, 1, size, size) for size in sizes]
    for degree, (multiplied, size) in product((2, 3), combinations_with_replacement(sizes, 2)):
        width = multiplied + n_actions
        n_terms = comb(width + degree, degree) + size - multiplied
        if width <= _MOST_FACTORS and n_terms <= min(_MOST_TERMS, n_steps // _STEPS_PER_TERM):
            shapes.append(_Shape(n_terms, degree, size, multiplied))
    return sorted(shapes)


def _problem(history: History, states: Array, shape: _Shape) -> tuple[Array, Array, Array]:
    """Return the terms, how far each next reading is from the state, and the terms' penalties."""
    steps = history.steps
    terms = polynomial(states, steps.actions, shape.degree, _range(states, steps.actions, shape))
    moves = steps.now + history.changes - states[:, : steps.now.shape[1]]
    is_product = np.arange(shape.n_terms) > shape.n_states + steps.actions.shape[1]
    return terms, moves, _PRODUCT_PENALTY * is_product


def _range(states: Array, actions: Array, shape: _Shape) -> Array:
    factors = np.hstack([states[:, : shape.n_multiplied], actions])
    return np.array([factors.min(axis=0), factors.max(axis=0)])
