"""Directions of white features that bear on the task, though no action need move them."""

from collections.abc import Iterator

import numpy as np

from pfa_agents.control.experience import Experience, with_ones
from pfa_agents.control.regression import Ridge, least_squares
from pfa_gym.analysis.linalg import Array, pairwise_products

_MOST_TERMS = 500
_MOST_DIRECTIONS = 8
_LEAST_EFFECT = 0.1
"""A direction must change what it bears on by this many standard deviations."""


def cue_directions(experience: Experience, moved: Array, costs: Array) -> Array:
    """Return what else the cost depends on, alone or in a product with something steered."""
    features = experience.features[experience.steps]
    factors = np.hstack(
        [np.ones((len(costs), 1)), features @ moved, experience.arrivals[experience.steps]]
    )[:, : max(_MOST_TERMS // len(moved), 1)]
    terms = (features[:, :, None] * factors[:, None]).reshape(len(costs), -1)
    cues = moved[:, :0]
    for _ in range(2):  # The second fit no longer has the cues' own squares for noise.
        weights = Ridge(with_ones(terms, pairwise_products(features @ cues)))(costs[:, None])
        cues = _beyond(moved, weights[: terms.shape[1]].reshape(len(moved), -1))
    return cues


def small_states(experience: Experience, moved: Array, cues: Array, most: int) -> Iterator[Array]:
    """Yield candidates for a state: what is moved, the first cues, and their first drivers."""
    for n_cues in range(min(cues.shape[1], most - moved.shape[1]) + 1):
        known = np.hstack([moved, cues[:, :n_cues]])
        directions = np.hstack([known, _drivers(experience, known)])[:, :most]
        for width in range(known.shape[1], directions.shape[1] + 1):
            yield directions[:, :width]


def _drivers(experience: Experience, known: Array) -> Array:
    """Return what else the changes of some directions depend on."""
    before, after = (experience.features[experience.steps - lag] for lag in (1, 0))
    changes = (after - before) @ known
    inputs = with_ones(before, experience.arrivals[experience.steps])
    weights = least_squares(inputs, changes)[: len(known)]
    return _beyond(known, weights / np.maximum(changes.std(axis=0), 1e-6))


def _beyond(known: Array, effects: Array) -> Array:
    """Return the main directions of the effects that the known ones leave over."""
    vectors, sizes, _ = np.linalg.svd(effects - known @ least_squares(known, effects), False)
    return np.asarray(vectors[:, sizes > _LEAST_EFFECT][:, :_MOST_DIRECTIONS])
