"""What a camera's features follow, and whether that has to do with the task."""

import base64
import io
from collections.abc import Sequence

import numpy as np
import PIL.Image

from pfa_gym import FeatureModel
from pfa_gym.analysis import Array
from pfa_gym.data import AnyArray, Rollout, Transitions
from pfa_gym.data.transitions import products, unexplained, whitened
from pfa_gym.images import Image, draw_followed
from pfa_gym.model.planning import images_in

DRAWN_FEATURES = 6
_SIDE = 128


def followed_picture(model: FeatureModel, rows: AnyArray) -> str:
    """Return a JPEG in base64: a column for each feature, a low and a high row for each camera."""
    strips = []
    for image in images_in(model.layout):
        placed = Image(int(model.layout.sensed[image.start]), image.shape)
        drawn = draw_followed(model.transform, rows, placed, DRAWN_FEATURES)
        size = _SIDE, max(round(_SIDE * drawn.shape[2] / drawn.shape[3]), 1)
        for frames in drawn.swapaxes(0, 1):
            tiles = (np.asarray(PIL.Image.fromarray(frame).resize(size)) for frame in frames)
            framed = [np.pad(tile, [(2, 2), (2, 2), (0, 0)], constant_values=255) for tile in tiles]
            strips.append(np.hstack(framed))
    PIL.Image.fromarray(np.vstack(strips)).save(file := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(file.getvalue()).decode()


def opened_picture(text: str) -> AnyArray:
    """Return the pixels of what `followed_picture` gave."""
    return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(text)), formats=["JPEG"]))


def task_links(features: Sequence[Rollout]) -> dict[str, float]:
    """Return how much the features show of ``"actions"`` and foretell of the ``"outcomes"``.

    Each is an R² beyond what the neighbouring actions tell. What never varied is left out. A score
    on the screen shows a reward only afterwards, and so does not count.
    """
    steps = Transitions.of(features)
    now, actions, before = steps.now, steps.actions, steps.earlier(steps.now)
    last_actions = steps.earlier(actions) * (steps.ages > 0)[:, None]
    links = {}
    if actions.size:  # An action may move the picture only on the step after its own.
        around = np.hstack([actions, steps.earlier(last_actions) * (steps.ages > 1)[:, None]])
        links["actions"] = _explained(last_actions, np.hstack([before, now, steps.after]), around)
    if (outcomes := steps.outcomes[:, np.ptp(steps.outcomes, axis=0) > 0]).size:
        cues = products(now, actions[:, :4])
        foreseen = np.hstack([now, now**2, before, cues])
        links["outcomes"] = _explained(outcomes, foreseen, np.hstack([actions, actions**2]))
    return links


def _explained(targets: Array, inputs: Array, given: Array) -> float:
    """Return the best target's adjusted R² from the inputs, of what ``given`` leaves of it."""

    def left(columns: Array) -> Array:
        design = np.column_stack([whitened(columns), np.ones(len(columns))])
        errors = np.sum(unexplained(targets, design) ** 2, axis=0)
        return np.asarray(errors / max(len(design) - design.shape[1], 1))

    floor = 1e-9 * targets.var(axis=0)
    return float(np.max(1 - (left(np.hstack([given, inputs])) + floor) / (left(given) + floor)))
