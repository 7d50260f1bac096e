"""Find an image's parts: sets of pixel codes that stay together as they move.

Codes are grouped by where they are in each frame, and not by how they look. So a ball's light and
dark sides become one part, and a shade that also turns up all over the backdrop is left out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.data.transitions import products, unexplained
from pfa_gym.images.geometry import Floats

MOST_PARTS = 6
FAINT = 0.02
"""A part fades to its mean place as its mass falls to this share of the usual."""
_RADII = 1.0, 2.0, 4.0, 8.0
"""Each seed grows into one candidate for each of these, in the units of `monomials`."""
_ROUNDS, _SEEDS, _GROWTH_STEPS = 8, 6, 5
_QUANTISATION, _PER_PIXEL = 1.0, 4.0
"""A centre's variance is at least the first, plus the second over the part's mass."""
_FINEST = 0.1
"""Variances below this are not told apart."""
_LEAST_GAIN = 0.7
"""A part's new movement must be about twice its uncertainty, in variance."""
_ALONG = 0.5
"""A part moves along with another if its place from there keeps this share of its variance."""
_ACTION_WEIGHT = 3.0
"""What knowing the actions adds to a prediction counts so many times over."""


@dataclass(frozen=True, eq=False)
class Sums:
    """For each frame and each code or part: the sums of 1, x, y and x² + y² over its pixels."""

    mass: Floats
    x: Floats
    y: Floats
    squares: Floats

    @classmethod
    def of(cls, codes: NDArray[np.int16], n_codes: int, monomials: Floats) -> Self:
        """Sum over frames of codes, of shape (N, pixels)."""
        terms = np.array([*monomials[:3], monomials[3] + monomials[5]], float)
        sums = np.empty((len(terms), len(codes), n_codes), np.float32)
        for index, frame in enumerate(codes):
            places = frame.astype(np.intp)
            sums[:, index] = [np.bincount(places, term, n_codes) for term in terms]
        return cls(*sums)

    def __getitem__(self, frames: slice) -> Self:
        return type(self)(self.mass[frames], self.x[frames], self.y[frames], self.squares[frames])

    def __matmul__(self, weights: Floats) -> Self:
        return type(self)(*(each @ weights for each in (self.mass, self.x, self.y, self.squares)))

    def centres(self) -> tuple[Floats, Floats]:
        """Return x and y in each frame."""
        mass = self.mass + FAINT * self.mass.mean(axis=0) + 1e-9
        x, y = ((each + FAINT * each.mean(axis=0)) / mass for each in (self.x, self.y))
        return x, y

    def visibility(self) -> Floats:
        """Return nearly 1 in the frames that show it, and 0 in the others."""
        return np.asarray(np.minimum(2 * self.mass / (self.mass.mean(axis=0) + 1e-9), 1) ** 2)

    def scatter(self) -> Floats:
        """Return the squared distances of pixels from their own frame's centre, summed."""
        within = self.squares - (self.x**2 + self.y**2) / (self.mass + 1e-9)
        return np.asarray(np.maximum(within.sum(axis=0), 0))


def find_parts(sums: Sums, actions: Array) -> Floats:
    """Return each code's weight in each part, of shape (codes, parts). Code 0 is in none.

    ``sums`` holds three blocks of frames: after some steps, at them, and before them. ``actions``
    has shape (2, steps, a): those of the steps, and those before.
    """
    candidates = _candidates(sums[: actions.shape[1]])
    return candidates[:, _best(sums @ candidates, actions)]


def find_anchors(parts: Sums) -> Array:
    """Mark, in each part's column, the earlier part that it moves along with, if there is one.

    A pole's lean is a small difference between two places that vary a lot, and a network is slow to
    find it. So the pole is measured from its cart.
    """
    places = np.stack(parts.centres(), dtype=float)
    seen = parts.visibility()
    anchors = np.zeros((seen.shape[1],) * 2)
    for part in range(1, len(anchors)):
        weights = seen[:, :part] * seen[:, [part]] + 1e-9
        alone = places[..., [part]]
        shares = _spread(alone - places[..., :part], weights) / _spread(alone, weights)
        anchors[shares.argmin(), part] = shares.min() < _ALONG
    return anchors


def _spread(places: Array, weights: Array) -> Array:
    """Return the weighted variance over the frames, summed over x and y."""
    weights = weights / weights.sum(axis=0)
    offsets = places - np.sum(weights * places, axis=1, keepdims=True)
    return np.asarray(np.sum(weights * offsets**2, axis=(0, 1)) + _FINEST)


def _candidates(sums: Sums) -> Floats:
    """Grow parts from codes that are often seen, compact, and far from all parts grown so far."""
    within = sums.scatter() / np.maximum(np.maximum(sums.mass - 1, 0).sum(axis=0), 1)
    promise = (sums.mass > 0).mean(axis=0) ** 2
    promise[0] = 0
    total = sums.mass.sum(axis=0) + 1e-9
    far = (sums.squares.sum(axis=0) - (sums.x.sum(0) ** 2 + sums.y.sum(0) ** 2) / total) / total
    grown = []
    for _ in range(_ROUNDS):
        seeds = np.argsort(-promise * np.log((far + 4) / (within + 4)), kind="stable")[:_SEEDS]
        radii = np.repeat(np.array(_RADII, np.float32), len(seeds))
        weights = (np.arange(len(promise))[:, None] == np.tile(seeds, len(_RADII))).astype("f")
        for _ in range(_GROWTH_STEPS):
            distances, counts = _distances(sums, sums @ weights)
            sizeable = counts >= 0.1 * (counts * weights).max(axis=0)
            nearest = np.where(sizeable, distances, np.inf).min(axis=0)
            weights = np.clip(1.5 - (distances - nearest) / (2 * radii**2), 0, 1) ** 2
            weights[0] = 0
        grown.append(weights)
        far = np.minimum(far, np.where(counts > total[:, None] / 2, distances, np.inf).min(axis=1))
        promise[seeds] = 0
    return np.hstack(grown)


def _distances(codes: Sums, parts: Sums) -> tuple[Floats, Floats]:
    """Return each code's mean squared distance from each part's centre, and over how many pixels.

    A code that is never seen together with a part counts as far from it.
    """
    (x, y), seen = parts.centres(), parts.visibility()
    counts = codes.mass.T @ seen
    distances = codes.squares.T @ seen + codes.mass.T @ (seen * (x * x + y * y))
    distances -= 2 * (codes.x.T @ (seen * x) + codes.y.T @ (seen * y))
    return (distances + 10) / (counts + 0.01), counts


def _best(parts: Sums, actions: Array) -> list[int]:
    """Choose, one by one, the part whose movement is largest beside its uncertainty.

    Only movement that the chosen parts leave unexplained counts, and parts that actions move get a
    bonus. The uncertainty is the error of a prediction, and what a changing mass may shift the
    centre by: a thing keeps its size, and a patch of a video background does not.
    """
    n_steps, mass = actions.shape[1], parts.mass.mean(axis=0) + 1e-9
    shifts = parts.scatter() / (len(parts.mass) * mass) * parts.mass.var(axis=0) / mass**2
    centres = np.stack(parts.centres(), axis=2, dtype=float).reshape(3, n_steps, -1, 2)
    after, now, before = centres.swapaxes(1, 2)
    seen = parts.visibility().reshape(3, n_steps, -1).min(axis=0).T

    def left(part: np.intp, *given: Array) -> float:
        """Return the variance that ``given`` leaves of the centre, while the part is seen."""
        roots = np.sqrt(seen[part, :, None])
        design = roots * np.hstack([*given, np.ones_like(roots)])
        freedom = seen[part].sum() - design.shape[1]
        if freedom < 1:
            return np.nan
        return float(np.sum(unexplained(roots * after[part], design) ** 2) / freedom) + _FINEST

    live = np.arange(len(mass))
    blind = np.array([left(part, now[part], before[part]) for part in live])
    pushes = (products(now[part], actions[0]) for part in live)  # A torque's effect turns with it.
    errors = [left(part, now[part], before[part], *actions, next(pushes)) for part in live]
    informed = np.fmin(errors, blind)
    uncertainty = informed + shifts + _QUANTISATION + _PER_PIXEL / mass
    shown = seen.mean(axis=1)
    bonus = _ACTION_WEIGHT * np.log(blind / informed) * shown

    chosen: list[int] = []
    while len(chosen) < MOST_PARTS:
        new = np.array([left(part, *after[chosen]) for part in live])
        gains = np.log(new / uncertainty[live]) * shown[live]
        live, gains = live[gains > _LEAST_GAIN], gains[gains > _LEAST_GAIN]
        if not len(live):
            break
        chosen.append(int(live[np.argmax(gains + bonus[live])]))
    return chosen
