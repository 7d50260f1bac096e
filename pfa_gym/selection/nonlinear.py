"""``expansion="auto"``: add a few nonlinear features if they explain more of the reward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from pfa_gym.analysis.expansions.bases import RadialBumps
from pfa_gym.analysis.expansions.families import RadialBasis
from pfa_gym.analysis.linalg import Array, Mask, regress
from pfa_gym.analysis.stages import Linear, Stage, apply_stages
from pfa_gym.data.rollouts import Rollout, hold_out, mapped, moments_of
from pfa_gym.data.transitions import Transitions
from pfa_gym.model.settings import FitSettings
from pfa_gym.selection.outcomes import Outcomes, bent, quadratic_model

_ADDED = 8
_MOST_INPUTS = 64
_CENTRES = 100
_POORLY = 0.3
_LEAST_GAIN = 0.05


@dataclass(frozen=True, eq=False)
class BesideBumps(RadialBumps):
    """The rows themselves, which go on beyond the explored range, followed by their bumps."""

    kind = "beside_bumps"

    def __call__(self, rows: Array) -> Array:
        return np.concatenate([rows, super().__call__(rows)], axis=1)


def added_features(
    features: Sequence[Rollout], settings: FitSettings, seed: int
) -> tuple[Stage, ...]:
    """Return stages that append nonlinear features to the linear ones, or none if there is no gain.

    They are the method's best directions among radial basis functions. A policy network finds
    squares and products quickly by itself, so they are tried only where a quadratic model
    explains the reward poorly.
    """
    train, test = hold_out(features)
    steps = Transitions.of([*train, *test])
    outcomes = Outcomes.of(replace(steps, outcomes=steps.outcomes[:, :1]))
    if steps.now.shape[1] > _MOST_INPUTS or not outcomes.frequent:
        return ()
    held_out = np.arange(len(steps)) >= sum(map(len, train))
    # A rare bonus must not drown out what the ordinary steps show.
    targets = np.clip(outcomes.values, *np.quantile(outcomes.values, [0.01, 0.99], axis=0))
    linear = np.hstack([steps.ones, steps.now, steps.after])
    if _held_out_error(targets, linear, held_out) < _POORLY:
        return ()
    plain = quadratic_model(steps, list(range(steps.now.shape[1])))
    if (error := _held_out_error(targets, plain, held_out)) < _POORLY:
        return ()

    stages = _fit(train, settings, seed)
    added = [apply_stages(stages, rows)[:, rows.shape[1] :] for rows in (steps.now, steps.after)]
    left = _held_out_error(targets, np.hstack([plain, *added]), held_out)
    return stages if error - left > _LEAST_GAIN else ()


def _fit(train: Sequence[Rollout], settings: FitSettings, seed: int) -> tuple[Stage, ...]:
    rows = np.concatenate([rollout.observations for rollout in train])
    expansion = RadialBasis(min(_CENTRES, len(rows) // 20), smoothness=2.0, seed=seed % 2**32)
    (bumps,) = expansion.fit(rows, _CENTRES)
    assert isinstance(bumps, RadialBumps)
    moments = moments_of(mapped(train, bumps), 1, use_actions=settings.use_actions)
    # The bumps' faintest combinations belong to places seen once, and would be fitted to them.
    main = np.linalg.eigh(moments.covariance)[1][:, len(bumps.centres) // 2 :]
    _, best = replace(settings, order=1, horizon=0).objective.solve(moments.project(main))
    matrix = block_diag(np.eye(rows.shape[1]), main @ best.matrix[:, :_ADDED])
    mean = np.concatenate([np.zeros(rows.shape[1]), moments.mean])
    return BesideBumps(bumps.centres, bumps.radius), Linear(mean, matrix)


def _held_out_error(targets: Array, design: Array, held_out: Mask) -> float:
    """Return the share of the targets' variance that a fit on the other rows misses, up to 1."""

    def fitted(columns: Array) -> Array:
        known = columns[~held_out]
        weights = regress(known.T @ known, known.T @ targets[~held_out])
        return np.clip(columns @ weights, targets.min(axis=0), targets.max(axis=0))

    error = np.mean((targets - fitted(bent(fitted(design))))[held_out] ** 2)
    return min(float(error / max(targets[held_out].var(), 1e-12)), 1.0)
