from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from _regfast.loss.loss import Loss

class PassLoss(Loss):
    def __init__(
        self,
        n_features: int,
        gradient: Callable[[NDArray[np.float64]], tuple[float, NDArray[np.float64], float]],
        hessian: Callable[[NDArray[np.float64]], NDArray[np.float64]],
        gradient_cost: float,
        hessian_cost: float,
    ) -> None: ...
