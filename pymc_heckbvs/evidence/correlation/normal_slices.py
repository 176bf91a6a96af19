"""One model's posterior as a few slices at fixed z = atanh ρ, each approximately normal."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.compiled.lanes import WIDTH, aligned_zeros, as_lanes
from pymc_heckbvs.evidence.propagation.nodes import laplace_node, matched_node, move, rate_after
from pymc_heckbvs.evidence.propagation.quadratic import Quadratic, expand, new_fit, new_quadratic
from pymc_heckbvs.evidence.propagation.skewness import skewness_correction
from pymc_heckbvs.evidence.propagation.third_derivatives import count_directions
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class PosteriorOfZ(NamedTuple):
    """Log masses that add up to the marginal likelihood. A singular model has none."""

    z: Floats
    log_mass: Floats
    cautious: bool  # whether the rows had to be matched without the weak terms' factors
    doubtful: bool  # whether the posterior is too far from normal to rely on the masses

    @property
    def log_marginal(self) -> float:
        failed = np.isnan(self.log_mass).any()
        return np.nan if failed else float(np.logaddexp.reduce(self.log_mass))


class Slice(NamedTuple):
    z: float
    weight: float
    log_density: float
    columns: Indices
    mean: Floats
    covariance: Floats
    expansion: Quadratic  # about the mean
    row_skewness: Floats  # in absolute value


def slices(
    problem: Problem,
    model: Mask,
    posterior: PosteriorOfZ,
    expanded: Indices,
    with_skewness: bool,
    at: Floats | None = None,
) -> Iterator[Slice]:
    """Yield `WIDTH` slices, or those `at` given z, expanded in the columns `expanded`."""
    mean, count = np.zeros(0), count_directions(problem.family)
    rule = _gauss_rule(posterior) if at is None else (at, np.ones(len(at)))
    for z, weight in zip(*rule, strict=True):
        cubics = aligned_zeros(3, count * problem.columns.shape[1] * with_skewness)
        for cautious in (True,) if posterior.cautious else (False, True):
            log_density, columns, point, covariance, expansion = _slice(
                problem, model, z, cautious, mean, expanded, cubics
            )
            if not np.isnan(log_density):
                mean = point
                break
        yield Slice(
            z,
            weight,
            log_density,
            columns,
            point,
            symmetric(covariance[:-1, :-1]),
            expansion,
            np.abs(cubics[0]).reshape(count, -1).sum(axis=0),
        )


def _gauss_rule(posterior: PosteriorOfZ) -> tuple[Floats, Floats]:
    """Return the Gauss nodes and weights (Golub and Welsch 1969) of the posterior of z.

    The rule is made in the angle asin ρ, in which the posterior is smooth up to the ends.
    """
    angle = np.arctan(np.sinh(posterior.z))
    basis = [np.exp((posterior.log_mass - posterior.log_marginal) / 2)]
    jacobi = np.zeros((WIDTH + 1, WIDTH + 1))
    for k in range(WIDTH):
        following = angle * basis[k]
        jacobi[k, k] = following @ basis[k]
        for _ in range(2):  # once does not leave it orthogonal in floating point
            following -= (np.array(basis) @ following) @ np.array(basis)
        jacobi[k + 1, k] = np.linalg.norm(following)
        basis.append(following / max(jacobi[k + 1, k], 1e-300))
    nodes, vectors = np.linalg.eigh(jacobi[:WIDTH, :WIDTH])
    return np.arcsinh(np.tan(nodes.clip(angle.min(), angle.max()))), np.maximum(
        vectors[0] ** 2, 1e-300
    )


@entry_point
def _slice(
    problem: Problem,
    model: Mask,
    z: float,
    cautious: bool,
    start: Floats,
    expanded: Indices,
    cubics: Floats,
) -> tuple[float, Indices, Floats, Floats, Quadratic]:
    fit, expansion = new_fit(problem, model, cautious), new_quadratic(problem, expanded)
    if len(start):
        move(fit.point, start, 0.0, start)
    laplace_node(problem, fit, z, 0.3)
    node = matched_node(problem, fit, z, 0.01 if cubics.size else 0.2)
    log_density = node.log_density
    if cubics.size and node.is_matched:
        among_rows, with_factors = skewness_correction(problem, fit, z, as_lanes(cubics))
        log_density += among_rows + with_factors
    move(fit.point, node.mean, 0.0, node.mean)
    expand(problem, fit, z, rate_after(node), expansion)
    return log_density, fit.quadratic.columns, fit.point, fit.covariance, expansion
