"""The mean of a non-local prior's factors under a normal distribution.

The posterior has a mode on each side of zero for every weak coefficient.
Its mass over all of them is the mass under the prior's normal part times this mean.

Heavy tails are absorbed first, for all the terms. They leave the distribution nearly normal, and
what is then left of their factors is the MOM prior's.
"""

import math
from typing import Any

import numpy as np

from pymc_heckbvs.compiled.jit import allocating, inlined, kernel
from pymc_heckbvs.evidence.non_local.factors import (
    tilt_coefficient,
    tilt_group,
    without_factor,
)
from pymc_heckbvs.evidence.non_local.heavy_tails import absorb_lone, absorb_wide, tails_of
from pymc_heckbvs.evidence.non_local.joint_squares import add_window, flush, new_windows
from pymc_heckbvs.posterior.column_prior import Factor, has_tails, is_polynomial, vanishes
from pymc_heckbvs.posterior.factors import Factors, moment_factor
from pymc_heckbvs.posterior.linear_algebra import add_outer, entry
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices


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
def _window(mean: Floats, covariance: Floats, centre: int, others: Indices) -> Indices:
    """Return `centre`, then those of the single-column terms `others` most tied to it."""
    window, coupling = np.empty(tuning.WINDOW, dtype=np.int64), np.empty(len(others))
    for k in range(len(others)):
        i = others[k, 0]
        explained = entry(covariance, i, centre) ** 2 / covariance[centre, centre]
        coupling[k] = explained / (mean[i] ** 2 + covariance[i, i])
    window[0], size = centre, 1
    while size < min(tuning.WINDOW, len(others) + 1):
        closest = 0
        for k in range(len(others)):
            closest = k if coupling[k] > coupling[closest] else closest
        if not coupling[closest] > tuning.UNCOUPLED:
            break
        window[size], coupling[closest], size = others[closest, 0], 0.0, size + 1
    return window[:size]


@allocating
def _absorb_all_tails(factors: Factors, mean: Floats, covariance: Floats, work: Floats) -> float:
    total = 0.0
    for k in range(len(factors.spans)):
        start, stop = factors.spans[k, 0], factors.spans[k, 1]
        g = factors.dispersion[start]
        total += absorb_tails(mean, covariance, len(mean), (start, stop), factors.factor, g, work)
    return total


@allocating
def absorb_factors(factors: Factors, mean: Floats, covariance: Floats, reorder: bool) -> float:
    """Give a normal distribution the moments that it has with the factors. Return the log mass."""
    factor, terms, work = factors.factor, factors.spans, room_for_factors(len(mean))
    total = _absorb_all_tails(factors, mean, covariance, work)
    for k in range(len(terms)):
        if reorder:
            _put_strongest_first(terms[k:], mean, covariance)
        term, g = (terms[k, 0], terms[k, 1]), factors.dispersion[terms[k, 0]]
        total += absorb_factor(mean, covariance, len(mean), term, factor, g, work)
    return total


@allocating
def log_mean_of_factors(factors: Factors, mean: Floats, covariance: Floats, careful: bool) -> float:
    """Return the log expectation of all the factors under this normal distribution.

    Factors are absorbed one at a time, strongest first, so the order of terms does not
    matter. A weak coefficient leaves two modes, which a normal distribution renders
    poorly; if `careful`, what that costs its neighbours' factors is put back.
    """
    factor, terms, dispersion, floors = factors
    terms, mean, covariance = terms.copy(), mean.copy(), covariance.copy()
    for k in range(len(terms) * has_tails(factor)):
        _put_strongest_first(terms[k:], mean, covariance)
    work = room_for_factors(len(mean))
    total = _absorb_all_tails(Factors(factor, terms, dispersion, floors), mean, covariance, work)
    before, after, careful = new_windows(), new_windows(), careful and is_polynomial(factor)
    for k in range(len(terms)):
        _put_strongest_first(terms[k:], mean, covariance)
        start, stop = terms[k, 0], terms[k, 1]
        weak = careful and stop == start + 1 and _strength(mean, covariance, terms[k]) < tuning.WEAK
        window = _window(mean, covariance, start, terms[k + 1 :] if weak else terms[:0])
        if len(window) > 2:
            total += add_window(before, mean, covariance, window)
            total -= math.log(mean[start] ** 2 + covariance[start, start])
        g = dispersion[start]
        total += absorb_factor(mean, covariance, len(mean), (start, stop), factor, g, work)
        if len(window) > 2:
            total -= add_window(after, mean, covariance, window[1:])
    return total + flush(before) - flush(after)
