"""SIMD approximations of the sigmoid and the logistic loss, accurate to about 1e-6."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from firth_trainer.numba_utils.jit import inlined
from firth_trainer.numba_utils.simd import Float8, absolute, exp2_int, floor, select_less, splat


def _fit_polynomial(function: Callable[..., Any], degree: int) -> tuple[float, ...]:
    """Return the coefficients of a polynomial approximation of `function` on [0, 1], highest power first."""
    return tuple(Chebyshev.interpolate(function, degree, domain=[0, 1]).convert(kind=Polynomial).coef[::-1].tolist())


_EXP2 = _fit_polynomial(np.exp2, 4)
_LOG1P_OVER_X = _fit_polynomial(lambda x: np.log1p(x) / x, 5)
_LOG2_E = math.log2(math.e)
_MIN_EXPONENT = -40.0  # Prevents denormal products, which are slow.


@inlined
def _evaluate_polynomial(coefficients: tuple[float, ...], x: Float8) -> Float8:
    value = splat(coefficients[0])
    for power in range(1, len(coefficients)):
        value = value * x + splat(coefficients[power])
    return value


@inlined
def sigmoid_and_softplus(z: Float8) -> tuple[Float8, Float8]:
    """Return 1 / (1 + exp(-z)) and log(1 + exp(z)). A NaN in `z` propagates to the second result."""
    zero, one, minimum = splat(0.0), splat(1.0), splat(_MIN_EXPONENT)
    power = absolute(z) * splat(-_LOG2_E)
    power = select_less(minimum, power, power, minimum)
    exponent = floor(power)
    exp_term = _evaluate_polynomial(_EXP2, power - exponent) * exp2_int(exponent)  # exp(-|z|), which cannot overflow
    sigmoid = select_less(z, zero, exp_term, one) / (one + exp_term)
    return sigmoid, select_less(z, zero, zero, z) + exp_term * _evaluate_polynomial(_LOG1P_OVER_X, exp_term)
