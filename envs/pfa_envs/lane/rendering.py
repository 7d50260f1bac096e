"""A picture for people: the road from above, the camera's view and a few readings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pfa_envs import _drawing as draw
from pfa_envs._types import Image
from pfa_envs.lane import road as roads
from pfa_envs.lane.camera import FIELD_OF_VIEW, Camera
from pfa_envs.lane.car import Car
from pfa_envs.lane.rangefinder import BEAMS
from pfa_envs.lane.road import Road

HEIGHT, MAP_WIDTH, PANEL_WIDTH, MARGIN = 352, 256, 320, 16  # pixels
SCALE = 9  # pixels per metre
CAR_PIXEL = MAP_WIDTH / 2 + 1j * (HEIGHT - 50)
CAR_LENGTH, CAR_WIDTH = 4.5, 1.8  # m
GRASS, ASPHALT, PAINT, GLASS = (88, 130, 76), (66, 68, 74), (245, 245, 240), (190, 220, 245)


def render(road: Road, car: Car, wind: float, sensor: str, observation: NDArray[Any]) -> Image:
    """Draw one frame. Without a camera, the panel shows a clear view through the windscreen."""
    frame = draw.blank(HEIGHT, MAP_WIDTH + PANEL_WIDTH + 2 * MARGIN)
    _draw_from_above(frame[:, :MAP_WIDTH], road, car, sensor, observation)

    left = MAP_WIDTH + MARGIN
    view = frame[36 : 36 + PANEL_WIDTH // 2, left : left + PANEL_WIDTH]
    if sensor == "camera":
        height, width, _ = observation.shape
        draw.write(frame, f"camera {height} x {width}", MARGIN, left, draw.SENSOR)
        draw.paste(view, observation)
    else:
        windscreen = Camera((view.shape[0], view.shape[1]), 0, 0, 0, 0)
        windscreen.reset(road, np.random.default_rng(0))
        draw.write(frame, "view ahead", MARGIN, left)
        draw.paste(view, windscreen.read(car))

    readings = [
        f"driven   {car.distance:5.0f} / {roads.LENGTH:.0f} m",
        f"offset   {_sided(car.offset, 'm')}",
        f"steering {_sided(np.degrees(car.steering), 'deg')}",
        f"wind     {_sided(wind, 'm/s')}",
    ]
    for line, text in enumerate(readings):
        draw.write(frame, text, 224 + 28 * line, left)
    return frame


def _sided(value: float, unit: str) -> str:
    return f"{abs(value):5.1f} {unit:3} {'left' if value > 0 else 'right'}"


def _draw_from_above(
    image: Image, road: Road, car: Car, sensor: str, observation: NDArray[Any]
) -> None:
    ahead = (CAR_PIXEL.imag - np.arange(HEIGHT, dtype=np.float64)) / SCALE
    left = (CAR_PIXEL.real - np.arange(MAP_WIDTH, dtype=np.float64)) / SCALE
    across = roads.across_lane(road.view(car.distance, car.offset, car.heading), ahead, left)
    forward = ahead[:, None]
    dashes = (car.distance + road.dash_phase + forward) % roads.DASH_PERIOD < roads.DASH_LENGTH

    image[:] = GRASS
    image[(across > roads.ASPHALT[0]) & (across < roads.ASPHALT[1])] = ASPHALT
    for line in roads.EDGE_LINES:
        image[np.abs(across - line) < 1 / SCALE] = PAINT
    image[(np.abs(across - roads.DASHED_LINE) < 1 / SCALE) & dashes] = PAINT

    if sensor == "camera":
        seen = np.abs(left) < forward * np.tan(FIELD_OF_VIEW / 2)
        image[seen] = 0.82 * image[seen] + 0.18 * np.array(draw.SENSOR)
    elif sensor == "rangefinder":
        echoes = CAR_PIXEL - 1j * SCALE * (observation * BEAMS).conj()
        draw.draw_lines(image, CAR_PIXEL, echoes, draw.SENSOR)

    body = (np.abs(forward) < CAR_LENGTH / 2) & (np.abs(left) < CAR_WIDTH / 2)
    image[body] = draw.BODY if abs(car.offset) <= roads.LANE_WIDTH / 2 else draw.ALARM
    image[(np.abs(forward - 0.7) < 0.35) & (np.abs(left) < 0.4 * CAR_WIDTH)] = GLASS
