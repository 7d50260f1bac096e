"""What an agent can be given to observe, and the exploration and fit behind each choice."""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal

import gymnasium as gym

from pfa_agents.training import baselines
from pfa_agents.training.tasks import Task, as_json, flattened
from pfa_gym import Episodes, FeatureModel, FitSettings, explore
from pfa_gym.data.layout import Layout
from pfa_gym.data.storage import digest
from pfa_gym.model.planning import check_fit_size, default_steps

if TYPE_CHECKING:
    from pfa_agents.training.experiments import Run

REPRESENTATIONS = {
    "state": "True state",
    "raw": "Raw",
    "frame-stack": "Last 4 observations",
    "differences": "Plain differences",
    "random-projection": "Random projection",
    "pca": "PCA",
    "sklearn-sfa": "sklearn-sfa",
    "sfa-no-relevance": "SFA, no relevance",
    "sfa": "SFA",
    "pfa-no-relevance": "PFA, no relevance",
    "pfa-no-actions": "PFA, no actions",
    "pfa-no-predictions": "PFA, no predictions",
    "pfa": "PFA",
}
"""Each representation's name, and its label in tables and plots."""

_WRAPPERS = {
    "state": baselines.true_state,
    "raw": flattened,
    "frame-stack": baselines.frame_stack,
    "differences": baselines.differences,
}
_PROJECTIONS = {
    "random-projection": baselines.random_projection,
    "pca": baselines.pca,
    "sklearn-sfa": baselines.sklearn_sfa,
}
MODELS: dict[str, dict[str, Any]] = {
    "sfa-no-relevance": {"method": "sfa", "relevance": False},
    "sfa": {"method": "sfa"},
    "pfa-no-relevance": {"method": "pfa", "relevance": False},
    "pfa-no-actions": {"method": "pfa", "use_actions": False},
    "pfa-no-predictions": {"method": "pfa", "predictions": ()},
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


def prepare(run: "Run", progress: bool = False) -> Inputs:
    """Explore and fit as far as the run's representation needs.

    A process remembers its latest exploration and fits, which the runs of one seed share.
    """
    name, experiment = run.representation, run.experiment
    if name in _WRAPPERS:
        return Inputs(_WRAPPERS[name])
    steps = exploration_steps(run.task, experiment.exploration_steps, experiment.fit_kwargs)
    episodes = _explored(run.task, steps, run.seed, progress)
    keywords = {**experiment.fit_kwargs, **MODELS.get(name, MODELS["pfa"]), "seed": run.seed}
    model = _fitted(episodes, as_json(keywords))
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
    return Inputs(
        partial(baselines.projected, projection=projection, sensed=sensed),
        n_features=projection.matrix.shape[1],
        exploration_steps=0 if name == "random-projection" else episodes.n_steps,
        fingerprint=digest(projection.matrix),
    )


def exploration_steps(task: Task, given: int | Literal["auto"], fitting: Mapping[str, Any]) -> int:
    """Return how many steps a wrapper would explore, having checked that they can be fitted."""
    keywords = dict(fitting)
    layout = Layout(spaces_of(task)[0], keywords.pop("passthrough", None))
    steps = default_steps(layout) if given == "auto" else given
    check_fit_size(layout, steps, FitSettings(**keywords))
    return steps


@lru_cache
def spaces_of(task: Task) -> tuple[gym.Space[Any], gym.Space[Any]]:
    """Return a task's observation space and action space."""
    with closing(task.make()) as env:
        return env.observation_space, env.action_space


@lru_cache(maxsize=1)
def _explored(task: Task, steps: int, seed: int, progress: bool) -> Episodes:
    with closing(task.make()) as env:
        return explore(env, steps, seed=seed, progress=progress)


@lru_cache(maxsize=len(MODELS))
def _fitted(episodes: Episodes, keywords: str) -> FeatureModel:
    return FeatureModel.fit(episodes, **json.loads(keywords))
