"""From a sensor reading to place cells, and from those to coordinates that respect walls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pfa_gym import Episodes, FeatureModel, FitSettings
from pfa_gym.analysis import RadialBasis
from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.moments.lagged import LaggedMoments
from pfa_gym.analysis.objective import Method, Objective
from pfa_gym.analysis.stages import Linear, Stage, apply_in_chunks

_WIDEST_SENSOR, _NARROWED = 128, 64
_RAMPS = 8
_STEPS_PER_RAMP = 20
_N_DESCRIPTORS = 40
_SHARPNESS = 0.35
"""A cell's radius, in gaps between centres. Wider cells would join places that look alike."""
_N_COORDINATES = 60
_EMPHASIS = 0.75
"""Between commute distance (0.5), which has dips, and biharmonic distance (1), which blurs."""
_LEAST_ERROR = 1e-6


@dataclass(frozen=True, eq=False)
class Ramps(Stage):
    """Each column's progress, from 0 to 1, through each of its consecutive ranges.

    Sums of ramps are piecewise linear functions of each channel, which can tell a beam that passes
    a doorway from one that merely ends at a far wall.
    """

    kind = "ramps"
    starts: Array
    widths: Array

    @classmethod
    def over(cls, rows: Array, count: int) -> Self:
        """Cut each column's range halfway between equal lengths and equal shares of the rows."""
        shares = np.linspace(0, 1, count + 1)
        quantiles = np.quantile(rows, shares, axis=0)
        knots = (quantiles + np.linspace(quantiles[0], quantiles[-1], count + 1)) / 2
        widths = np.diff(knots, axis=0)
        return cls(knots[:-1], np.where(widths > 0, widths, 1))

    def __call__(self, rows: Array) -> Array:
        ramps = (rows[:, None] - self.starts) / self.widths
        return np.asarray(np.clip(ramps, 0, 1, out=ramps).reshape(len(rows), self.starts.size))


def narrowing(method: Method) -> FitSettings:
    """Return the settings of the fit that narrows a wide sensor."""
    return FitSettings(
        method,
        predictions=(),
        filter=False,
        order=1,
        expansion=None,
        relevance=False,
        basis="white",
    )


def fit_descriptors(readings: Episodes, method: Method, seed: int) -> tuple[Stage, ...]:
    """Return the stages from a reading to a few features in which near places lie close."""
    stages: tuple[Stage, ...] = ()
    series = readings.observations
    if series[0].shape[1] > _WIDEST_SENSOR:
        model = FeatureModel.fit(readings, seed=seed, **vars(narrowing(method)))
        leading = np.eye(model.n_features)[:, :_NARROWED]
        stages = (*model.stages, Linear(np.zeros(len(leading)), leading))
    series = [apply_in_chunks(stages, rows.astype(float)) for rows in series]
    rows = np.concatenate(series)
    count = min(max(len(rows) // (_STEPS_PER_RAMP * rows.shape[1]), 1), _RAMPS)
    ramps = Ramps.over(rows, count)
    return *stages, ramps, _best_features(series, ramps, method, _N_DESCRIPTORS, 0.5)


def fit_places(
    descriptors: Sequence[Array], method: Method, n_places: int, seed: int
) -> tuple[Stage, Linear]:
    """Return the map from descriptors to place cells, and that from the cells to coordinates.

    A slow feature of the cells cannot jump across a wall, since no step ever did. The slower it
    is, the larger the region that it spans, and the more weight it gets.
    """
    (cells,) = RadialBasis(n_places, _SHARPNESS, seed).fit(np.concatenate(descriptors), n_places)
    return cells, _best_features(descriptors, cells, method, _N_COORDINATES, _EMPHASIS)


def _best_features(
    series: Sequence[Array],
    expansion: Stage,
    method: Method,
    most: int,
    emphasis: float,
) -> Linear:
    """Return the map to an expansion's best features, each divided by a power of its error.

    PFA goes without actions here. Given them, it would favour plain x and y, which ignore walls.
    """
    moments = LaggedMoments.of(series, depth=1, through=expansion)
    errors, features = Objective(method, order=1, use_actions=False).solve(moments)
    weights = np.maximum(errors[:most], _LEAST_ERROR) ** -emphasis
    return features.first(most).then(np.diag(weights))
