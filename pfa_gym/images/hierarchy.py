"""Stack layers over each image of an observation until a single patch covers it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isqrt
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.rollouts import Rollout, hold_out, mapped
from pfa_gym.images.geometry import Image, newest_planes, patches, pixel_grid
from pfa_gym.images.layer import PatchLayer
from pfa_gym.images.learning import fit_layer
from pfa_gym.images.redundancy import novel_features
from pfa_gym.model.settings import FitSettings

TOP_FEATURES = 24
"""The most columns that an image is reduced to, unless ``n_features`` asks for more."""
_WIDEST_PATCH = 256
_PIXELS_A_SIDE = 8
_PATCHES_A_SIDE = 3
_FIRST_WIDTHS = 10, 12
"""The columns of a patch after a layer's first reduction and after its second."""
_MIDDLE_WIDTHS = 12, 16
_TOP_REDUCED = 16
_SPARE = 2
"""The best redundant features stay. The method warps a coordinate, and they straighten it."""


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The layers for all images, the rollouts that they leave, and JSON values for each image."""

    layers: tuple[PatchLayer, ...]
    rollouts: list[Rollout]
    summary: list[dict[str, Any]]


def fit_hierarchy(
    rollouts: Sequence[Rollout], images: Sequence[Image], settings: FitSettings, seed: int = 0
) -> Hierarchy:
    """Replace each image in the rollouts' rows by a few columns. Without images nothing changes.

    The layers learn nothing from the episodes that `fit_features` holds out.
    """
    rng = np.random.default_rng(seed)
    rollouts = [rollout for rollout in rollouts if len(rollout)]
    layers: list[PatchLayer] = []
    summary: list[dict[str, Any]] = []
    blocks: list[list[Array]] = []
    read = width = 0
    with threadpool_limits(1):
        for image in images:
            own, features = _fit_image(_columns(rollouts, image.columns), image, settings, rng)
            start = width + image.start - read
            layers += [replace(layer, start=start) for layer in own]
            summary.append({"shape": list(image.shape), "layers": list(map(_describe, own))})
            blocks.append([rollout.observations[:, read : image.start] for rollout in rollouts])
            blocks.append([rollout.observations for rollout in features])
            read, width = image.columns.stop, start + own[-1].extracted_means.size
    if blocks:
        rollouts = [
            replace(rollout, observations=np.hstack([*parts, rollout.observations[:, read:]]))
            for rollout, *parts in zip(rollouts, *blocks, strict=True)
        ]
    return Hierarchy(tuple(layers), rollouts, summary)


def _fit_image(
    rollouts: list[Rollout], image: Image, settings: FitSettings, rng: np.random.Generator
) -> tuple[list[PatchLayer], list[Rollout]]:
    """Return the layers for rollouts that hold one image, and the rollouts of their features."""
    grid = newest_planes(pixel_grid(image.shape), [each.observations for each in rollouts])
    side, widths = min(_PIXELS_A_SIDE, isqrt(_WIDEST_PATCH // grid.shape[2])), _FIRST_WIDTHS
    layers = []
    while grid.size > _WIDEST_PATCH:
        tiles = patches(grid, side)
        columns = tiles.reshape(-1, tiles.shape[2])
        layers.append(fit_layer(hold_out(rollouts)[0], columns, *widths, settings, rng))
        rollouts = mapped(rollouts, lambda rows: layers[-1](rows).astype(np.float32))
        grid = np.arange(layers[-1].extracted_means.size).reshape(*tiles.shape[:2], -1)
        side, widths = _PATCHES_A_SIDE, _MIDDLE_WIDTHS

    asked = 0 if settings.n_features == "auto" else settings.n_features
    widths = max(_TOP_REDUCED, asked), max(TOP_FEATURES, asked + 1)
    top = fit_layer(hold_out(rollouts)[0], grid.reshape(1, -1), *widths, settings, rng)
    novel = novel_features(*hold_out(mapped(rollouts, top)))
    spare = [column for column in range(top.extracted_means.size) if column not in novel]
    top = top.keeping(sorted(novel + spare[: max(asked - len(novel), _SPARE)]))
    return [*layers, top], mapped(rollouts, top)


def _columns(rollouts: Sequence[Rollout], columns: slice) -> list[Rollout]:
    return mapped(rollouts, lambda rows: rows[:, columns])


def _describe(layer: PatchLayer) -> dict[str, int]:
    (n_patches, n_values), n_features = layer.columns.shape, layer.extraction.shape[1]
    reduced = layer.reduction.shape[1]
    return {"patches": n_patches, "values": n_values, "reduced": reduced, "features": n_features}
