"""Learning curves with intervals."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from pfa_agents.comparison.report import MARK, Report
from pfa_agents.comparison.statistics import interval
from pfa_agents.training.experiments import N_ENVS
from pfa_agents.training.representations import REPRESENTATIONS
from pfa_gym.data.storage import replacing

POINTS = 150
# A method keeps its colour, and its variants differ in their dashes.
_STYLES = {
    "state": ("black", "-"),
    "raw": ("#8c8c8c", "-"),
    "cnn": ("#8c8c8c", "--"),
    "frame-stack": ("#cc79a7", "-"),
    "differences": ("#e6b800", "-"),
    "random-projection": ("#8c564b", ":"),
    "pca": ("#009e73", "-"),
    "pca-stack": ("#009e73", "--"),
    "sklearn-sfa": ("#e69f00", ":"),
    "sfa": ("#d55e00", "-"),
    "sfa-no-relevance": ("#d55e00", "--"),
    "pfa": ("#0060b0", "-"),
    "sfa-learn": ("#8b2500", "-"),
    "pfa-learn": ("#00b5d8", "-"),
    "pfa-no-relevance": ("#0060b0", "--"),
    "pfa-no-filter": ("#0060b0", ":"),
    "pfa-no-actions": ("#56b4e9", "-."),
    "pfa-no-predictions": ("#7b52c7", "-."),
}


def plot_curves(reports: Report | Sequence[Report], random_return: float | None = None) -> Figure:
    """Plot each report's mean learning curves with 95% bootstrap intervals, a panel each.

    A line marks `random_return`, or else the one that the report's runs measured.
    """
    reports = [reports] if isinstance(reports, Report) else reports
    columns = min(len(reports), 2)
    rows = math.ceil(len(reports) / columns)
    figure = Figure(figsize=(2.8 + 5 * columns, 0.6 + 3.6 * rows), dpi=120, layout="constrained")
    legend: dict[str, Artist] = {}
    for number, report in enumerate(reports, 1):
        axes = figure.add_subplot(rows, columns, number)
        _draw(axes, report, report.random_return if random_return is None else random_return)
        legend |= {
            label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
    figure.legend(list(legend.values()), list(legend), loc="outside right upper", frameon=False)
    return figure


def write_plot(reports: Report | Sequence[Report], path: str | Path) -> None:
    """Write the learning curves as a PNG file, whole or not at all."""
    with replacing(path) as file:
        plot_curves(reports).savefig(file, format="png")


def _draw(axes: Axes, report: Report, random_return: float | None) -> None:
    experiment = report.experiment
    for name in report.representations:
        results = [each for each in report.of(name) if each.episode_ends]
        if not results:
            continue
        # The first episodes to end are the shortest, so they alone would mislead.
        start = max(each.episode_ends[:N_ENVS][-1] for each in results)
        steps = np.linspace(start, min(each.total_steps for each in results), POINTS)
        curves = np.array([np.interp(steps, each.episode_ends, each.curve()) for each in results])
        colour, dashes = _STYLES[name]
        axes.plot(steps, curves.mean(axis=0), dashes, color=colour, label=REPRESENTATIONS[name])
        low, high = interval(curves)
        axes.fill_between(steps, low, high, color=colour, alpha=0.13, linewidth=0)
    if (mark := report.mark) is not None:
        label = f"{MARK:.0%} of true state"
        axes.axhline(mark, color="black", linestyle=":", linewidth=0.8, label=label)
    if random_return is not None:
        axes.axhline(
            random_return, color="grey", linestyle="--", linewidth=0.8, label="Random policy"
        )
    axes.set_title(f"{experiment.title} ({experiment.algorithm.upper()})", parse_math=False)
    axes.set(xlabel="Env steps, exploration included", ylabel="Return in training")
    axes.set_xlim(0, experiment.steps)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
