"""The method's directions, and how many of them are predictable on held-out steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pfa_gym.analysis.autoregression import Autoregression
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments, actions_per_lag
from pfa_gym.analysis.objective import Objective
from pfa_gym.analysis.stages import Linear
from pfa_gym.data.held_out import Split
from pfa_gym.data.rollouts import Rollout, hold_out, moments_of

_STEPS_PER_INPUT = 20
"""With fewer, a second row of history would have under ten steps for each of its weights."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """All of the method's white directions, best first.

    Attributes
    ----------
    directions : Linear
    covariance : ndarray
        The input's.
    scores : ndarray
        For PFA the squared held-out correlation of each direction with its prediction; for SFA,
        with its own previous value.
    n_predictable : int
        Those that follow are noise.
    """

    directions: Linear
    covariance: Array
    scores: Array
    n_predictable: int


def find_candidates(rollouts: Sequence[Rollout], objective: Objective) -> Candidates:
    """Solve on all steps, and count how far a solve without the held-out ones holds up on them."""
    parts = hold_out(rollouts)
    if (
        objective.order == "auto"
        and sum(map(len, rollouts)) < _STEPS_PER_INPUT * rollouts[0].observations.shape[1]
    ):
        objective = replace(objective, order=1)
    seen, unseen = (
        moments_of(part, objective.depth, objective.lag, objective.use_actions) for part in parts
    )
    order = objective.order_for(seen)
    if min(seen.count(order), unseen.count(order)) < 10:
        raise ValueError(
            f"Too few episodes are longer than order × lag = {order * objective.lag} steps. Lower "
            "order or lag, or explore with a policy that makes episodes last."
        )
    whole = seen + unseen
    directions, trial = objective.solve(whole)[1], objective.solve(seen)[1]
    actual, predicted, lengths = _predictions(seen.up_to(order), trial, parts[1], objective)
    # Signs weigh every step alike, which serves slow and heavy-tailed directions best.
    lower, _ = Split.of(lengths).interval(np.sign(actual * predicted), n_tests=actual.shape[1])
    n_noise = int(np.argmax(lower[::-1] > 0)) if (lower > 0).any() else len(lower)

    sizes = np.maximum(np.sum(actual**2, axis=0) * np.sum(predicted**2, axis=0), 1e-12)
    scores = np.maximum(np.sum(actual * predicted, axis=0), 0) ** 2 / sizes
    shares = (directions.matrix.T @ whole.covariance @ trial.matrix) ** 2
    scores = shares @ scores / np.maximum(shares.sum(axis=1), 1e-12)
    return Candidates(directions, whole.covariance, scores, max(len(scores) - n_noise, 0))


def _predictions(
    seen: LaggedMoments, trial: Linear, unseen: Sequence[Rollout], objective: Objective
) -> tuple[Array, Array, list[int]]:
    """Return the directions' unseen values, their predictions, and each episode's rows of both."""
    order, lag = seen.depth, objective.lag
    signal = trial(np.concatenate([each.observations for each in unseen]))
    ages = np.concatenate([np.arange(len(each) + 1) for each in unseen])
    rows = np.flatnonzero(ages >= order * lag)
    lengths = [max(len(each) + 1 - order * lag, 0) for each in unseen]
    if objective.method == "sfa":
        return signal[rows], signal[rows - lag], lengths
    actions = np.concatenate(
        [part for each in unseen for part in (each.actions, each.actions[-1:])]
    )
    series = np.hstack([signal, actions_per_lag(actions, lag)[:, : seen.n_actions]])
    model = Autoregression.fit(seen.project(trial.matrix, trial.mean), order)
    return signal[rows], model(series[rows[:, None] - lag * np.arange(1, order + 1)]), lengths
