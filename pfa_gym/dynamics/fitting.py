"""From episodes of features to their dynamics, with the choice of what an agent gets from them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout
from pfa_gym.dynamics.dynamics import Dynamics
from pfa_gym.dynamics.evidence import followed_by_rewards, memory_helps
from pfa_gym.dynamics.hidden import Hidden
from pfa_gym.dynamics.history import History
from pfa_gym.dynamics.identification import identify
from pfa_gym.dynamics.noise import Innovations, noise_share, sensor_noise
from pfa_gym.dynamics.predictions import (
    hidden_rates,
    hidden_states,
    spoilt_by_jumps,
    standardised_changes,
    with_last_changes,
)
from pfa_gym.dynamics.table import sample, tabulate, window_length
from pfa_gym.dynamics.wraps import find_jumps

NARROW = 8
"""So few features get all of their predicted changes, which cost an agent next to nothing."""


def fit_dynamics(
    rollouts: Sequence[Rollout],
    *,
    filters: bool = True,
    predictions: Sequence[int] | Literal["auto"] = "auto",
    add_rates: bool = True,
    symbolic: bool = False,
    from_frames: bool = False,
    order: int | Literal["auto"] = "auto",
    lag: int = 1,
    use_actions: bool = True,
) -> tuple[Dynamics | None, dict[str, Any]]:
    """Return the dynamics of the features, or None if they add nothing, and a summary.

    Parameters
    ----------
    rollouts : sequence of Rollout
        Of features.
    filters : bool
        Whether noise may be taken off the features.
    add_rates : bool
        Whether a filter appends hidden rates even if ``predictions`` is empty.
    symbolic : bool
        Whether the features stand for symbols, which have neither noise nor rates.
    from_frames : bool
        Whether they come from a camera. Its ``"auto"`` predictions are the last changes, and a
        leap is a thing that left the view, not an angle that wrapped.
    predictions, order, lag, use_actions
        As in `FitSettings`.
    """
    n = rollouts[0].observations.shape[1]
    auto = isinstance(predictions, str)
    if auto and (n <= NARROW or from_frames):
        predictions = (1,)
    asked = () if isinstance(predictions, str) else predictions
    add_rates = auto or (filters and add_rates)
    if not asked and (symbolic or not (filters or add_rates)):
        return None, _summary()

    resting, action_map, steps = tabulate(sample(rollouts), use_actions)
    jumps = np.zeros((0, n)) if symbolic or from_frames else find_jumps(steps.now, steps.after)
    history = History(steps, jumps, window_length(steps, order, lag))
    noise, features, hidden = np.zeros((n, n)), steps.now, Hidden.none(steps.now)
    if history.order > 1:
        noise, features = (noise, features) if symbolic else _denoised(history)
        if noise.any() or not (auto and from_frames):
            hidden = Hidden.of(history, features)
    columns = np.ones(n, bool) if asked else hidden_rates(history, features, hidden) & add_rates
    if not (columns.any() or (filters and noise.any())):
        return None, _summary()

    fit = identify(history, noise, features, hidden)
    # A polynomial of the features may explain what seemed hidden from a linear model.
    columns &= bool(asked) or fit.model.n_states > n
    if not (columns.any() or (filters and noise.any())):
        return None, _summary()
    model, n_hidden = fit.model, fit.model.n_states - n
    extrapolates = auto and columns.all() and (from_frames or spoilt_by_jumps(fit, history))
    if extrapolates:
        model, readout, columns = with_last_changes(fit, history)
        blocks = [readout]
    else:
        blocks = [standardised_changes(fit, history, each * lag, columns) for each in asked or (1,)]
    if auto and noise.any() and (extrapolates or not columns.all()):
        # Noise drowns a faint rate's share of a change, and these few values hold all such rates.
        blocks.append(hidden_states(model, n_hidden))
    sizes = np.sqrt(np.mean((fit.errors @ fit.model.noise_share) ** 2, axis=0))
    dynamics = Dynamics(
        **vars(model),
        resting_action=resting,
        action_map=action_map,
        noise_scale=np.divide(1, sizes, out=np.zeros(n), where=sizes > 0),
        filters=filters,
        readout=np.hstack(blocks),
    )
    return dynamics, _summary(
        history.order if dynamics.n_states > n or noise.any() else 1,
        degree=dynamics.degree,
        filtered=np.flatnonzero(sizes * filters).tolist(),
        hidden_states=n_hidden,
        predicted=np.flatnonzero(columns).tolist(),
        wraps=len(jumps),
        extrapolates=bool(extrapolates),
    )


def _denoised(history: History) -> tuple[Array, Array]:
    """Return the covariance of the sensors' noise, and the readings without it."""
    innovations = Innovations.of(history)
    noise = sensor_noise(history, innovations)
    errors = history.shifted(innovations.errors, -1)
    removed = errors @ noise_share(noise, innovations.covariance)
    if not (noise.any() and memory_helps(history, removed)):
        return np.zeros_like(noise), history.steps.now
    free = ~followed_by_rewards(history, removed)
    noise = noise * np.outer(free, free)
    return noise, history.steps.now - errors @ noise_share(noise, innovations.covariance)


def _summary(order: int = 0, **found: Any) -> dict[str, Any]:
    nothing = {"degree": 0, "filtered": [], "hidden_states": 0, "predicted": [], "wraps": 0}
    # "trends" lists the features that are predicted by a fixed slope: only stored models have any.
    return {"order": order, "trends": [], "dynamics": nothing | {"extrapolates": False} | found}
