"""Arrays in, arrays out: moments, solvers, expansions and the estimators built on them."""

from pfa_gym.analysis.expansions import Expansion, Fourier, Legendre, Polynomial, RadialBasis
from pfa_gym.analysis.pfa import PFA
from pfa_gym.analysis.sfa import SFA

__all__ = ["PFA", "SFA", "Expansion", "Fourier", "Legendre", "Polynomial", "RadialBasis"]
