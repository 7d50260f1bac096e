"""The frozen map from a frame to a few columns: where its parts are, and what else it shows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pfa_gym.analysis.linalg import Array
from pfa_gym.images.geometry import Columns, Floats, ImageStage, monomials

THICKNESS_LEVELS = 5
WINDOW = 5
"""A pixel's thickness is the share of foreground in the square of this side around it."""
TINY = 1e-9
MOMENTS = "x", "y", "stretch", "tilt", "spread", "size", "skew x", "skew y"
"""What is measured of each part. Stretch and tilt give its axis, and skew tells front from back."""


@dataclass(frozen=True, eq=False)
class PartLayer(ImageStage):
    """Measure an image's parts and its layout, and reduce both to a few columns.

    A pixel's colour and thickness put it in a bin, and a table gives each bin's weight in each
    part. Neither depends on where the pixel is, so a part is followed to places where it never was.
    The layout is the image at a low resolution.

    Attributes
    ----------
    columns : ndarray of int, of shape (block, planes, height, width)
        The values that are summed to shrink the image, counted from ``start``.
    exposure : float
        If not zero, each frame is scaled to this mean magnitude, which cancels flicker.
    low, scale : ndarray of shape (planes, 1, 1)
        Bring the planes to units of one bin.
    background : ndarray of shape (planes, height, width)
    threshold : float
        A pixel is foreground if a plane differs from the background by more than this.
    codes : ndarray of int, of shape (thickness levels, bins, …)
        Each bin's row of ``weights``. The bins have an axis for each of the first three planes.
    weights : ndarray of shape (codes, parts)
    prior : ndarray of shape (3, parts)
        A faint mass, and x and y at rest. As a part's mass falls below that, its moments fade to
        zero. Its centre is measured from the place at rest.
    anchors : ndarray of shape (parts, parts)
        1 where the column's part moves along with the row's. Its centre is then measured from that.
    down, across : ndarray of shape (cells, height) and (width, cells)
        Pool the planes into the layout.
    mean, matrix : ndarray of shape (expanded,) and (expanded, outputs)
        Reduce what `expand` gives.
    """

    kind = "part_layer"
    columns: Columns
    exposure: float
    low: Floats
    scale: Floats
    background: Floats
    threshold: float
    codes: NDArray[np.int16]
    weights: Floats
    prior: Array
    anchors: Array
    down: Floats
    across: Floats
    mean: Array
    matrix: Array

    @property
    def n_outputs(self) -> int:
        return len(self.matrix.T)

    def features(self, frames: Array) -> Array:
        return (self.expand(frames) - self.mean) @ self.matrix

    def expand(self, frames: Array) -> Array:
        """Return the `MOMENTS` of each part in turn, and then the layout."""
        planes = self.planes(frames)
        return np.hstack([self.moments(self.maps(planes)), self.layout(planes)])

    def planes(self, frames: Array) -> Floats:
        """Shrink flat frames to shape (N, planes, height, width), in units of one bin."""
        planes: Floats = frames.take(self.columns, axis=1).sum(axis=1, dtype=np.float32)
        if self.exposure:
            planes = evened(planes, self.exposure)
        planes -= self.low
        planes *= self.scale
        return planes

    def bins(self, planes: Floats) -> Columns:
        """Return each pixel's place in the flattened ``codes``, of shape (N, pixels)."""
        foreground = (np.abs(planes - self.background).max(axis=1) > self.threshold).astype("f")
        neighbours = self._windows[0] @ foreground @ self._windows[1]
        bins = np.ceil(neighbours * ((THICKNESS_LEVELS - 1) / (WINDOW**2 + 0.5))) * foreground
        for plane, n in enumerate(self.codes.shape[1:]):
            bins = bins * n + np.floor(planes[:, plane]).clip(0, n - 1)
        return np.asarray(bins, np.intp).reshape(len(planes), -1)

    def maps(self, planes: Floats) -> Floats:
        """Return each pixel's weight in each part, of shape (N, pixels, parts)."""
        return self.weights.take(self.codes.take(self.bins(planes)), axis=0)

    def moments(self, maps: Floats) -> Array:
        """Return the maps' `MOMENTS`. All are lengths, in the units of `monomials`."""
        mass, *sums = (self._monomials @ maps.astype(float)).swapaxes(0, 1)
        x, y, xx, xy, yy, xrr, yrr = (each / (mass + TINY) for each in sums)
        rr = xx + yy
        xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
        skews = xrr - x * rr - 2 * (x * xx + y * xy), yrr - y * rr - 2 * (x * xy + y * yy)
        faint, *rest = self.prior
        seen, spread = mass / (mass + faint), np.sqrt(xx + yy + 1)
        x, y = (each - (seen * each) @ self.anchors for each in (x - rest[0], y - rest[1]))
        moments = [x, y, (xx - yy) / spread, 2 * xy / spread, spread]
        moments += [np.sqrt(mass), *(skew / spread**2 for skew in skews)]
        return np.asarray(np.stack(moments, axis=2) * seen[..., None]).reshape(len(maps), -1)

    def layout(self, planes: Floats) -> Array:
        """Return the planes' cells, flat."""
        return np.asarray(self.down @ planes.astype(float) @ self.across).reshape(len(planes), -1)

    @cached_property
    def _monomials(self) -> Array:
        return monomials(*self.background.shape[1:]).astype(float)

    @cached_property
    def _windows(self) -> list[Floats]:
        places = map(np.arange, self.background.shape[1:])
        return [(np.abs(each[:, None] - each) <= WINDOW // 2).astype("f") for each in places]


def evened(planes: Floats, exposure: float) -> Floats:
    """Scale each frame so that its mean absolute value is about ``exposure``."""
    magnitudes = np.abs(planes).mean(axis=(-3, -2, -1), dtype=np.float64, keepdims=True)
    return planes * np.asarray(exposure / (magnitudes + 1e-3 * exposure), np.float32)
