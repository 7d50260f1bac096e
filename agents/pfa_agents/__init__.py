"""Training agents on predictable features, and comparing representations.

Names load on first use, so importing this package loads neither torch nor matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pfa_agents.extras import require

if TYPE_CHECKING:
    from pfa_agents.comparison.curves import plot_curves as plot_curves
    from pfa_agents.comparison.engine import compare as compare
    from pfa_agents.comparison.report import Report as Report
    from pfa_agents.comparison.tables import table as table
    from pfa_agents.comparison.tables import write_csv as write_csv
    from pfa_agents.control.goal_navigator import GoalNavigator as GoalNavigator
    from pfa_agents.control.model_controller import ModelController as ModelController
    from pfa_agents.inspection.overview import Inspection as Inspection
    from pfa_agents.inspection.page import write_page as write_page
    from pfa_agents.inspection.plots import plot_directions as plot_directions
    from pfa_agents.inspection.plots import plot_horizon as plot_horizon
    from pfa_agents.inspection.plots import plot_inputs as plot_inputs
    from pfa_agents.inspection.plots import plot_predictions as plot_predictions
    from pfa_agents.training.evaluation import evaluate as evaluate
    from pfa_agents.training.experiments import Experiment as Experiment
    from pfa_agents.training.parallel_exploration import explore_in_parallel as explore_in_parallel
    from pfa_agents.training.representations import REPRESENTATIONS as REPRESENTATIONS
    from pfa_agents.training.runs import train as train
    from pfa_agents.training.tasks import MIXED as MIXED
    from pfa_agents.training.tasks import Task as Task

_MODULES = {
    "MIXED": "training.tasks",
    "REPRESENTATIONS": "training.representations",
    "Experiment": "training.experiments",
    "GoalNavigator": "control.goal_navigator",
    "Inspection": "inspection.overview",
    "ModelController": "control.model_controller",
    "Report": "comparison.report",
    "Task": "training.tasks",
    "compare": "comparison.engine",
    "evaluate": "training.evaluation",
    "explore_in_parallel": "training.parallel_exploration",
    "plot_curves": "comparison.curves",
    "plot_directions": "inspection.plots",
    "plot_horizon": "inspection.plots",
    "plot_inputs": "inspection.plots",
    "plot_predictions": "inspection.plots",
    "table": "comparison.tables",
    "train": "training.runs",
    "write_csv": "comparison.tables",
    "write_page": "inspection.page",
}
_NEED_AGENTS_EXTRA = ("evaluate", "train")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in _NEED_AGENTS_EXTRA:
        require("stable_baselines3", f"{__name__}.{name}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULES)
