"""Gymnasium wrappers that replace wide, noisy observations with a few predictable features."""

from pfa_gym.analysis import PFA, SFA, Expansion, Fourier, Legendre, Polynomial, RadialBasis
from pfa_gym.episodes import Episodes
from pfa_gym.exploration import explore
from pfa_gym.fitting import FitSettings
from pfa_gym.model import FeatureModel
from pfa_gym.stream import ChannelMovedWarning, FeatureStream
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
