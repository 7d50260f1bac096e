"""Notice when wrappers that look interchangeable hold different fits."""

import gc
import multiprocessing
import os
import warnings
from dataclasses import astuple, dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium.spaces import unflatten

from pfa_gym.episodes import Episodes
from pfa_gym.exploration.traces import borrowed
from pfa_gym.model import FeatureModel, digest
from pfa_gym.space_records import to_record
from pfa_gym.spaces import Flattener

REMEDY = "Fit once, and give that model to every wrapper as feature_model=."
_REPLAYED_STEPS = 10


class FeatureMismatchWarning(UserWarning):
    """An agent may meet features other than those that it is trained on."""


@dataclass(frozen=True)
class Claim:
    """That a wrapper in some process emits a model's features.

    Unpickling one files it. That is how a sub-env, whose first reset info holds its claim, is
    compared with its siblings in the parent process: vector envs offer no other way.
    """

    purpose: str
    """Identifies the env, its space and the settings."""
    fingerprint: str
    fitted_here: bool
    pid: int

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, astuple(self)


_local: WeakKeyDictionary[object, Claim] = WeakKeyDictionary()
_remote: set[Claim] = set()


def file_claim(wrapper: object, model: FeatureModel, fitted_here: bool) -> Claim:
    """Note a wrapper's model until it is closed or dropped, and warn if it has a rival."""
    purpose = digest([model.env_name, to_record(model.observation_space), model.settings])
    claim = Claim(
        purpose + digest(model.layout.passed), model.fingerprint, fitted_here, os.getpid()
    )
    _warn_of_rival(claim)
    _local[wrapper] = claim
    return claim


def withdraw_claim(wrapper: object) -> None:
    """Forget a closed wrapper."""
    _local.pop(wrapper, None)


def _arrive(*values: Any) -> Claim:
    claim = Claim(*values)
    if claim not in _remote and claim.pid in _children():
        _remote.add(claim)
        _warn_of_rival(claim)
    return claim


def _children() -> set[int | None]:
    return {child.pid for child in multiprocessing.active_children()}


def _rival(claim: Claim) -> Claim | None:
    children = _children()
    _remote.difference_update([other for other in _remote if other.pid not in children])
    # A forked worker inherits its parent's claims, and leaves those to the parent.
    for other in [*(each for each in _local.values() if each.pid == os.getpid()), *_remote]:
        alike = other.purpose == claim.purpose and (other.fitted_here or claim.fitted_here)
        if alike and other.fingerprint != claim.fingerprint:
            return other
    return None


def _warn_of_rival(claim: Claim) -> None:
    if _rival(claim):
        gc.collect()  # A dropped wrapper may linger in a reference cycle.
    if rival := _rival(claim):
        warnings.warn(
            f"Two open wrappers on the same kind of env hold different features (models "
            f"{rival.fingerprint} and {claim.fingerprint}), because their envs, seeds or numbers "
            f"of sub-envs differ. One agent cannot be trained or evaluated on both. {REMEDY}",
            FeatureMismatchWarning,
            stacklevel=4,
        )


def repeats(env: Any, episodes: Episodes, seed: int) -> bool:
    """Return whether a single env, seeded and driven as it was, begins as it did."""
    flatten = Flattener(episodes.observation_space, "observation")
    recorded = episodes.observations[0][: _REPLAYED_STEPS + 1]
    with borrowed(env) as driver:
        seen = [flatten(driver.reset(seed)[0])]
        for row in episodes.actions[0][: len(recorded) - 1]:
            action = unflatten(episodes.action_space, row)
            seen.append(flatten(driver.step([action])[0].observation))
    return np.array_equal(np.concatenate(seen), recorded)
