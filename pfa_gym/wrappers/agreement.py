"""Notice when wrappers that look interchangeable hold different fits."""

import gc
import multiprocessing
import os
import warnings
from dataclasses import astuple, dataclass
from typing import Any
from weakref import WeakKeyDictionary

from pfa_gym.data.space_records import to_record
from pfa_gym.data.storage import digest
from pfa_gym.model.feature_model import FeatureModel

REMEDY = "Fit once, and give that model to every wrapper as feature_model=."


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
        _warn_of_rival(claim)
        _remote.add(claim)
    return claim


def _children() -> set[int | None]:
    return {child.pid for child in multiprocessing.active_children()}


def _rival(claim: Claim) -> Claim | None:
    children = _children()
    _remote.difference_update([other for other in _remote if other.pid not in children])
    # A forked worker inherits its parent's claims, and leaves those to the parent.
    others = [*(each for each in _local.values() if each.pid == os.getpid()), *_remote]
    alike = [other for other in others if other.purpose == claim.purpose]
    if any(other.fingerprint == claim.fingerprint for other in alike):
        return None  # Any rival of this model has been reported already.
    return next((other for other in alike if other.fitted_here or claim.fitted_here), None)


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
