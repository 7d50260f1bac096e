"""Array types. A point or direction in the plane is a complex number, x + iy."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
Image = NDArray[np.uint8]
