"""The mean of a non-local prior's factors under a normal distribution.

The posterior has a mode on each side of zero for every weak coefficient.
Its mass over all of them is the mass under the prior's normal part times this mean.

Heavy tails are absorbed first, for all the terms. They leave the distribution nearly normal, and
what is then left of their factors is the MOM prior's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.evidence.non_local.factors import (
    moment_factor,
    tilt_coefficient,
    tilt_group,
    without_factor,
)
from pymc_heckbvs.evidence.non_local.heavy_tails import absorb_lone, absorb_wide, tails_of
from pymc_heckbvs.evidence.non_local.joint_squares import WINDOW, add_window, flush, new_windows
from pymc_heckbvs.evidence.propagation.quadratic import Fit
from pymc_heckbvs.posterior.column_prior import MOM, Factor, has_tails, is_polynomial, vanishes
from pymc_heckbvs.posterior.linear_algebra import add_outer, entry
from pymc_heckbvs.priors.tmom import DEGREES
from pymc_heckbvs.support.arrays import Floats, Indices

_WEAK = 9.0  # squared t statistic below which a factor makes the posterior far from normal
_ONE_SIDED = 4.0  # squared t statistic above which the far side of zero has little mass
_UNCOUPLED = 0.002  # share of a coefficient's mean square that another must explain to matter
_TIED, _FEW_TIES = 0.04, 6
_MOST_COUPLING = 0.02  # of weak coefficients, before a mean by quadrature has to be sampled
_MOST_IN_TAILS = 0.045  # likewise for heavy tails, whose error can then pass 0.05
DOUBTFUL_ENTANGLEMENT = 0.9


class Factored(NamedTuple):
    """The part of a `Fit` that the functions here use."""

    factors: Indices
    dispersion: Floats
    factor: Factor
    covariance: Floats


@inlined
def mean_square_of(point: Any, start: int, stop: int) -> Any:
    """Return the mean square of one term's coefficients, which may be floats or lanes."""
    total = 0.0
    for i in range(start, stop):
        total += point[i] * point[i]
    return total / (stop - start)


@inlined
def _variance_of_mean_square(mean: Any, covariance: Any, term: tuple[int, int]) -> Any:
    total = 0.0
    for i in range(term[0], term[1]):
        for j in range(term[0], term[1]):
            total += entry(covariance, i, j) * (
                2.0 * entry(covariance, i, j) + 4.0 * mean[i] * mean[j]
            )
    return total / (term[1] - term[0]) ** 2


@allocating
def room_for_factors(size: int) -> Floats:
    """`absorb_factor` needs a row for each column of the term, and two more."""
    return np.empty((size + 2, size))


@kernel
def absorb_tails(
    mean: Any,
    covariance: Any,
    size: int,
    term: tuple[int, int],
    factor: Factor,
    g: float,
    work: Any,
) -> Any:
    """As `absorb_factor`, for the heavy tails. The term must lie within the first `size`."""
    if not has_tails(factor):
        return 0.0
    width = term[1] - term[0]
    tails = tails_of(factor, g, width)
    if width == 1:
        return absorb_lone(mean, covariance, size, term[0], tails, work[0])
    return absorb_wide(mean, covariance, size, term, tails, work)


@kernel
def absorb_factor(
    mean: Any,
    covariance: Any,
    size: int,
    term: tuple[int, int],
    factor: Factor,
    g: float,
    work: Any,
) -> Any:
    """Multiply N(mean, covariance) by one term's factor, less any tails; return the log mass.

    The first `size` coordinates are given the product's mean and covariance.
    """
    first, width = term[0], term[1] - term[0]
    if not vanishes(factor, width):
        return 0.0
    mean_square = 0.0
    for k in range(first, first + width):
        mean_square += (mean[k] * mean[k] + covariance[k, k]) * (1.0 / width)
    if is_polynomial(factor):  # linear in the mean square, so its graph gives its expectation
        log_mass, (slope,), ((bend,),) = moment_factor(mean_square, g, 1.0)
    elif width > 1:
        variance = _variance_of_mean_square(mean, covariance, term)
        log_mass, slope, bend = tilt_group(factor, g, width, mean_square, variance)
    else:
        log_mass, slope, bend = tilt_coefficient(factor, g, mean[first], covariance[first, first])
        column = work[0]
        for i in range(size):
            column[i] = entry(covariance, first, i)
            mean[i] += slope * column[i]
        add_outer(covariance, size, bend, column)
        return log_mass

    pull = work[width]
    for i in range(size):
        pull[i] = 0.0
    for k in range(width):
        column, weight = work[k], mean[first + k] * (2.0 / width)
        for i in range(size):
            column[i] = entry(covariance, first + k, i)
            pull[i] += weight * column[i]
    if width == 1:
        add_outer(covariance, size, 2.0 * slope + 4.0 * bend * mean[first] * mean[first], work[0])
    else:
        add_outer(covariance, size, bend, pull)
        for k in range(width):
            add_outer(covariance, size, slope * (2.0 / width), work[k])
    for i in range(size):
        mean[i] += slope * pull[i]
    return log_mass


@kernel
def factor_skewness(mean: float, sd: float) -> float:
    """Return the skewness of the density θ² times a normal that has this mean and sd."""
    centre, variance = without_factor(mean, sd * sd)
    square = centre * centre
    return float(
        4.0 * centre * (square - 3.0 * variance) * (variance / (sd * (square + variance))) ** 3
    )


@kernel
def _strength(mean: Floats, covariance: Floats, term: Indices) -> float:
    """Return the term's squared t statistic."""
    signal = noise = 0.0
    for i in range(term[0], term[1]):
        signal, noise = signal + mean[i] ** 2, noise + covariance[i, i]
    return signal / noise


@kernel
def _exchange(terms: Indices, one: int, other: int) -> None:
    for end in range(2):
        terms[one, end], terms[other, end] = terms[other, end], terms[one, end]


@kernel
def _put_strongest_first(terms: Indices, mean: Floats, covariance: Floats) -> None:
    """A strong term's factor leaves the distribution nearly normal; so does a wide term's."""
    best, best_rank = 0, (False, -1.0)
    for k in range(len(terms)):
        rank = terms[k, 1] - terms[k, 0] > 1, _strength(mean, covariance, terms[k])
        if rank > best_rank:
            best, best_rank = k, rank
    _exchange(terms, 0, best)


@allocating
def gather_narrowing(fit: Fit, mean: Floats) -> Indices:
    """Move to the front, and return, the terms whose factors are sure to narrow the distribution.

    Any factor but the MOM prior's can widen even a strong coefficient's.
    """
    terms, count = fit.factors, 0
    for k in range(len(terms)):
        is_strong = _strength(mean, fit.covariance, terms[k]) > _ONE_SIDED
        is_wide = terms[k, 1] - terms[k, 0] > 1
        if is_strong if fit.factor.kind == MOM else is_wide and has_tails(fit.factor):
            _exchange(terms, count, k)
            count += 1
    return terms[:count]


@allocating
def _window(mean: Floats, covariance: Floats, centre: int, others: Indices) -> Indices:
    """Return `centre`, then those of the single-column terms `others` most tied to it."""
    window, coupling = np.empty(WINDOW, dtype=np.int64), np.empty(len(others))
    for k in range(len(others)):
        i = others[k, 0]
        explained = entry(covariance, i, centre) ** 2 / covariance[centre, centre]
        coupling[k] = explained / (mean[i] ** 2 + covariance[i, i])
    window[0], size = centre, 1
    while size < min(WINDOW, len(others) + 1):
        closest = 0
        for k in range(len(others)):
            closest = k if coupling[k] > coupling[closest] else closest
        if not coupling[closest] > _UNCOUPLED:
            break
        window[size], coupling[closest], size = others[closest, 0], 0.0, size + 1
    return window[:size]


@inlined
def _coupling(mean: Floats, covariance: Floats, i: int, j: int) -> float:
    squares = (mean[i] ** 2 + covariance[i, i]) * (mean[j] ** 2 + covariance[j, j])
    return float(entry(covariance, i, j) ** 2 / squares)


@kernel
def _coupling_of_weak(terms: Indices, mean: Floats, covariance: Floats) -> float:
    """A weak term of several columns counts in full, because its gamma density is only a guide."""
    total = 0.0
    for one in range(len(terms)):
        if _strength(mean, covariance, terms[one]) < _WEAK:
            total += terms[one, 1] - terms[one, 0] > 1
            for other in range(one):
                if _strength(mean, covariance, terms[other]) < _WEAK:
                    total += _coupling(mean, covariance, terms[one, 0], terms[other, 0])
    return total


@kernel
def _coupling_of_tails(fit: Fit | Factored, mean: Floats) -> float:
    """Sum the squared correlations of coefficients, each as far as it ranges over its tails."""
    total, terms, covariance = 0.0, fit.factors, fit.covariance
    for one in range(len(terms)):
        for other in range(one):
            i, j = terms[one, 0], terms[other, 0]
            if terms[one, 1] + terms[other, 1] == i + j + 2:
                scales = 1.0
                for k in (i, j):
                    scales *= covariance[k, k] * (
                        DEGREES * fit.dispersion[k] + mean[k] ** 2 + covariance[k, k]
                    )
                total += entry(covariance, i, j) ** 2 / math.sqrt(scales)
    return total


@kernel
def entanglement(fit: Fit | Factored, mean: Floats) -> float:
    """Sum the coupling over the pairs of weak coefficients that are closely tied.

    Their signs then change together, and absorbing one factor at a time loses accuracy.
    Other priors' sums are scaled so that 1 is too much. Under the MOM prior,
    a few ties, such as a variable's with its square, do no harm and count as none.
    """
    if not is_polynomial(fit.factor):
        return _coupling_of_weak(fit.factors, mean, fit.covariance) / _MOST_COUPLING
    total, ties, terms, covariance = 0.0, 0, fit.factors, fit.covariance
    for one in range(len(terms)):
        for other in range(one):
            i, j = terms[one, 0], terms[other, 0]
            coupling = _coupling(mean, covariance, i, j)
            if coupling > _TIED and terms[one, 1] + terms[other, 1] == i + j + 2:
                total, ties = total + coupling, ties + 1
    of_tails = _coupling_of_tails(fit, mean) / _MOST_IN_TAILS if has_tails(fit.factor) else 0.0
    return max(total if ties > _FEW_TIES else 0.0, of_tails)


@allocating
def _absorb_all_tails(
    fit: Fit | Factored, terms: Indices, mean: Floats, covariance: Floats, work: Floats
) -> float:
    total = 0.0
    for k in range(len(terms)):
        term, g = (terms[k, 0], terms[k, 1]), fit.dispersion[terms[k, 0]]
        total += absorb_tails(mean, covariance, len(mean), term, fit.factor, g, work)
    return total


@allocating
def absorb_factors(fit: Fit | Factored, terms: Indices, mean: Floats, reorder: bool) -> None:
    """Give `mean` and the fit's covariance the moments they have with these terms' factors."""
    work = room_for_factors(len(mean))
    _absorb_all_tails(fit, terms, mean, fit.covariance, work)
    for k in range(len(terms)):
        if reorder:
            _put_strongest_first(terms[k:], mean, fit.covariance)
        absorb_factor(
            mean,
            fit.covariance,
            len(mean),
            (terms[k, 0], terms[k, 1]),
            fit.factor,
            fit.dispersion[terms[k, 0]],
            work,
        )


@allocating
def log_mean_of_factors(fit: Fit | Factored, mean: Floats, careful: bool) -> float:
    """Return the log expectation of all the factors, for this mean and the fit's covariance.

    Factors are absorbed one at a time, strongest first, so the order of terms does not
    matter. A weak coefficient leaves two modes, which a normal distribution renders
    poorly; if `careful`, what that costs its neighbours' factors is put back.
    """
    terms, mean, covariance = fit.factors.copy(), mean.copy(), fit.covariance.copy()
    for k in range(len(terms) * has_tails(fit.factor)):
        _put_strongest_first(terms[k:], mean, covariance)
    work = room_for_factors(len(mean))
    total = _absorb_all_tails(fit, terms, mean, covariance, work)
    before, after, careful = new_windows(), new_windows(), careful and is_polynomial(fit.factor)
    for k in range(len(terms)):
        _put_strongest_first(terms[k:], mean, covariance)
        start, stop = terms[k, 0], terms[k, 1]
        weak = careful and stop == start + 1 and _strength(mean, covariance, terms[k]) < _WEAK
        window = _window(mean, covariance, start, terms[k + 1 :] if weak else terms[:0])
        if len(window) > 2:
            total += add_window(before, mean, covariance, window)
            total -= math.log(mean[start] ** 2 + covariance[start, start])
        total += absorb_factor(
            mean, covariance, len(mean), (start, stop), fit.factor, fit.dispersion[start], work
        )
        if len(window) > 2:
            total -= add_window(after, mean, covariance, window[1:])
    return total + flush(before) - flush(after)
