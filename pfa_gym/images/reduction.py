"""Choose the few columns that an image hands on, from its parts' moments and its layout."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy.linalg import block_diag, null_space

from pfa_gym.analysis.linalg import Array
from pfa_gym.analysis.objective import Objective
from pfa_gym.analysis.stages import Linear
from pfa_gym.data.rollouts import Rollout, mapped
from pfa_gym.data.transitions import Transitions
from pfa_gym.images.layout import best_directions, linked_directions
from pfa_gym.images.part_layer import MOMENTS
from pfa_gym.images.redundancy import Candidates

MOST_COLUMNS = 32
"""The most columns that an image is reduced to, unless more are asked for."""
_COMPONENTS = 384
_UNLINKED = 8
"""The layout's directions that are tried if the parts tell as much of actions and outcomes."""
_NEW_LAYOUT, _NEW_SHAPE = 0.2, 0.05
"""The share of a column's variance that must be new and predictable. The bar for shapes is lower,
since a small change of shape can tell which way an elbow bends."""
_NEW_LINKED = 1 / 3
"""The share of a linked direction's variance that must be new. It need not be predictable."""
_JITTER = 0.003, 0.1
"""Bounds on the variance that the grid of pixels gives a shape."""
_LEAST_PIXELS = 4
"""A smaller part has a size but no other shape. One stray pixel in a new episode would put its
stretch or skew at thirty times their usual spread."""
SPARE = "spare"
"""The name of a column that is there only to make up the number asked for."""


def choose_columns(
    rollouts: Sequence[Rollout],
    sample: tuple[Array, Array],
    masses: Array,
    objective: Objective,
    least: int,
    rng: np.random.Generator,
) -> tuple[Linear, list[str]]:
    """Return the map from expanded frames to standardised columns, and the columns' names.

    In order: the parts' centres; what the layout shows of past actions and of outcomes; the parts'
    shapes; the layout's best directions by the objective. ``sample`` holds some expanded frames,
    and what the parts' pixels add to them. ``masses`` are the parts' mean numbers of pixels.
    """
    n_parts = len(masses)
    n_moments = n_parts * len(MOMENTS)
    basis = _components(sample[0], n_moments, max(_COMPONENTS, least))
    rollouts = mapped(rollouts, basis)
    steps = Transitions.of(rollouts)
    layouts = mapped(rollouts, lambda rows: rows[:, n_moments:])
    linked = linked_directions(steps, n_moments)
    best = best_directions(layouts, objective)[:, : 2 * MOST_COLUMNS]
    names = [f"part {part} {moment}" for part in range(n_parts) for moment in MOMENTS]
    names += ["linked layout"] * linked.shape[1] + ["layout"] * best.shape[1]

    directions = block_diag(np.eye(n_moments), np.hstack([linked, best]))
    scales = (steps.now @ directions).std(axis=0) + 1e-12
    directions /= scales
    whole, of_parts = map(basis.then(directions), sample)
    candidates = Candidates(steps.project(directions), whole, of_parts, rng)
    kept = _kept(candidates, scales, masses, linked.shape[1])[: max(MOST_COLUMNS, least)]
    spare = _largest_others(steps.now, directions[:, kept], least - len(kept))
    names = [names[column] for column in kept] + [SPARE] * spare.shape[1]
    return basis.then(np.hstack([directions[:, kept], spare])), names


def _kept(candidates: Candidates, scales: Array, masses: Array, n_linked: int) -> list[int]:
    """List the candidates to keep. They are the parts' moments, the linked layout and the rest."""
    first = len(masses) * len(MOMENTS)
    parts: list[list[int]] = np.arange(first).reshape(-1, len(MOMENTS)).tolist()
    centres = [column for own in parts for column in own[:2]]
    shapes: list[int] = []
    for own, mass in zip(parts, masses, strict=True):
        changes = (candidates.steps.after - candidates.steps.now)[:, own] * scales[own]
        least = _NEW_SHAPE + _jitter(changes) / scales[own[2:]] ** 2
        if mass < _LEAST_PIXELS:
            least[np.array(MOMENTS[2:]) != "size"] = np.inf
        own[2:] = candidates.novel(own[2:], centres + shapes, [own[:2]], least)
        shapes += own[2:]
    linked, others = (each.tolist() for each in np.split(np.arange(first, len(scales)), [n_linked]))
    new = candidates.residuals(linked, centres + shapes, parts)[1].var(axis=0) > _NEW_LINKED
    linked = list(compress(linked, new))
    if parts and not linked:
        others = others[:_UNLINKED]
    kept = centres + linked + shapes
    return kept + candidates.novel(others, kept, parts, _NEW_LAYOUT)


def _jitter(changes: Array) -> Array:
    """Return the variance that the grid of pixels may give a part's shape, from its moments' steps.

    That lasts while the part rests, and so looks predictable. It shows when the part moves on.
    """
    moved = changes[np.hypot(*changes[:, :2].T) > 2, 2:]
    squares = np.vstack([moved**2, np.full(moved.shape[1], _JITTER[1])])
    # For normal noise this is its variance. The larger steps may be real turns.
    return np.asarray(np.clip(5 * np.quantile(squares, 0.25, axis=0), *_JITTER))


def _components(expanded: Array, n_moments: int, most: int) -> Linear:
    """Return the map to the moments, followed by the layout's largest principal components."""
    vectors = _principal(expanded[:, n_moments:], most)
    return Linear(expanded.mean(axis=0), block_diag(np.eye(n_moments), vectors))


def _largest_others(rows: Array, directions: Array, n: int) -> Array:
    """Return up to n standardised directions that the given ones do not span."""
    if n <= 0:
        return directions[:, :0]
    others = null_space((rows @ directions).T @ rows)
    others = others @ _principal(rows @ others, n)
    return np.asarray(others / (rows @ others).std(axis=0))


def _principal(rows: Array, most: int) -> Array:
    centred = rows - rows.mean(axis=0)
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    return vectors[:, variances > 1e-9 * variances.max(initial=0)][:, ::-1][:, :most]
