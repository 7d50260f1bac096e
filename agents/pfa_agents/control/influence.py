"""Whether the actions move anything at all."""

from collections.abc import Sequence

import numpy as np

from pfa_gym.data.rollouts import Rollout
from pfa_gym.data.transitions import Transitions
from pfa_gym.dynamics import History, held_out_errors

_SPANS = (1, 4, 12)
"""The steps over which effects are sought: long for weak or late ones, short for few data."""


def require_influence(features: Sequence[Rollout]) -> None:
    """Raise a ValueError unless the actions help to predict some feature on held-out steps."""
    steps = Transitions.of(features)
    history = History(steps, np.zeros((0, steps.now.shape[1])), order=1)
    given = np.hstack([steps.ones, steps.now, history.shifted(history.changes, -1)])
    for span in _SPANS:
        changes, actions = (
            np.sum([history.shifted(each, ahead) for ahead in range(span)], axis=0)
            for each in (history.changes, steps.actions)
        )
        without, with_actions = (
            held_out_errors(inputs, changes, steps.split) ** 2
            for inputs in (given, np.hstack([given, actions]))
        )
        gains = without - with_actions - history.negligible
        if (steps.split.interval(gains, len(_SPANS) * gains.shape[1])[0] > 0).any():
            return
    raise ValueError(
        f"The actions have no measurable effect: in {len(steps):,} steps, no feature responded to "
        f"them within {max(_SPANS)} steps. Check that the env uses its action and observes what "
        "that moves; if the effect is weak or slow, raise exploration_steps or repeat each action "
        "for several steps."
    )
