"""One model's posterior as a few slices at fixed z = atanh ρ, each approximately normal."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pymc_heckbvs.compiled.jit import entry_point
from pymc_heckbvs.compiled.lanes import WIDTH, as_lanes
from pymc_heckbvs.evidence.correlation.scan import laplace_node_near
from pymc_heckbvs.evidence.propagation.nodes import Node, matched_node
from pymc_heckbvs.evidence.propagation.skewness import find_cubics
from pymc_heckbvs.posterior.linear_algebra import symmetric
from pymc_heckbvs.posterior.newton import Quadratic, expand, new_fit, new_quadratic
from pymc_heckbvs.posterior.places import places_among
from pymc_heckbvs.posterior.problem import Problem
from pymc_heckbvs.posterior.sites import TAYLOR
from pymc_heckbvs.support import tuning
from pymc_heckbvs.support.arrays import Floats, Indices, Mask


class PosteriorOfZ(NamedTuple):
    """Log masses that add up to the marginal likelihood: none if singular, NaN after a failure."""

    z: Floats
    log_mass: Floats
    nodes: Floats  # that they were interpolated from: rows (z, log density, skewness correction)

    @property
    def log_marginal(self) -> float:
        failed = np.isnan(self.log_mass).any()
        return np.nan if failed else float(np.logaddexp.reduce(self.log_mass))


class Slice(NamedTuple):
    """A normal approximation at one z, and the log posterior there as c + bᵀx − xᵀHx/2.

    That is in any columns, and without the prior's constant and factors.
    """

    node: Node
    columns: Indices  # the model's own
    covariance: Floats
    row_skewness: Floats  # in absolute value
    constant: float
    linear: Floats
    curvature: Floats

    @classmethod
    def near(
        cls, problem: Problem, model: Mask, expanded: Indices, start: Node, z: float, care: Care
    ) -> Slice:
        skewness = np.zeros((len(problem.y) * care.with_skewness, WIDTH))
        node, point, covariance, value, (_, gradient, curvature) = _approximate(
            problem, model, expanded, start, z, care, skewness
        )
        own, centre = problem.prior.columns_of(model), np.zeros(problem.places.z)
        centre[own] = point[:-1]
        centre = centre[expanded]
        gradient = gradient[:-1]
        curvature = symmetric(curvature)[:-1, :-1]
        pull, covariance = np.einsum("ij,j->i", curvature, centre), symmetric(covariance)[:-1, :-1]
        constant = value - (gradient + pull / 2) @ centre
        return cls(node, own, covariance, skewness.ravel(), constant, gradient + pull, curvature)


class Care(NamedTuple):
    tolerance: float
    with_skewness: bool = False
    best: float = math.nan  # a log density, if less care will do the further the start is below it


def origin(problem: Problem, model: Mask) -> Node:
    """No effects, and τ = 1."""
    mean = 1.0 * (problem.prior.columns_of(model) == problem.places.tau)
    return Node(0.0, 0.0, 0.0, 0.0, mean, np.zeros(len(mean)), False, 0.0)


def slices(
    problem: Problem, model: Mask, at: Floats, expanded: Indices, with_skewness: bool = False
) -> Iterator[Slice]:
    """Yield a slice at each z, expanded in these columns."""
    start = origin(problem, model)
    care = Care(tuning.EP_TOLERANCE if with_skewness else tuning.ROUGH_EP_TOLERANCE, with_skewness)
    for z in at:
        yield (piece := Slice.near(problem, model, expanded, start, z, care))
        if math.isfinite(piece.node.log_density):
            start = start._replace(mean=piece.node.mean)


def gauss_rule(posterior: PosteriorOfZ) -> tuple[Floats, Floats]:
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
    z = np.arcsinh(np.tan(nodes.clip(angle.min(), angle.max())))
    return z, np.maximum(vectors[0] ** 2, 1e-300)


@entry_point
def _approximate(
    problem: Problem,
    model: Mask,
    expanded: Indices,
    start: Node,
    z: float,
    care: Care,
    skewness: Floats,
) -> tuple[Node, Floats, Floats, float, Quadratic]:
    fit, expansion = new_fit(problem, model), new_quadratic(places_among(problem.places, expanded))
    best = start.log_density if math.isnan(care.best) else care.best
    node = laplace_node_near(problem, fit, start, z, best)
    if not max(start.log_density, node.log_density) < best - tuning.WORTH_MATCHING:
        node = matched_node(problem, fit, care.tolerance)
    if len(skewness):
        for lane, third in enumerate(find_cubics(problem, fit)[0][0]):
            as_lanes(skewness)[lane % len(skewness)] += abs(third)
    # Not at the node's mean: near ρ = ±1 that one more step can land beyond a wall.
    value = expand(problem, fit, tuning.DAMPED_RATE if node.is_matched else TAYLOR, expansion)
    return node, fit.point, fit.sites.covariance, value - fit.density.log_constant, expansion
