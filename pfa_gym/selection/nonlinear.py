"""``expansion="auto"``: add a few nonlinear features if they explain more of the reward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from pfa_gym.analysis.expansions.bases import RadialBumps
from pfa_gym.analysis.expansions.families import RadialBasis
from pfa_gym.analysis.linalg import Array, pairwise_products, regress
from pfa_gym.analysis.objective import Objective
from pfa_gym.analysis.stages import Linear, Stage, apply_stages
from pfa_gym.data.rollouts import Rollout, hold_out, mapped, moments_of
from pfa_gym.data.transitions import Transitions
from pfa_gym.selection.limits import MOST_FACTORS, MOST_KEPT
from pfa_gym.selection.thresholds import POLISH

_ADDED = 8
_CENTRES = 100


@dataclass(frozen=True, eq=False)
class BesideBumps(RadialBumps):
    """The rows themselves, which go on beyond the explored range, followed by their bumps."""

    kind = "beside_bumps"

    def __call__(self, rows: Array) -> Array:
        return np.concatenate([rows, super().__call__(rows)], axis=1)


def added_features(
    features: Sequence[Rollout], objective: Objective, seed: int
) -> tuple[Stage, ...]:
    """Return stages that append nonlinear features to the linear ones, or none if there is no gain.

    They are the method's best directions among radial basis functions. A policy network finds
    squares and products quickly by itself, so they have to beat a quadratic model of the reward.
    """
    steps = Transitions.of(features)
    rewards = steps.ordinary_rewards()
    if steps.now.shape[1] > 2 * MOST_KEPT or not np.ptp(rewards):
        return ()
    stages = _fit(hold_out(features)[0], objective, seed)
    added = [apply_stages(stages, rows)[:, rows.shape[1] :] for rows in (steps.now, steps.after)]
    leading = np.hstack([steps.actions, steps.now])[:, :MOST_FACTORS]
    plain = pairwise_products(leading, steps.ones, steps.actions, steps.now, steps.after)

    def errors(design: Array) -> Array:
        seen = design[~held_out]
        weights = regress(seen.T @ seen, seen.T @ rewards[~held_out])
        guesses = np.clip(design[held_out] @ weights, rewards.min(), rewards.max())
        return np.asarray((rewards[held_out] - guesses) ** 2)

    held_out = steps.split.held_out
    gains = errors(plain) - errors(np.hstack([plain, *added]))
    is_real = steps.split[held_out].interval(gains)[0] > 0
    return stages if is_real and gains.mean() > POLISH * rewards.var() else ()


def _fit(train: Sequence[Rollout], objective: Objective, seed: int) -> tuple[Stage, ...]:
    rows = np.concatenate([rollout.observations for rollout in train])
    expansion = RadialBasis(min(_CENTRES, len(rows) // 20), smoothness=2.0, seed=seed % 2**32)
    (bumps,) = expansion.fit(rows, _CENTRES)
    assert isinstance(bumps, RadialBumps)
    moments = moments_of(mapped(train, bumps), 1, use_actions=objective.use_actions)
    # The bumps' faintest combinations belong to places seen once, and would be fitted to them.
    main = np.linalg.eigh(moments.covariance)[1][:, len(bumps.centres) // 2 :]
    _, best = replace(objective, order=1, horizon=0).solve(moments.project(main))
    matrix = block_diag(np.eye(rows.shape[1]), main @ best.matrix[:, :_ADDED])
    mean = np.concatenate([np.zeros(rows.shape[1]), moments.mean])
    return BesideBumps(bumps.centres, bumps.radius), Linear(mean, matrix)
