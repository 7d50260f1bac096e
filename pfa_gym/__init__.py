"""Gymnasium wrappers that replace wide, noisy observations with a few predictable features."""

from pfa_gym.analysis import PFA, SFA, Expansion, Fourier, Legendre, Polynomial, RadialBasis
from pfa_gym.data.episodes import Episodes
from pfa_gym.exploration import explore
from pfa_gym.model.feature_model import FeatureModel
from pfa_gym.model.settings import FitSettings
from pfa_gym.model.stream import ChannelMovedWarning, FeatureStream
from pfa_gym.wrappers import PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers.agreement import FeatureMismatchWarning

__all__ = [
    "PFA",
    "SFA",
    "ChannelMovedWarning",
    "Episodes",
    "Expansion",
    "FeatureMismatchWarning",
    "FeatureModel",
    "FeatureStream",
    "FitSettings",
    "Fourier",
    "Legendre",
    "PFAObservationWrapper",
    "Polynomial",
    "RadialBasis",
    "SFAObservationWrapper",
    "explore",
]
