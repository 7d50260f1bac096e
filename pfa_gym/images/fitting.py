"""Fit a `PartLayer` to each image of an observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.objective import Objective
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.images.geometry import Image, in_chunks, monomials, newest_planes, pixel_grid
from pfa_gym.images.part_layer import PartLayer
from pfa_gym.images.parts import FAINT, Sums, find_anchors, find_parts
from pfa_gym.images.pixels import blank_layer, with_codes
from pfa_gym.images.reduction import SPARE, choose_columns

_PIXEL_STEPS, _PART_STEPS, _SAMPLE_STEPS = 200, 500, 3000
"""The steps that are drawn to learn the bins, the parts, and which columns are redundant."""


@dataclass(frozen=True, eq=False)
class ImageFit:
    """A layer for each image, the rollouts that they leave, and JSON values for each image."""

    layers: tuple[PartLayer, ...]
    rollouts: list[Rollout]
    summary: list[dict[str, Any]]


def fit_images(
    rollouts: Sequence[Rollout],
    images: Sequence[Image],
    objective: Objective,
    least: int = 1,
    seed: int = 0,
) -> ImageFit:
    """Replace each image in the rollouts' rows by a few columns. Without images nothing changes.

    Parameters
    ----------
    rollouts : sequence of Rollout
    images : sequence of Image
        In the order of their columns.
    objective : Objective
        Ranks the directions of an image's layout.
    least : int
        Each image gives at least this many columns, if it varies in so many ways.
    seed : int
    """
    rng = np.random.default_rng(seed)
    rollouts = [rollout for rollout in rollouts if len(rollout)]
    layers: list[PartLayer] = []
    summary: list[dict[str, Any]] = []
    blocks: list[list[Array]] = []
    read = width = 0
    for image in images:
        frames = [
            replace(each, observations=each.observations[:, image.columns]) for each in rollouts
        ]
        with threadpool_limits(1):
            layer, features, names = _fit_image(frames, image.shape, objective, least, rng)
        layers.append(replace(layer, start=width + image.start - read))
        summary.append(
            {"shape": list(image.shape), "parts": layer.weights.shape[1], "columns": names}
        )
        blocks.append([rollout.observations[:, read : image.start] for rollout in rollouts])
        blocks.append([rollout.observations for rollout in features])
        read, width = image.columns.stop, layers[-1].start + layer.n_outputs
    if blocks:
        only_images = sum(image.size for image in images) == rollouts[0].observations.shape[1]
        if only_images and all(name == SPARE for each in summary for name in each["columns"]):
            raise ValueError(
                "Nothing in the image is predictable on held-out episodes, so the features would "
                "be noise. Raise exploration_steps, try an exploration_policy that moves the env "
                "more, or train a CNN on the frames."
            )
        rollouts = [
            replace(rollout, observations=np.hstack([*parts, rollout.observations[:, read:]]))
            for rollout, *parts in zip(rollouts, *blocks, strict=True)
        ]
    return ImageFit(tuple(layers), mapped(rollouts, np.asarray), summary)


def _fit_image(
    rollouts: list[Rollout],
    shape: tuple[int, ...],
    objective: Objective,
    least: int,
    rng: np.random.Generator,
) -> tuple[PartLayer, list[Rollout], list[str]]:
    """Return the layer for rollouts of one image, their features, and the features' names."""
    steps = [(rollout, step) for rollout in rollouts for step in range(len(rollout))]
    drawn = [steps[index] for index in rng.permutation(len(steps))[:_SAMPLE_STEPS]]

    def frames(n: int, *offsets: int) -> Array:
        return np.stack(
            [each.observations[max(at + by, 0)] for by in offsets for each, at in drawn[:n]]
        )

    grid = newest_planes(pixel_grid(shape), [rollout.observations for rollout in rollouts])
    layer = blank_layer(grid, frames(_PIXEL_STEPS, 0), frames(_PIXEL_STEPS, 1))
    actions = np.stack(
        [each.actions[[at, max(at - 1, 0)]] for each, at in drawn[:_PART_STEPS]], 1, dtype=float
    )
    layer = _with_parts(layer, frames(_PART_STEPS, 1, 0, -1), actions)

    expanded = mapped(rollouts, lambda rows: in_chunks(layer.expand, rows).astype(np.float32))
    sample = _sample(layer, frames(_SAMPLE_STEPS, 0))
    reduction, names = choose_columns(
        expanded, sample, layer.prior[0] / FAINT, objective, least, rng
    )
    layer = replace(layer, mean=reduction.mean, matrix=reduction.matrix)
    return layer, mapped(expanded, reduction), names


def _with_parts(layer: PartLayer, frames: Array, actions: Array) -> PartLayer:
    bins = in_chunks(lambda rows: layer.bins(layer.planes(rows)), frames)
    coded = with_codes(layer, bins)
    codes, terms = coded.codes.take(bins), monomials(*layer.background.shape[1:])
    sums = Sums.of(codes, int(coded.codes.max()) + 1, terms)
    weights = find_parts(sums, actions)
    parts = sums @ weights
    mass, x, y = (each.mean(axis=0, dtype=float) for each in (parts.mass, parts.x, parts.y))
    prior = np.array([FAINT * mass, x / mass, y / mass])
    return replace(coded, weights=weights, prior=prior, anchors=find_anchors(parts))


def _sample(layer: PartLayer, frames: Array) -> tuple[Array, Array]:
    """Return the expanded frames, and what the parts' pixels add to them."""

    def both(rows: Array) -> Array:
        planes = layer.planes(rows)
        maps = layer.maps(planes)
        covered = np.minimum(2 * maps @ np.ones(maps.shape[2], np.float32), 1)
        own = (planes - layer.background) * covered.reshape(len(rows), 1, *planes.shape[2:])
        moments = layer.moments(maps)
        return np.hstack([moments, layer.layout(planes), moments, layer.layout(own)])

    whole, of_parts = np.hsplit(in_chunks(both, frames), 2)
    return whole, of_parts
