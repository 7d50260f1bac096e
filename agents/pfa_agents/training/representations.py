"""What an agent can be given to observe, and the exploration and fit behind each choice."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import gymnasium as gym

from pfa_agents.training import baselines
from pfa_agents.training.tasks import Task, as_json
from pfa_gym import Episodes, FeatureModel, explore
from pfa_gym.analysis.objective import Method
from pfa_gym.data.storage import digest
from pfa_gym.wrappers.construction import planned_steps

if TYPE_CHECKING:
    from pfa_agents.training.experiments import Experiment, Run

REPRESENTATIONS = {
    "state": "True state",
    "raw": "Raw",
    "cnn": "CNN",
    "frame-stack": "Last 4 observations",
    "differences": "Plain differences",
    "random-projection": "Random projection",
    "pca": "PCA",
    "pca-stack": "PCA, last 4",
    "sklearn-sfa": "sklearn-sfa",
    "sfa-no-relevance": "SFA, no relevance",
    "sfa": "SFA",
    "pfa-no-relevance": "PFA, no relevance",
    "pfa-no-actions": "PFA, no actions",
    "pfa-no-predictions": "PFA, no predictions",
    "pfa-no-filter": "PFA, no filter",
    "pfa": "PFA",
    "sfa-learn": "SFA, refitted",
    "pfa-learn": "PFA, refitted",
}
"""Each representation's name, and its label in tables and plots."""

REFITTED: dict[str, Method] = {"sfa-learn": "sfa", "pfa-learn": "pfa"}
"""Those that start on the raw input, and are fitted on the agent's own steps by `learn`."""

_WRAPPERS = {
    "state": baselines.true_state,
    "raw": baselines.floats,
    "cnn": baselines.channels_first,
    **dict.fromkeys(REFITTED, baselines.shaped_floats),
    "frame-stack": baselines.frame_stack,
    "differences": baselines.differences,
}
_PROJECTIONS = {
    "random-projection": baselines.random_projection,
    "pca": baselines.pca,
    "pca-stack": baselines.pca,
    "sklearn-sfa": baselines.sklearn_sfa,
}
MODELS: dict[str, dict[str, Any]] = {
    "sfa-no-relevance": {"method": "sfa", "relevance": False},
    "sfa": {"method": "sfa"},
    "pfa-no-relevance": {"method": "pfa", "relevance": False},
    "pfa-no-actions": {"method": "pfa", "use_actions": False},
    "pfa-no-predictions": {"method": "pfa", "predictions": ()},
    "pfa-no-filter": {"method": "pfa", "filter": False},
    "pfa": {"method": "pfa"},
}
FITTED = (*_PROJECTIONS, *MODELS)
"""The representations that depend on a fit. Projections take their width from PFA's."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A representation, ready for use: a wrapper for each env, and perhaps a model to follow."""

    wrap: Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]] = lambda env: env
    feature_model: FeatureModel | None = None
    n_features: int | None = None
    exploration_steps: int = 0
    fingerprint: str = ""


class FitCache:
    """The latest exploration and the fits on it, which the runs of one seed share."""

    def __init__(self) -> None:
        self._explored: dict[tuple[Task, int, int], Episodes] = {}
        self._models: dict[str, FeatureModel] = {}

    def fit(self, run: "Run", method: str, progress: bool) -> tuple[Episodes, FeatureModel]:
        """Return the run's exploration, and the fit that `method` names in `MODELS`."""
        with closing(run.task.make()) as env:
            steps = exploration_steps(env, run.experiment)
            if (key := (run.task, steps, run.seed)) not in self._explored:
                self._explored, self._models = {}, {}
                self._explored[key] = explore(env, steps, seed=run.seed, progress=progress)
        keywords = {**run.experiment.fit_kwargs, **MODELS[method], "seed": run.seed}
        if (settings := as_json(keywords)) not in self._models:
            self._models[settings] = FeatureModel.fit(self._explored[key], **keywords)
        return self._explored[key], self._models[settings]


def prepare(run: "Run", progress: bool = False, cache: FitCache | None = None) -> Inputs:
    """Explore and fit as far as the run's representation needs."""
    name = run.representation
    if name in _WRAPPERS:
        return Inputs(_WRAPPERS[name])
    episodes, model = (cache or FitCache()).fit(run, name if name in MODELS else "pfa", progress)
    if name in MODELS:
        return Inputs(
            feature_model=model,
            n_features=model.n_features,
            exploration_steps=episodes.n_steps,
            fingerprint=model.fingerprint,
        )
    sensed = model.layout.sensed
    series = [model.layout.sense(rows) for rows in episodes.observations]
    projection = _PROJECTIONS[name](series, min(model.n_features, len(sensed)), run.seed)

    def wrap(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        env = baselines.projected(env, projection, sensed)
        return baselines.frame_stack(env) if name == "pca-stack" else env

    return Inputs(
        wrap,
        n_features=projection.matrix.shape[1],
        exploration_steps=0 if name == "random-projection" else episodes.n_steps,
        fingerprint=digest(projection.matrix),
    )


def exploration_steps(env: gym.Env[Any, Any], experiment: "Experiment") -> int:
    """Return how many steps a wrapper would explore, having checked that they can be fitted."""
    keywords: Any = {"exploration_steps": experiment.exploration_steps, **experiment.fit_kwargs}
    return planned_steps(env, "pfa", keywords)
