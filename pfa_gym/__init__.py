"""Gymnasium wrappers that replace wide, noisy observations with a few predictable features."""

from pfa_gym.episodes import Episodes
from pfa_gym.exploration import explore
from pfa_gym.fitting import FitSettings
from pfa_gym.model import FeatureModel
from pfa_gym.stream import ChannelMovedWarning, FeatureStream
from pfa_gym.wrappers import PFAObservationWrapper, SFAObservationWrapper
from pfa_gym.wrappers.agreement import FeatureMismatchWarning

__all__ = [
    "ChannelMovedWarning",
    "Episodes",
    "FeatureMismatchWarning",
    "FeatureModel",
    "FeatureStream",
    "FitSettings",
    "PFAObservationWrapper",
    "SFAObservationWrapper",
    "explore",
]
