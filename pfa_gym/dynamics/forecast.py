"""The predictions that an agent sees, as one affine map of recent features and actions."""

from dataclasses import dataclass

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.stages import Clip


@dataclass(frozen=True, eq=False)
class Forecast:
    """Standardised predicted changes of the features, one block for each number of steps ahead.

    Attributes
    ----------
    weights : ndarray of shape (depth, n_features + n_actions, n_outputs)
        Entry j reads the features j steps ago and the action that led to them.
    offset : ndarray of shape (n_outputs,)
    resting_action : ndarray of shape (n_actions,)
        The mean exploration action. It is assumed for the future, and before an episode's start.
    limit : float
        Outputs are clipped to ± this.
    """

    weights: Array
    offset: Array
    resting_action: Array
    limit: float

    @property
    def depth(self) -> int:
        """The number of steps of history read, the current one included."""
        return len(self.weights)

    def __call__(self, history: Array) -> Array:
        """Map history of shape (N, depth, n_features + n_actions), newest first, to outputs."""
        depth, width, n_outputs = self.weights.shape
        flat = history.reshape(len(history), depth * width)
        return Clip(self.limit)(flat @ self.weights.reshape(depth * width, n_outputs) + self.offset)
