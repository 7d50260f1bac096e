"""Every tuned number of the selection. Chance has one more, `data.held_out.ERROR_RATE`.

Counts are of lost and wide fits in ``scripts/benchmarks/losses.py --first 40 --tasks 100 --set``
with the sonar recording. These values lose 1 task of 100, and are wide on 10 of 62.
"""

LEAST_SHARE = 0.01
"""A link that explains less of a variance is not worth a feature.
0.05 loses 2, and 0.001 is wide on 12."""

LEAST_GAIN = 0.02
"""The share of its held-out error by which a larger model has to beat a smaller one.
0.1 loses 2."""

EXACT = 0.01
"""An outcome's error is measured against itself plus this share of its variance. 0.05 loses 2."""

POLISH = 0.05
"""A link is measured against the error plus this share of what is predicted, so that polishing a
good prediction, as an echo of the actions does, is not taken for driving it.
0.01 is wide on 15. It is also the small share in `basis`, `followers` and `added_features`."""

MATTERS = 0.1
"""What drives a direction counts half if that direction explains this much. 0.01 is wide on 13."""

HOLD = 0.03
"""What a prediction must gain to turn a direction by as much as it is uncertain.
3 is wide on 25."""

AHEAD = 4
"""Drivers are also sought so many steps ahead, where a slow one stands out from sensor noise.
2 is wide on 11."""

LEAST_EVIDENCE = 1000
"""With less `Reading.evidence`, a direction that an outcome reads could have gone unnoticed.
0 loses 2."""

LEAST_SAMPLES = 60
"""Independent samples of an outcome. With fewer, any slow direction can seem to explain it.
This is caution alone: 0 loses no more, and is wide on 8."""

MOSTLY_NOISE = 0.5
"""Where links never end, as among a camera's pixels, a less predictable direction stays only if an
outcome reads it or actions move it. At 0.25 the lane gets 30 features, and PPO 276 in place of 291
on two seeds. An outcome with more than this share unexplained is `poorly_explained`."""

FORGETTING = 0.004
"""A direction that loses less of its variance each step has not come to rest in exploration. At
0.002, CartPole among distractors loses up to 8% of the cart's position."""

FAINT = 0.01
"""A channel with less than this share of the median channel's spread has hardly moved. Without it,
a sensor that showed only faint noise is dropped."""

GLITCH = 3.0
"""A glitch is this many times as far from the median as the central 90% of values are wide. That is
ten standard deviations of a Gaussian, which chance never reaches."""

SPARE = 10
"""So many features more cost an agent little. They stay while an outcome is mostly unexplained.
Without this, POPGym's Autoencode loses the cards that are asked for 52 steps later."""


def is_most(n_kept: int, n_all: int) -> bool:
    """Say whether so little would go that dropping it is not worth any risk."""
    return n_all <= 1.5 * n_kept + 2
