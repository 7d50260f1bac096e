"""Arrays in, arrays out: moments, solvers, expansions and the estimators built on them."""

from pfa_gym.analysis.expansions import Expansion, Fourier, Legendre, Polynomial, RadialBasis
from pfa_gym.analysis.general import GeneralPFA
from pfa_gym.analysis.model_checks import ModelCheck, check_model
from pfa_gym.analysis.models import DiagonalModel, LinearModel, PredictionModel, RegressorModel
from pfa_gym.analysis.pfa import PFA
from pfa_gym.analysis.sfa import SFA
from pfa_gym.analysis.single import SingleComponentPFA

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
