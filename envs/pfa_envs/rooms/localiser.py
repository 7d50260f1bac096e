"""Finding where a reading was taken, so that a reward can be computed from readings alone."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pfa_envs.rooms.sensors import PositionSensor, Sensor


class Localiser:
    """Matches readings against a survey of the whole floor, one ideal reading for each tile."""

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor
        self._tiles = sensor.plan.tiles
        survey = np.array([sensor.signature(sensor.ideal(tile)) for tile in self._tiles])
        self._centre = survey.mean(axis=0)
        survey -= self._centre
        self._survey = np.ascontiguousarray(survey.T, dtype=np.float32)
        self._bias = ((survey**2).sum(axis=1) / 2).astype(np.float32)

    def locate(self, readings: ArrayLike) -> NDArray[Any]:
        """Return x + iy for one reading, or for each of a batch."""
        signatures = self._sensor.signature(np.asarray(readings, dtype=np.float64))
        if isinstance(self._sensor, PositionSensor):
            return np.asarray(signatures[..., 0] + 1j * signatures[..., 1])
        # One product for each reading, so that rounding is the same alone and in a batch.
        rows = (signatures - self._centre).astype(np.float32)[..., None, :]
        match = (rows @ self._survey)[..., 0, :] - self._bias
        places: NDArray[Any] = self._tiles[match.argmax(axis=-1)]
        return places
