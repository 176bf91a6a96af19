"""Translated graphs have the values and derivatives that PyTensor gives them."""

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from pymc_heckbvs.compiled.jit import inlined
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes
from pymc_heckbvs.compiled.translation import translate

GRAPHS = {
    "powers": lambda x: x**3 + x**-2 + (1 + x * x) ** 0.3 + 2**x,
    "hyperbolic": lambda x: pt.tanh(x) + pt.sinh(0.7 * pt.arcsinh(x)) + pt.cosh(x / 9),
    "logistic": lambda x: pt.sigmoid(x) * pt.softplus(-x),
    "choices": lambda x: pt.switch(x > 1, x * x, abs(x) * pt.maximum(x, -2) + pt.minimum(x, 0.4)),
    "log gamma": lambda x: pt.gammaln(x * x),
}
POINTS = np.array([-31, -2.5, -0.6, 0.003, 0.2, 0.9, 1.7, 44.0])


@pytest.mark.parametrize("name", GRAPHS)
def test_value_slope_and_bend_on_lanes(name):
    derivatives = inlined(translate(GRAPHS[name], 1))

    def on_lanes(points, out):
        value, (slope,), ((bend,),) = derivatives(as_lanes(points)[0])
        as_lanes(out)[0], as_lanes(out)[1], as_lanes(out)[2] = value, slope, bend

    found, x = np.empty((3, WIDTH)), pt.dscalar()
    numba.njit(on_lanes)(POINTS[None], found)
    slope = pytensor.grad(value := GRAPHS[name](x), x)
    exact = pytensor.function([x], [value, slope, pytensor.grad(slope, x)], mode="FAST_COMPILE")
    np.testing.assert_allclose(found.T, list(map(exact, POINTS)), rtol=1e-9, atol=1e-12)


def test_an_operation_that_cannot_be_translated_is_named():
    with pytest.raises(NotImplementedError, match="Sin"):
        translate(lambda x: pt.sin(x), 1)
