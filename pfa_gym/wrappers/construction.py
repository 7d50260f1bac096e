"""What every wrapper's constructor does: check the stack, then load a model or fit one."""

import os
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from pfa_gym.analysis.objective import Method
from pfa_gym.analysis.parameters import DEFAULT_SEED, require_known, seed_from, whole_number
from pfa_gym.data.episodes import Episodes
from pfa_gym.data.layout import Layout
from pfa_gym.data.stacks import Kind, is_a, kind_of, layers, name_of, spaces_of
from pfa_gym.data.storage import FilePath
from pfa_gym.exploration import ExplorationPolicy, explore
from pfa_gym.exploration.policies import DEFAULT_POLICY
from pfa_gym.exploration.rescue import rescuing
from pfa_gym.model.feature_model import FeatureModel, plain
from pfa_gym.model.planning import check_fit_size, default_steps, images_in
from pfa_gym.model.settings import FitSettings
from pfa_gym.wrappers.agreement import REMEDY, FeatureMismatchWarning
from pfa_gym.wrappers.keywords import WrapperKeywords

ModelSource = FeatureModel | FilePath | None
Collector = Callable[[int, ExplorationPolicy, int], Episodes]

_CLASSES: dict[Kind, tuple[str, str]] = {
    "Env": ("a single gymnasium.Env", "pfa_gym.{}ObservationWrapper"),
    "VectorEnv": ("a Gymnasium VectorEnv", "pfa_gym.wrappers.vector.{}ObservationWrapper"),
    "VecEnv": ("a Stable-Baselines3 VecEnv", "pfa_gym.wrappers.sb3.Vec{}"),
}
_BELONG_OUTSIDE = {
    "VecNormalize": "its statistics drift, and replay buffers would hold its raw input",
    "DictInfoToList": "it hides the final observations",
}
_FIT_KEYWORDS = [field.name for field in fields(FitSettings) if field.name != "method"]
_LEAST_STEPS_PER_ENV = 50
_REPEATED_STEPS = 20


class Obtained(NamedTuple):
    """A wrapper's model, what it explored, and whether the same arguments would give it again."""

    model: FeatureModel
    episodes: Episodes | None
    repeatable: bool


def obtain_model(
    env: Any, kind: Kind, method: Method, source: ModelSource, keywords: WrapperKeywords
) -> Obtained:
    """Check a wrapper's arguments, and load its model or fit one."""
    require_known(keywords, list(WrapperKeywords.__annotations__))
    _check_stack(env, kind, method)
    if source is None:
        return explore_and_fit(env, method, keywords)
    if not isinstance(source, FeatureModel | str | os.PathLike):
        raise TypeError(f"feature_model must be a FeatureModel or a path, not {source!r}.")
    model = source if isinstance(source, FeatureModel) else FeatureModel.load(source)
    if model.method != method:
        right = _CLASSES[kind][1].format(model.method.upper())
        raise ValueError(f"This feature model was fitted by {model.method.upper()}. Use {right}.")
    model.check_spaces(*spaces_of(env))
    _check_unused(model, keywords)
    ids = [name for name in (model.env_name, name_of(env)) if re.search(r"-v\d+$", name or "")]
    if len(set(ids)) == 2:
        message = f"This feature model was fitted on {ids[0]}, and is now used on {ids[1]}."
        warnings.warn(message, FeatureMismatchWarning, stacklevel=3)
    return Obtained(model, None, repeatable=True)


def _check_stack(env: Any, kind: Kind, method: Method) -> None:
    if (actual := kind_of(env)) != kind:
        raise TypeError(
            f"This wrapper is for {_CLASSES[kind][0]}, and {type(env).__name__} is "
            f"{_CLASSES[actual][0]}. Use {_CLASSES[actual][1].format(method.upper())}(env)."
        )
    wrapper = _CLASSES[kind][1].format(method.upper()).rpartition(".")[2]
    for name, reason in _BELONG_OUTSIDE.items():
        if any(is_a(layer, name) for layer in layers(env)):
            raise ValueError(
                f"{name} must be outside {wrapper}, since {reason}. Build {name}({wrapper}(env))."
            )
    if any(is_a(each, "NormalizeObservation") and each.update_running_mean for each in layers(env)):
        warnings.warn(
            "NormalizeObservation keeps changing its statistics, so features fitted on its output "
            f"go stale. Build NormalizeObservation({wrapper}(env)); the fit needs no scaling.",
            FeatureMismatchWarning,
            stacklevel=4,
        )


def _check_unused(model: FeatureModel, keywords: WrapperKeywords) -> None:
    """Refuse a keyword that contradicts a given model, and point out one that has no effect."""
    fitting = fit_keywords(keywords)
    others: dict[str, Any] = {
        name: value for name, value in keywords.items() if name not in fitting
    }
    asked = plain(FitSettings(**fitting))
    held = {name: [model.settings.get(name, False)] for name in fitting}
    held.get("n_features", []).append(model.n_features)
    if "passthrough" in others:
        given = model.observation_space, others.pop("passthrough"), model.layout.flatten.names
        passed = [Layout(*given, pass_mask=each).passed.tolist() for each in (False, True)]
        held["passthrough"] = [model.layout.passed.tolist()]
        asked["passthrough"] = passed[passed[1] in held["passthrough"]]
    if (names := others.pop("channel_names", None)) is not None:
        asked["channel_names"], held["channel_names"] = list(names), [model.channel_names]
    for name, values in held.items():
        if asked[name] not in values:
            raise ValueError(
                f"{name}={asked[name]!r} contradicts feature_model, which was fitted with "
                f"{name}={values[0]!r} and never changes. Leave out one of the two."
            )
    if unused := [name for name in others if name != "progress"]:
        message = f"With feature_model= nothing is explored, so {', '.join(unused)} has no effect."
        warnings.warn(message, stacklevel=4)


def planned_steps(env: Any, method: Method, keywords: WrapperKeywords) -> int:
    """Return how many steps a wrapper explores, or raise if its fit cannot succeed."""
    settings = FitSettings(method, **fit_keywords(keywords))
    passed, names = keywords.get("passthrough"), keywords.get("channel_names")
    layout = Layout(spaces_of(env)[0], passed, names, pass_mask=True)
    if (steps := keywords.get("exploration_steps", "auto")) == "auto":
        steps = max(default_steps(layout), _LEAST_STEPS_PER_ENV * getattr(env, "num_envs", 1))
    steps = whole_number('exploration_steps, unless it is "auto",', steps, least=1)
    check_fit_size(layout, steps, settings)
    linear = settings.expansion in (None, "auto") and not images_in(layout)
    if linear and settings.n_features != "auto" and settings.n_features > len(layout.sensed):
        raise ValueError(
            f"n_features={settings.n_features} is more than the {len(layout.sensed):,} channels "
            'that the fit reads. Lower it, name an expansion, or use n_features="auto".'
        )
    return steps


def explore_and_fit(
    env: Any, method: Method, keywords: WrapperKeywords, collect: Collector | None = None
) -> Obtained:
    """Do what a wrapper does without a model. ``collect(steps, policy, seed)`` may explore."""
    steps = planned_steps(env, method, keywords)
    policy = keywords.get("exploration_policy", DEFAULT_POLICY)
    seed = seed_from(given_seed := keywords.get("seed", DEFAULT_SEED))
    if collect:
        episodes = collect(steps, policy, seed)
    else:
        seconds, progress = keywords.get("exploration_seconds"), keywords.get("progress", True)
        episodes = explore(env, steps, policy, seed, seconds=seconds, progress=progress)
    with rescuing(lambda: episodes):
        passed, names = keywords.get("passthrough"), keywords.get("channel_names")
        fitting = fit_keywords(keywords)
        model = FeatureModel.fit(
            episodes, method, passthrough=passed, channel_names=names, seed=seed, **fitting
        )
        if episodes.n_steps < steps:
            cause = f"The time limit ended exploration after {episodes.n_steps:,} steps"
        elif not collect and kind_of(env) == "Env" and not _repeats(env, policy, seed, episodes):
            cause = "The env or the exploration policy ignores its seed: it does not repeat itself"
        else:
            return Obtained(model, episodes, repeatable=given_seed is not None)
        message = f"{cause}, so another wrapper built like this one gets other features. {REMEDY}"
        warnings.warn(message, FeatureMismatchWarning, stacklevel=4)
    return Obtained(model, episodes, repeatable=False)


def fit_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the keywords that `FitSettings` takes besides the method."""
    return {name: keywords[name] for name in _FIT_KEYWORDS if name in keywords}


def _repeats(env: Any, policy: Any, seed: int, episodes: Episodes) -> bool:
    """Return whether exploring a single env again begins as it did."""
    first = episodes.observations[0][: _REPEATED_STEPS + 1]
    again = explore(env, len(first) - 1, policy, seed, progress=False)
    return np.array_equal(again.observations[0], first)
