"""Notice when wrappers that look interchangeable hold different fits.

An agent's space guards it wherever spaces are compared. ``EvalCallback``, ``evaluate_policy`` and
``predict`` compare none, so an evaluation env with a fit of its own is caught when it is built.
"""

import gc
import warnings
from typing import Any
from weakref import WeakKeyDictionary

from pfa_gym.model.feature_model import FeatureModel

REMEDY = "Fit once, and give that model to every wrapper as feature_model=."


class FeatureMismatchWarning(UserWarning):
    """An agent may meet features other than those that it is trained on."""


_open: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()
"""The wrappers that are neither closed nor dropped, and whether each fitted its own model."""


def note_opened(wrapper: Any, fitted_here: bool) -> None:
    """Warn if another open wrapper holds another fit for the same purpose."""
    model = wrapper.feature_model
    if _rival(model, fitted_here):
        gc.collect()  # A dropped wrapper may linger in a reference cycle.
    if rival := _rival(model, fitted_here):
        warnings.warn(
            f"Two open wrappers on the same kind of env hold different features (models "
            f"{rival.fingerprint} and {model.fingerprint}), because their envs, seeds or numbers "
            f"of sub-envs differ. One agent cannot be trained or evaluated on both. {REMEDY}",
            FeatureMismatchWarning,
            stacklevel=3,
        )
    _open[wrapper] = fitted_here


def note_closed(wrapper: Any) -> None:
    """Forget a wrapper."""
    _open.pop(wrapper, None)


def _rival(model: FeatureModel, fitted_here: bool) -> FeatureModel | None:
    alike = {
        wrapper.feature_model: fitted_here or fitted
        for wrapper, fitted in _open.items()
        if _purpose(wrapper.feature_model) == _purpose(model)
    }
    if any(other.fingerprint == model.fingerprint for other in alike):
        return None  # Any rival of this model has been reported already.
    return next((other for other, by_accident in alike.items() if by_accident), None)


def _purpose(model: FeatureModel) -> tuple[Any, ...]:
    return model.env_name, repr(model.settings), list(model.layout.passed), model.observation_space
