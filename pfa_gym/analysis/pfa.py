"""Predictable Feature Analysis with the paper's default model."""

from pfa_gym.analysis.criteria import Criterion, Predictability
from pfa_gym.analysis.expansions import ExpansionLike
from pfa_gym.analysis.predictive import PredictiveExtractor


class PFA(PredictiveExtractor):
    """Predictable Feature Analysis (Richthofer and Wiskott, sections 2.2 and 2.3)."""

    def __init__(
        self,
        n_components: int = 2,
        order: int = 2,
        horizon: int = 4,
        lag: int = 1,
        expansion: ExpansionLike = None,
        refine: bool = False,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.horizon = horizon
        self.lag = lag
        self.expansion = expansion
        self.refine = refine

    def _criterion(self) -> Criterion:
        return Predictability(self.n_components, self.order, self.lag, self.horizon)
