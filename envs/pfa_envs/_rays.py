"""Ray casting in the plane, for the range sensors and the panoramic camera."""

import numpy as np

from pfa_envs._types import Floats, Points

TOLERANCE = 1e-9  # keeps a ray from slipping through the corner between two segments


def nearness(directions: Points, starts: Points, ends: Points) -> Floats:
    """Return 1 / distance from the origin along each ray to each segment, or 0 for a miss.

    A ray's direction is a·start + b·end. It meets the segment if neither weight is negative,
    and then at the distance 1 / (a + b).

    Parameters
    ----------
    directions : ndarray of shape (n_rays,)
        Unit vectors.
    starts, ends : ndarray of shape (n_segments,)
        A segment is seen only from its left, where it runs anticlockwise about the origin.

    Returns
    -------
    ndarray of shape (n_rays, n_segments)
    """
    area = (starts.conj() * ends).imag
    area[area < TOLERANCE] = np.inf
    quarter_turn = 1j / area
    rays = _pairs(directions)
    a = rays.dot(_pairs(ends * -quarter_turn).T)
    b = rays.dot(_pairs(starts * quarter_turn).T)
    result: Floats = a + b
    result[np.minimum(a, b) < -TOLERANCE] = 0
    return result


def _pairs(points: Points) -> Floats:
    return points.view(np.float64).reshape(-1, 2)
