"""Pictures of a model. Each function returns a matplotlib figure."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pfa_agents.inspection.overview import Inspection
from pfa_agents.inspection.readings import cells, readings
from pfa_agents.inspection.trial import Trial

BLUE, GREY, ORANGE = "#0060b0", "#b0b0b0", "#d55e00"
_NOISE_SHOWN = 5


def plot_directions(inspection: Inspection) -> Figure:
    """Plot each direction's held-out predictability and relevance, with the cut marked."""
    directions = inspection.model.summary["directions"]
    n_kept = sum(each["kept"] for each in directions)
    n_signals = sum(each["kept"] or each["role"] != "noise" for each in directions)
    shown = directions[: n_signals + _NOISE_SHOWN]
    colours = [BLUE if each["kept"] else GREY for each in shown]
    figure = _figure(4.4)
    panels = figure.subplots(2, sharex=True)
    labels = {"predictability": "Predictability\n(held-out R²)", "relevance": "Relevance"}
    for axes, (name, label) in zip(panels, labels.items(), strict=True):
        axes.bar(range(1, len(shown) + 1), [each[name] for each in shown], color=colours)
        cut = axes.axvline(n_kept + 0.5, color=ORANGE, linestyle="--", label="Cut")
        axes.set(ylabel=label, ylim=(0, 1.05))
    if not inspection.model.summary["judged_by_outcomes"]:
        axes.text(0.5, 0.5, "Not judged by outcomes", ha="center", transform=axes.transAxes)
    axes.set_xlabel(f"Direction, best first ({len(shown):,} of {len(directions):,} shown)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlim(0.3, len(shown) + 0.7)
    handles = [Patch(color=BLUE, label="Kept"), Patch(color=GREY, label="Dropped"), cut]
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_inputs(inspection: Inspection) -> Figure:
    """Plot which inputs each of the first features reads: as images if the input is one."""
    model = inspection.model
    if inspection.trial:
        weights, unit = np.array(inspection.trial.readings), "standard deviation"
    else:
        weights, unit = readings(model), "unit"
    if weights.ndim == 3:
        columns = min(len(weights), 4)
        rows = math.ceil(len(weights) / columns)
        aspect = np.clip(weights.shape[1] / weights.shape[2], 0.3, 1.2)
        figure = _figure(max(2.6, rows * (0.35 + min(7.5 / columns, 3.0) * aspect)))
        for number, image in enumerate(weights, 1):
            axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
            drawn = axes.imshow(image, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
            axes.set_title(f"Feature {number}", fontsize=10)
    else:
        figure = _figure(max(2.6, 1.0 + 0.28 * len(weights)))
        axes = figure.add_subplot(xlabel="Input channel", ylabel="Feature")
        whole = np.full((len(weights), model.layout.flatten.width), np.nan)
        whole[:, model.layout.sensed] = weights[:, cells(model.layout.sensed_shape)[0]]
        drawn = axes.imshow(
            whole, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest", aspect="auto"
        )
        if np.isnan(whole).any():
            axes.set_xlabel("Input channel (white: a goal, or passed through)")
        axes.set_yticks(range(len(weights)), [str(row + 1) for row in range(len(weights))])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.colorbar(drawn, ax=figure.axes, label=f"Relative weight per\n{unit}")
    return figure


def plot_predictions(inspection: Inspection) -> Figure:
    """Plot the first features against their predictions over one fresh episode."""
    trial = _trial(inspection)
    figure = _figure(1.0 + 0.95 * len(trial.features))
    panels = figure.subplots(len(trial.features), sharex=True, squeeze=False)[:, 0]
    for index, axes in enumerate(panels):
        axes.plot(trial.features[index], color=BLUE, label="Feature")
        axes.plot(trial.predictions[index], ".", color=ORANGE, markersize=4, label="Prediction")
        axes.set_ylabel(f"Feature {index + 1}")
    axes.set_xlabel("Step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.align_ylabels()
    figure.legend(handles=axes.get_lines(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_horizon(inspection: Inspection) -> Figure:
    """Plot the prediction error on fresh episodes by the number of steps ahead."""
    trial = _trial(inspection)
    steps = inspection.model.settings["lag"] * np.arange(1, len(trial.errors) + 1)
    figure = _figure(3.4)
    axes = figure.add_subplot(xlabel="Steps ahead", ylabel="Squared error / variance", xticks=steps)
    axes.plot(steps, trial.errors, "o-", color=BLUE, label="Predictor")
    axes.plot(steps, trial.resting_errors, "s--", color=ORANGE, label="Assuming no change")
    axes.axhline(1, color="black", linestyle=":", label="Guessing the mean")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _figure(height: float) -> Figure:
    return Figure(figsize=(9, height), dpi=130, layout="constrained")


def _trial(inspection: Inspection) -> Trial:
    if inspection.trial is None:
        raise ValueError(
            "This plot needs fresh episodes. Use Inspection(model, explore(env, 5000, seed=1))."
        )
    return inspection.trial
