"""What models from before the state-space model hold in its place. Nothing fits one any more."""

from dataclasses import dataclass

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Clip


@dataclass(frozen=True, eq=False)
class Forecast:
    """Predictions as one affine map of recent features and actions. It runs as `Dynamics` does.

    Attributes
    ----------
    weights : ndarray of shape (depth, n_features + n_actions, n_predictions)
        Entry j reads the features j steps ago and the action that led to them.
    offset : ndarray of shape (n_predictions,)
    resting_action : ndarray of shape (n_actions,)
        Assumed before an episode's start, where the features are its first.
    limit : float
        Predictions are clipped to ± this.
    """

    weights: Array
    offset: Array
    resting_action: Array
    limit: float

    @property
    def n_predictions(self) -> int:
        """The number of outputs after the features."""
        return len(self.offset)

    @property
    def memory_size(self) -> int:
        """The width of what `step` remembers: 1 once begun, and the window, newest first."""
        return 1 + int(self.weights.shape[0] * self.weights.shape[1])

    @property
    def uses_actions(self) -> bool:
        """Whether the outputs depend on actions."""
        return bool(self.weights[:, self.weights.shape[1] - len(self.resting_action) :].any())

    def shapes(self, n_features: int, n_actions: int) -> dict[str, tuple[int, ...]]:
        """Return the shape that each array must have."""
        return {
            "weights": (max(len(self.weights), 1), n_features + n_actions, self.n_predictions),
            "offset": (self.n_predictions,),
            "resting_action": (n_actions,),
        }

    def step(self, memory: Array, actions: Array, readings: Array) -> tuple[Array, Array]:
        """Return the outputs and the new memory. A row of zeros in ``memory`` begins an episode."""
        begun = memory[:, :1]
        newest = np.hstack([readings, np.where(begun, actions, self.resting_action)])
        moved_on = np.hstack([newest, memory[:, 1 : -newest.shape[1]]])
        window = np.where(begun, moved_on, np.tile(newest, len(self.weights)))
        weights = self.weights.reshape(window.shape[1], self.n_predictions)
        predictions = Clip(self.limit)(window @ weights + self.offset)
        return np.hstack([readings, predictions]), np.hstack([np.ones_like(begun), window])
