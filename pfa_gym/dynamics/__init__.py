"""The one model of how features move. It filters them, predicts them, and serves planners."""

from pfa_gym.dynamics.dynamics import Dynamics
from pfa_gym.dynamics.fitting import fit_dynamics
from pfa_gym.dynamics.forecast import Forecast
from pfa_gym.dynamics.history import History, held_out_errors, ridge
from pfa_gym.dynamics.runner import runner_for
from pfa_gym.dynamics.running import run_episodes

__all__ = [
    "Dynamics",
    "Forecast",
    "History",
    "fit_dynamics",
    "held_out_errors",
    "ridge",
    "run_episodes",
    "runner_for",
]
