"""The keywords of `FeatureModel.fit`, for type checkers and editors.

`FitSettings` describes them and holds their defaults.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict


class FitKeywords(TypedDict, total=False):
    """The fields of `FitSettings` other than the method."""

    n_features: int | Literal["auto"]
    predictions: Sequence[int] | Literal["auto"]
    order: int | Literal["auto"]
    horizon: int
    lag: int
    expansion: Any
    relevance: bool
    basis: Literal["policy", "white"]
    use_actions: bool
    filter: Literal["auto", False]


FIT_ARGUMENTS = (*FitKeywords.__annotations__, "passthrough", "channel_names", "seed")
