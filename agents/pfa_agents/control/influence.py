"""Which directions of the features the actions move."""

import numpy as np
from scipy import stats

from pfa_agents.control.experience import Experience, held_out, with_ones
from pfa_agents.control.regression import least_squares
from pfa_gym.analysis.linalg import Array, inverse_root

_REACHES = (12, 3, 1)
"""The spans of steps over which effects are sought: long for weak ones, short for few data."""
_FALSE_ALARMS, _FALSE_EXTRAS = 3e-4, 0.01
"""The chances of taking noise for a span's first direction, and for each further one."""
_MOST_DIRECTIONS = 16


def moved_directions(experience: Experience) -> Array:
    """Return white directions that span what actions move, or raise a ValueError if nothing."""
    moved = max((_moved_within(experience, reach) for reach in _REACHES), key=np.size)
    if not moved.size:
        raise ValueError(
            f"The actions have no measurable effect: in {len(experience.steps):,} steps, no "
            f"feature responded to them within {max(_REACHES)} steps. Check that the env uses its "
            "action and observes what that moves; if the effect is weak or slow, raise "
            "exploration_steps or repeat each action for several steps."
        )
    values = experience.features @ moved
    return np.asarray(moved @ inverse_root(np.atleast_2d(np.cov(values.T))))


def _moved_within(experience: Experience, reach: int) -> Array:
    """Return how the features respond to the last actions, given the features before those.

    The responses are found by canonical correlation, and kept if held-out steps confirm them.
    """
    steps = experience.steps
    earlier = with_ones(experience.features[experience.back(reach)])
    actions = experience.arrivals[experience.back(np.arange(reach))].reshape(len(steps), -1)
    test = held_out(len(steps))
    effects, causes = (
        values - earlier @ least_squares(earlier, values)
        for values in (experience.features[steps], actions)
    )
    left, right = (inverse_root(each[~test].T @ each[~test]) for each in (effects, causes))
    cross = left.T @ effects[~test].T @ causes[~test] @ right
    to_effects, _, to_causes = np.linalg.svd(cross, full_matrices=False)
    directions = left @ to_effects[:, :_MOST_DIRECTIONS]
    agreement = (effects[test] @ directions) * (
        causes[test] @ right @ to_causes[:_MOST_DIRECTIONS].T
    )

    # Neighbouring steps share actions, so the evidence is counted in longer blocks.
    n_blocks = min(max(len(agreement) // (3 * reach), 6), 36)
    blocks = np.array([block.mean(axis=0) for block in np.array_split(agreement, n_blocks)])
    chances = np.where(np.arange(blocks.shape[1]), _FALSE_EXTRAS, _FALSE_ALARMS)
    margins = stats.t.isf(chances, n_blocks - 1) * blocks.std(axis=0, ddof=1) / n_blocks**0.5
    confirmed = directions[:, np.logical_and.accumulate(blocks.mean(axis=0) > margins)]
    # These may hold any amount of a well predicted distractor. What covaries with them does not.
    return np.asarray(effects.T @ (effects @ confirmed))
