"""Bridge sampling for any continuous PyMC model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.transforms import CircularTransform
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import join_nonshared_inputs

from pymc_heckbvs.checks.bridge import BridgeEstimate, bridge
from pymc_heckbvs.support.arrays import Floats, Seed
from pymc_heckbvs.support.errors import InputError
from pymc_heckbvs.support.seeds import generator


def bridge_sample(
    model: pm.Model, idata: xr.DataTree, *, random_seed: Seed = None
) -> BridgeEstimate:
    """Estimate a PyMC model's log marginal likelihood from its posterior draws.

    This is the iterative optimal bridge (Meng and Wong 1996) on the unconstrained scale.
    The standard error allows for autocorrelation. Priors must be normalised for the
    result to be a marginal likelihood, which `pymc.Flat` and an ordered prior are not.

    Parameters
    ----------
    model
        Its free variables must all be continuous.
    idata
        Its `posterior` group holds their draws, as `pymc.sample` returns them.
    random_seed
        Makes the estimate repeatable.

    Returns
    -------
    BridgeEstimate
        With `log_marginal` and its standard error `se`.

    Raises
    ------
    ScoringError
        If the chains or the iteration have not converged.
    """
    rng = generator(random_seed)
    _require_continuous(model)
    if "posterior" not in getattr(idata, "children", ()):
        raise InputError("idata must be a DataTree with a posterior group.")
    values = _unconstrained(model, idata["posterior"].to_dataset())
    chains, length = next(iter(values.values())).shape[:2]
    draws = np.concatenate([x.reshape(chains, length, -1) for x in values.values()], axis=2)
    example = {name: x[0, 0] for name, x in values.items()}
    return bridge(draws, _log_density(model, example), rng)


def _require_continuous(model: pm.Model) -> None:
    if not isinstance(model, pm.Model) or not model.free_RVs:
        raise InputError("model must be a PyMC model with free variables.")
    for variable in model.free_RVs:
        if model.rvs_to_values[variable] in model.discrete_value_vars:
            raise InputError(
                f"{variable.name!r} is discrete. Bridge sampling needs it marginalised out."
            )


def _unconstrained(model: pm.Model, posterior: xr.Dataset) -> dict[str, Floats]:
    """Return the draws of each of the model's value variables, by chain and draw."""
    drawn = []
    for name, shape in model.eval_rv_shapes().items():
        if model.named_vars.get(name) in model.free_RVs:
            if name not in posterior:
                raise InputError(f"idata has no draws of {name!r}, so it is not from this model.")
            drawn.append(posterior[name].transpose("chain", "draw", ...).to_numpy())
            if drawn[-1].shape[2:] != tuple(shape):
                raise InputError(
                    f"{name!r} has shape {drawn[-1].shape[2:]} in idata but "
                    f"{tuple(map(int, shape))} in the model."
                )
    forward = compile_graph(model.free_RVs, [_forward(model, rv) for rv in model.free_RVs])
    by_draw = drawn[0].shape[:2]
    rows = [forward(*(x[at] for x in drawn)) for at in np.ndindex(by_draw)]
    values = {}
    for variable, column in zip(model.free_RVs, zip(*rows, strict=True), strict=True):
        name = model.rvs_to_values[variable].name
        values[name] = np.reshape(column, by_draw + column[0].shape)
        if name in posterior and not _is_circular(model, variable):
            # These are exact where the constrained draws have been rounded to a bound.
            values[name] = posterior[name].transpose("chain", "draw", ...).to_numpy()
        if not np.isfinite(values[name]).all():
            raise InputError(
                f"Some draws of {variable.name!r} are not inside its support. If they were "
                "rounded to a bound, sample with idata_kwargs={'include_transformed': True}."
            )
    return values


def _is_circular(model: pm.Model, variable: Any) -> bool:
    return isinstance(model.rvs_to_transforms[variable], CircularTransform)


def _forward(model: pm.Model, variable: Any) -> Any:
    transform = model.rvs_to_transforms[variable]
    return (
        variable.copy()
        if transform is None
        else transform.forward(variable, *variable.owner.inputs)
    )


def _log_density(model: pm.Model, example: dict[str, Floats]) -> Callable[[Floats], Floats]:
    logp = model.logp()
    for variable in model.free_RVs:
        if _is_circular(model, variable):
            # The density repeats along the line; only one turn counts.
            logp = pt.switch((abs(model.rvs_to_values[variable]) > np.pi).any(), -np.inf, logp)
    values = [model.rvs_to_values[variable] for variable in model.free_RVs]
    (logp,), joined = join_nonshared_inputs(example, [logp], values)
    function = compile_graph([joined], logp)
    return lambda points: np.array([function(point.astype(joined.dtype)) for point in points])
