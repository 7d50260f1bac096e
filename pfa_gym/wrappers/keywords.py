"""The wrappers' keywords, for type checkers and editors."""

from collections.abc import Sequence
from typing import Literal

from pfa_gym.data.layout import Passthrough
from pfa_gym.exploration import ExplorationPolicy
from pfa_gym.model.keywords import FitKeywords


class WrapperKeywords(FitKeywords, total=False):
    """What every wrapper takes besides its env and ``feature_model``."""

    passthrough: Passthrough
    channel_names: Sequence[str] | None
    seed: int | None
    exploration_steps: int | Literal["auto"]
    exploration_policy: ExplorationPolicy
    exploration_seconds: float | None
    progress: bool
