"""From N envs' flat observations to their features, by one product where the stages allow."""

from math import inf

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Linear, apply_stages
from pfa_gym.data.spaces import AnyArray
from pfa_gym.dynamics.runner import within
from pfa_gym.model.feature_model import FeatureModel

_MANY_VALUES, _MOST_CANCELLED = 20_000, 30
"""Larger batches of narrow values go in single precision, unless their means swamp the features."""


class Projection:
    """Runs a model's stages. It skips a glitch guard and a limit while no value reaches them.

    Attributes
    ----------
    rows : ndarray of shape (n_envs, width)
        Where to write the flat observations.
    """

    def __init__(self, model: FeatureModel, n_envs: int) -> None:
        self._stages, self._sense = model.stages, model.layout.sense
        self.rows: AnyArray = np.zeros((n_envs, model.layout.flatten.width))
        self._matrix: AnyArray | None = None

        sensed = model.layout.sensed
        bounds: tuple[Array | float, Array | float] | None = -np.inf, np.inf
        match model.stages:
            case (Linear() as linear, last):
                pass
            case (guard, Linear() as linear, last):
                bounds = guard.idle_within()
            case _:
                return
        if not (bounds and (idle := last.idle_within())):
            return
        self._limit = float(min(-np.max(idle[0]), np.min(idle[1])))
        low, high = (np.broadcast_to(bound, len(sensed)) for bound in bounds)
        guarded = np.isfinite(low) | np.isfinite(high)
        self._guarded, self._low, self._high = sensed[guarded], low[guarded], high[guarded]
        self._matrix = np.zeros((model.n_features, self.rows.shape[1]))
        self._matrix[:, sensed] = linear.matrix.T
        self._offset = np.tile(-(linear.mean @ linear.matrix)[:, None], n_envs)
        self._single: AnyArray | None = None
        if (
            self.rows.size >= _MANY_VALUES
            and np.can_cast(model.layout.flatten.dtype, np.float32)
            and np.linalg.norm(linear.mean[:, None] * linear.matrix, axis=0).max() < _MOST_CANCELLED
        ):
            self.rows, self._matrix = self.rows.astype(np.float32), self._matrix.astype(np.float32)
            self._single = np.zeros(self._offset.shape, np.float32)
        self._columns = self.rows.T

    def write(self, features: Array) -> bool:
        """Write the features of `rows`, one column for each env. Return whether all is finite."""
        moderate = np.vdot(self.rows, self.rows) < inf
        if (
            moderate
            and self._matrix is not None
            and not (len(self._guarded) and self._guard_acts())
        ):
            product = features if self._single is None else self._single
            np.add(self._matrix.dot(self._columns, product), self._offset, features)
            if within(features, self._limit):
                return True
            features[...] = self._stages[-1](features.T).T
        elif moderate or np.isfinite(self.rows).all():
            features[...] = apply_stages(self._stages, self._sense(self.rows).astype(float)).T
        else:
            return False
        return bool(np.isfinite(features).all())

    def _guard_acts(self) -> bool:
        values = self.rows.take(self._guarded, 1)
        return bool(np.count_nonzero(values < self._low) or np.count_nonzero(values > self._high))
