"""How much to explore, and what is too large to fit."""

from pfa_gym.analysis.objective import nominal_order
from pfa_gym.model.settings import FitSettings

MEMORY_LIMIT = 8 * 2**30
"""The most bytes that a fit's moments and their workspace may take."""


def default_exploration_steps(width: int) -> int:
    """Return the steps to explore for an observation of ``width`` values."""
    return max(min(2000 + 40 * width, 12_000), 10 * width)


def fewest_steps(width: int, order: int) -> int:
    """Return the steps below which a fit is refused."""
    return 100 + 2 * (order + 1) * width


def check_size(width: int, steps: int, settings: FitSettings) -> None:
    """Refuse a fit that cannot succeed, before any step is taken."""
    order = nominal_order(settings.order)
    needed = 8 * width**2 * (4 * (order + 1) ** 2 + 3 * settings.horizon)
    if needed > MEMORY_LIMIT:
        raise ValueError(
            f"An observation of {width:,} values needs about {needed / 2**30:,.0f} GB to fit at "
            f"order {order}, and the limit is {MEMORY_LIMIT // 2**30} GB. Shrink it first, for "
            "instance with gymnasium.wrappers.ResizeObservation and GrayscaleObservation."
        )
    if steps < (least := fewest_steps(width, order)):
        raise ValueError(
            f"{steps:,} steps are too few to fit an observation of {width:,} values: it takes at "
            f"least {least:,}. Record more, as by a higher exploration_steps or a later refit; "
            f"{default_exploration_steps(width):,} is the default for this width."
        )
