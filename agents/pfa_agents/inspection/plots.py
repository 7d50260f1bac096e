"""Pictures of a model. Each function returns a matplotlib figure."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from pfa_agents.inspection.cameras import DRAWN_FEATURES, opened_picture
from pfa_agents.inspection.inputs import cells, input_weights, typical_observation
from pfa_agents.inspection.overview import Inspection
from pfa_agents.inspection.validation import Validation
from pfa_gym.data import AnyArray

BLUE, GREY, ORANGE = "#0060b0", "#b0b0b0", "#d55e00"
_NOISE_SHOWN = 5
_MOST_LABELS, _LONGEST_LABEL = 60, 20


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
        axes.set_title("Not judged by outcomes", fontsize="medium")
    axes.set_xlabel(f"Direction, best first ({len(shown):,} of {len(directions):,} shown)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlim(0.3, len(shown) + 0.7)
    handles = [Patch(color=BLUE, label="Kept"), Patch(color=GREY, label="Dropped"), cut]
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    return figure


def plot_inputs(inspection: Inspection) -> Figure:
    """Plot which inputs each of the first features reads: as images if the input is one."""
    model = inspection.model
    if inspection.validation and inspection.validation.picture:
        return _plot_followed(opened_picture(inspection.validation.picture), model.n_features)
    if inspection.validation:
        weights, unit = np.array(inspection.validation.readings), "standard deviation"
    else:
        typical = typical_observation(model)
        weights, unit = input_weights(model, typical, np.ones(typical.size)), "unit"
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
        figure = _figure(max(3.2, 1.8 + 0.28 * len(weights)))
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
        if len(labels := model.layout.flatten.labels()) <= _MOST_LABELS:
            turn = 90 * any(len(label) > 2 for label in labels)
            short = [label[:_LONGEST_LABEL] for label in labels]
            axes.set_xticks(range(len(labels)), short, rotation=turn, size=8, parse_math=False)
    figure.colorbar(drawn, ax=figure.axes, label=f"Relative weight per\n{unit}")
    return figure


def _plot_followed(picture: AnyArray, n_features: int) -> Figure:
    height, width = picture.shape[:2]
    count = min(n_features, DRAWN_FEATURES)
    figure = _figure(min(0.8 + 8.5 * height / width, 7.0))
    axes = figure.add_subplot(yticks=[], ylabel="High (below), low (above)", frame_on=False)
    axes.imshow(picture)
    names = [f"Feature {number + 1}" for number in range(count)]
    axes.set_xticks((np.arange(count) + 0.5) * width / count, names)
    return figure


def plot_predictions(inspection: Inspection) -> Figure:
    """Plot the first features against their predictions over one fresh episode."""
    validation = _validation(inspection)
    figure = _figure(1.0 + 0.95 * len(validation.features))
    panels = figure.subplots(len(validation.features), sharex=True, squeeze=False)[:, 0]
    for index, axes in enumerate(panels):
        axes.plot(validation.features[index], color=BLUE, label="Feature")
        axes.plot(
            validation.predictions[index], ".", color=ORANGE, markersize=4, label="Prediction"
        )
        axes.set_ylabel(f"Feature {index + 1}")
    axes.set_xlabel("Step")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.align_ylabels()
    figure.legend(handles=axes.get_lines(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def plot_horizon(inspection: Inspection) -> Figure:
    """Plot the prediction error on fresh episodes by the number of steps ahead."""
    validation = _validation(inspection)
    steps = inspection.model.settings["lag"] * np.arange(1, len(validation.errors) + 1)
    figure = _figure(3.4)
    axes = figure.add_subplot(xlabel="Steps ahead", ylabel="Squared error / variance", xticks=steps)
    axes.plot(steps, validation.errors, "o-", color=BLUE, label="Predictor")
    axes.plot(steps, validation.resting_errors, "s--", color=ORANGE, label="Assuming no change")
    axes.axhline(1, color="black", linestyle=":", label="Guessing the mean")
    axes.set_ylim(bottom=0)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _figure(height: float) -> Figure:
    return Figure(figsize=(9, height), dpi=130, layout="constrained")


def _validation(inspection: Inspection) -> Validation:
    if inspection.validation is None:
        raise ValueError(
            "This plot needs fresh episodes. Use Inspection(model, explore(env, 5000, seed=1))."
        )
    return inspection.validation
