"""Arrays in, arrays out: moments, solvers, expansions and the estimators built on them.

``__all__`` holds what users call. The other names are for the rest of the project.
"""

from pfa_gym.analysis.autoregression import Autoregression as Autoregression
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
from pfa_gym.analysis.linalg import Array as Array
from pfa_gym.analysis.linalg import inverse_root as inverse_root
from pfa_gym.analysis.linalg import regress as regress
from pfa_gym.analysis.moments.lagged import LaggedMoments as LaggedMoments
from pfa_gym.analysis.stages import SOFT_LIMIT as SOFT_LIMIT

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
