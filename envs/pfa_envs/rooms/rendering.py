"""A picture for people: the map, the robot's trail, its goal and its sensor's reading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_envs import _drawing as draw
from pfa_envs._types import Image
from pfa_envs.rooms.floor_plan import CELL, REACH
from pfa_envs.rooms.sensors import Lidar, Panorama, Sensor, WallSensor, face_colours

MAP_SIDE, MARGIN, PANEL_HEIGHT = 384, 16, 80  # pixels
WALL, FLOOR, GOAL, TRAIL = (70, 74, 84), (238, 235, 228), (70, 190, 110), (130, 170, 235)


def render(
    sensor: Sensor, reading: NDArray[Any], trail: list[complex], goal: complex, radius: float
) -> Image:
    """Draw one frame. The last point of `trail` is the robot."""
    frame = draw.blank(MAP_SIDE + PANEL_HEIGHT + 4 * MARGIN, MAP_SIDE + 2 * MARGIN)
    plan = sensor.plan
    cell = MAP_SIDE // max(plan.floor.shape)
    height, width = (cell * side for side in plan.floor.shape)
    top, left = (MARGIN + (MAP_SIDE - side) // 2 for side in (height, width))
    scale = cell / CELL

    def pixels(points: Any) -> Any:
        return left - 0.5 + 1j * (top + height - 0.5) + scale * np.conj(points)

    cells = np.where(plan.floor[::-1, :, None], FLOOR, WALL).astype(np.uint8)
    draw.paste(frame[top : top + height, left : left + width], cells)
    draw.draw_discs(frame, pixels(goal), scale * radius, GOAL)
    colours = face_colours(plan)
    if isinstance(sensor, WallSensor | Panorama):
        for start, end, colour in zip(pixels(plan.starts), pixels(plan.ends), colours, strict=True):
            draw.draw_discs(frame, np.linspace(start, end, int(abs(end - start))), 2, colour)
    robot = pixels(trail[-1])
    if isinstance(sensor, Lidar):
        draw.draw_lines(frame, robot, pixels(trail[-1] + reading * sensor.beams), draw.SENSOR)
    draw.draw_discs(frame, pixels(trail), 2, TRAIL)
    draw.draw_discs(frame, robot, max(1.2 * scale * REACH, 4), draw.BODY)

    panel = frame[-MARGIN - PANEL_HEIGHT : -MARGIN, MARGIN:-MARGIN]
    if isinstance(sensor, Panorama):
        title = "camera - clockwise from north"
        draw.paste(panel, reading)
    elif isinstance(sensor, WallSensor):
        title = "share of the view by wall"
        _draw_bars(panel, 2 * reading, colours)
    elif isinstance(sensor, Lidar):
        title = "range - anticlockwise from east"
        _draw_bars(panel, reading / sensor.space.high, np.array([draw.SENSOR]))
    else:
        title = f"x {reading[0]:.2f} m   y {reading[1]:.2f} m"
    draw.write(frame, title, MAP_SIDE + 2 * MARGIN - 2, MARGIN)
    return frame


def _draw_bars(panel: Image, heights: NDArray[Any], colours: NDArray[Any]) -> None:
    filled = np.linspace(1, 0, len(panel))[:, None] <= heights
    draw.paste(panel, np.where(filled[:, :, None], colours, draw.BACKGROUND).astype(np.uint8))
