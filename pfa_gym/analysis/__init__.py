"""Arrays in, arrays out: moments, solvers, expansions and the estimators built on them."""

from pfa_gym.analysis.estimators.general import GeneralPFA
from pfa_gym.analysis.estimators.model_checks import ModelCheck, check_model
from pfa_gym.analysis.estimators.models import (
    DiagonalModel,
    LinearModel,
    PredictionModel,
    RegressorModel,
)
from pfa_gym.analysis.estimators.pfa import PFA
from pfa_gym.analysis.estimators.sfa import SFA
from pfa_gym.analysis.estimators.single import SingleComponentPFA
from pfa_gym.analysis.expansions.families import (
    Expansion,
    Fourier,
    Legendre,
    Polynomial,
    RadialBasis,
)

__all__ = [
    "PFA",
    "SFA",
    "DiagonalModel",
    "Expansion",
    "Fourier",
    "GeneralPFA",
    "Legendre",
    "LinearModel",
    "ModelCheck",
    "Polynomial",
    "PredictionModel",
    "RadialBasis",
    "RegressorModel",
    "SingleComponentPFA",
    "check_model",
]
