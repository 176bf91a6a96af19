"""Carry out a parsed command."""

import sys
import warnings
from argparse import Namespace

import pandas as pd

from pymc_heckbvs import datasets
from pymc_heckbvs.command.output import FORMATS
from pymc_heckbvs.design.files import read_table
from pymc_heckbvs.errors import InputError, SearchWarning
from pymc_heckbvs.model import HeckmanBVS
from pymc_heckbvs.priors import CoefficientPrior, GPrior, MOMPrior
from pymc_heckbvs.search.posterior import Status
from pymc_heckbvs.simulation import simulate


def run(options: Namespace) -> Status:
    """Print the result to standard output, and any doubts about it to standard error."""
    model = HeckmanBVS(
        *_formulas_and_data(options),
        prior=_coefficient_prior(options),
        model_prior=options.model_prior,
        scale_prior=options.scale_prior,
        force=[
            *options.force,
            *(("outcome", term) for term in options.force_outcome),
            *(("selection", term) for term in options.force_selection),
        ],
        max_terms=options.max_terms,
    )
    with warnings.catch_warnings(action="ignore", category=SearchWarning):
        result = model.search(
            marginal=options.marginal,
            method=options.method,
            tolerance=options.tolerance,
            max_sweeps=options.max_sweeps,
            max_models=options.max_models,
            sweeps=options.sweeps,
            chains=options.chains,
            cores=options.cores,
            random_seed=options.seed,
            progressbar=not options.quiet,
        )
    print(FORMATS[options.format](result))
    for warning in result.warnings + (model.notes if options.format == "csv" else ()):
        print(f"heckbvs: warning: {warning}", file=sys.stderr)
    return result.diagnostics.status


def _formulas_and_data(options: Namespace) -> tuple[str, str, pd.DataFrame]:
    if options.job == "select":
        return options.outcome, options.selection, read_table(options.file)
    if options.name == "simulated":
        print(
            "Simulated data: x1 to x5 drive both equations, and x6 to x10 neither.", file=sys.stderr
        )
        return "y ~ .", "s ~ .", simulate(random_seed=0)
    frame = datasets.rand() if options.name == "rand" else datasets.mroz()
    return frame.attrs["outcome"], frame.attrs["selection"], frame


def _coefficient_prior(options: Namespace) -> CoefficientPrior:
    names = ("epsilon", "small_outcome_effect", "small_selection_effect")
    given = {name: getattr(options, name) for name in names if getattr(options, name) is not None}
    if given and options.prior != "mom":
        raise InputError(f"--{next(iter(given)).replace('_', '-')} applies only to --prior mom.")
    return MOMPrior(**given) if options.prior == "mom" else GPrior()
