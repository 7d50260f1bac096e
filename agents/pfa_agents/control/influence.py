"""Which directions of the features the actions move."""

import numpy as np
from scipy import stats

from pfa_agents.control.experience import Experience, held_out, with_ones
from pfa_agents.control.regression import least_squares
from pfa_gym.analysis.linalg import Array, inverse_root

_REACH = 12
"""An action's effect is looked for over this many steps."""
_FALSE_ALARMS = 1e-3
_MOST_DIRECTIONS = 16


def moved_directions(experience: Experience) -> Array:
    """Return the directions that actions move on held-out steps, white and strongest first.

    They are the canonical directions of the features and the last few actions, given the features
    before those actions. If there is none, a ValueError says so.
    """
    steps = experience.steps
    earlier = with_ones(experience.features[experience.back(_REACH)])
    actions = experience.arrivals[experience.back(np.arange(_REACH))].reshape(len(steps), -1)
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
    n_blocks = min(max(len(agreement) // (3 * _REACH), 6), 60)
    blocks = np.array([block.mean(axis=0) for block in np.array_split(agreement, n_blocks)])
    margin = stats.t.isf(_FALSE_ALARMS, n_blocks - 1) * blocks.std(axis=0, ddof=1) / n_blocks**0.5
    moved = directions[:, np.logical_and.accumulate(blocks.mean(axis=0) > margin)]
    if not moved.size:
        raise ValueError(
            f"The actions have no measurable effect: in {len(steps):,} steps, no feature responded "
            f"to them within {_REACH} steps. Check that the env uses its action and observes what "
            "that moves; if the effect is weak or slow, raise exploration_steps or repeat each "
            "action for several steps."
        )
    values = experience.features @ moved
    return np.asarray(moved @ inverse_root(np.atleast_2d(np.cov(values.T))))
