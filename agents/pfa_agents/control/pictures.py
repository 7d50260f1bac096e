"""Pictures of the controllers at work."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from pfa_agents.control.goal_navigator import GoalNavigator
from pfa_agents.control.trials import Trial
from pfa_agents.films import write_gif
from pfa_envs.rooms.floor_plan import TILE, TILES_PER_CELL

_SHOWN = 7


def save_gif(trials: Iterable[Trial], path: Path, frames_per_second: float) -> None:
    """Save the trials' frames, one after another, in the colours of the first."""
    frames = [Image.fromarray(frame) for trial in trials for frame in trial.frames]
    palette = frames[0].quantize(64)
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    write_gif(frames, path, frames_per_second)


def plot_features(navigator: GoalNavigator, rooms: Any) -> Figure:
    """Draw the first coordinates, and the distance to one goal, over a RoomNavigation floor."""
    plan = rooms.unwrapped.floor_plan
    places = np.column_stack([plan.tiles.real, plan.tiles.imag])
    rooms.reset(seed=0)
    readings = [rooms.reset(options={"start": place})[0]["achieved_goal"] for place in places]
    coordinates = navigator.transform(np.array(readings))
    goal = np.linalg.norm(places - np.multiply(plan.size, 0.2), axis=1).argmin()
    maps = {f"Feature {i + 1}": each for i, each in enumerate(coordinates.T[:_SHOWN])}
    maps["Distance to the star"] = np.linalg.norm(coordinates - coordinates[goal], axis=1)

    width, height = plan.size
    figure = Figure(figsize=(10, 0.6 + 5 * min(height / width, 2)), layout="constrained")
    extent = 0, width, 0, height
    grid = np.full(np.multiply(plan.floor.shape, TILES_PER_CELL), np.nan)
    columns, rows = (places // TILE).astype(int).T
    for index, (title, values) in enumerate(maps.items(), 1):
        axes = figure.add_subplot(2, 4, index, title=title, xticks=[], yticks=[])
        axes.imshow(plan.floor, "gray", origin="lower", extent=extent, vmin=-0.3, vmax=1)
        grid[rows, columns] = values
        axes.imshow(
            grid, "viridis" if index == len(maps) else "coolwarm", origin="lower", extent=extent
        )
    axes.plot(*places[goal], "w*", markersize=14)
    return figure
