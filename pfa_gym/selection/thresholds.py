"""Every tuned number of the selection. Chance has one more, `data.held_out.ERROR_RATE`."""

LEAST_SHARE = 0.01
"""A link that explains less of a variance than this is not worth a feature."""

LEAST_GAIN = 0.02
"""The share of its held-out error by which a larger model has to beat a smaller one."""

EXACT = 0.01
"""An outcome's error is measured against itself plus this share of its variance."""

POLISH = 0.05
"""A link is measured against the error plus this share of what is predicted, so that polishing a
good prediction, as an echo of the actions does, is not taken for driving it."""

MATTERS = 0.1
"""What drives a direction counts half if that direction explains this much."""

HOLD = 0.03
"""What a prediction must gain to turn a direction by as much as it is uncertain."""

AHEAD = 4
"""Drivers are also sought so many steps ahead, where a slow one stands out from sensor noise."""

LEAST_EVIDENCE = 1000
"""With less `Reading.evidence`, a direction that an outcome reads could have gone unnoticed."""

LEAST_SAMPLES = 60
"""Independent samples of an outcome. With fewer, any slow direction can seem to explain it."""

MOSTLY_NOISE = 0.5
"""Where links never end, as among a camera's pixels, a direction that is less predictable than
this stays only if an outcome reads it."""

FORGETTING = 0.004
"""A direction that loses less of its variance each step has not come to rest in exploration."""

FAINT = 0.01
"""A channel with less than this share of the median channel's spread has hardly moved."""

GLITCH = 3.0
"""A glitch is this many times as far from the median as the central 90% of values are wide."""


def is_most(n_kept: int, n_all: int) -> bool:
    """Say whether so little would go that dropping it is not worth any risk."""
    return n_all <= 1.5 * n_kept + 2
