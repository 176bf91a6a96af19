"""The command's jobs and options. Nothing slow is imported here, so `--help` is instant."""

import argparse
from collections.abc import Callable
from typing import NoReturn

from pymc_heckbvs.command.file_options import add_file_options
from pymc_heckbvs.support.version import __version__

BAD_INPUT = 2
_FORMATS = ["table", "csv", "json", "markdown", "latex"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"heckbvs: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="heckbvs",
        description="Bayesian variable selection in Heckman sample-selection models.",
    )
    parser.add_argument("--version", action="version", version=f"heckbvs {__version__}")
    jobs = parser.add_subparsers(dest="job", required=True)

    def job(name: str, purpose: str) -> argparse.ArgumentParser:
        return jobs.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )

    select = job("select", "find which variables drive the outcome and which drive selection")
    linear = job("linear", "select variables in one linear equation")
    sequential = job("sequential", "follow the evidence as the rows of a file arrive")
    audit = job("audit", "search, then check the best models' scores by bridge sampling")
    sensitivity = job("sensitivity", "search, then search again under other priors")
    slab = job("spike-and-slab", "select by the spike-and-slab sampler instead")
    lasso = job("adaptive-lasso", "select by the adaptive LASSO instead")
    study = job("study", "compare methods on simulated data")
    coefficients = job("coefficients", "estimate the coefficients from a saved result")
    predict = job("predict", "predict from a saved result")
    report = job("report", "write the HTML report of a saved result")
    demo = job("demo", "run a search on example data")

    for own in (select, audit, sensitivity, slab, lasso, linear, sequential):
        _add_input(own, is_resumable=own is sequential, is_linear=own is linear)
    _add_linear_options(linear)
    _add_sequential_options(sequential)
    _add_audit_options(audit)
    _add_sensitivity_options(sensitivity)
    for own in (coefficients, predict, report):
        own.add_argument("result", metavar="RESULT", help="a file written by --save")
    coefficients.add_argument(
        "--conditional", action="store_true", help="given that each term is in the model"
    )
    _add_prediction_options(predict)
    report.add_argument("report", metavar="PAGE", help="the HTML file to write")
    for own, default in ((coefficients, "table"), (predict, "csv")):
        own.add_argument("--level", type=float, default=0.95, help="of the intervals (0.95)")
        own.add_argument("--format", choices=_FORMATS, default=default, help=f"default: {default}")
    demo.add_argument(
        "name",
        nargs="?",
        default="simulated",
        choices=["simulated", "rand", "mroz"],
        help="default: simulated; the others need the 'datasets' extra",
    )
    for own in (select, linear, sequential, audit, sensitivity, slab, lasso, predict):
        add_file_options(own)
    demo.set_defaults(missing="raise", auxiliary=[], real=[])
    for own in (select, linear, audit, sensitivity, demo):
        _add_model_options(own, is_heckman=own is not linear)
        _add_search_options(own, is_heckman=own is not linear)
    _add_model_options(sequential, is_heckman=False)
    _add_comparator_options(slab, lasso)
    _add_study_options(study)
    return parser


def _add_input(parser: argparse.ArgumentParser, is_resumable: bool, is_linear: bool) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Stata, Excel or Parquet; - for standard input")
    examples = {"--outcome": "wage ~ educ + exper", "--selection": "works ~ educ + kids"}
    for flag in ["--outcome"] if is_linear else examples:
        add(flag, required=not is_resumable, metavar="FORMULA", help=f"such as '{examples[flag]}'")
    add(
        "--missing",
        choices=["integrate", "drop", "raise"],
        default="integrate",
        help="what to do about blank covariates (default: integrate over them)",
    )
    add(
        "--auxiliary",
        action="append",
        default=[],
        metavar="COLUMN",
        help="tells about the blanks, but is no candidate; repeatable",
    )
    add(
        "--real",
        action="append",
        type=float,
        default=[],
        metavar="VALUE",
        help="looks like a code for a blank, such as -999, but is real; repeatable",
    )


def _add_linear_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("blanks").add_argument
    add("--estimator", choices=["joint", "average"], default="joint", help="default: joint")
    add("--imputations", type=int, metavar="N", help="for the average (500)")


def _add_sequential_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("looks").add_argument
    add("--every", type=int, metavar="N", help="look after each N rows (default: at the end)")
    add("--start", type=int, metavar="N", help="rows for the first look (20; 100 with --selection)")
    add("--alpha", type=float, default=0.1, metavar="P", help="of the confidence set (0.1)")
    add(
        "--confidence-set",
        choices=["auto", "e-process", "arnold-ly", "none"],
        default="auto",
        help="auto is e-process for a linear model; arnold-ly is a heuristic",
    )
    add("--rate", type=float, default=0.3, metavar="X", help="the heuristic's lambda (0.3)")
    add("--tolerance", type=float, default=0.02, metavar="E", help="of each look (0.02)")
    add("--seed", type=int, metavar="N", help="makes the looks repeatable")
    add("--resume", metavar="PATH", help="add the rows to this saved analysis, with its options")
    add_output = _add_output_options(parser)
    add_output("--plot", metavar="PATH", help="save the paths as .png, .pdf or .svg")
    add_output("--save", metavar="PATH", help="save the analysis, for --resume")


def _add_prediction_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="the rows to predict (default: the fitted rows)")
    add(
        "--kind",
        choices=["unconditional", "selected", "unselected", "observed", "probability", "mills"],
        default="unconditional",
        help="default: unconditional",
    )
    add("--natural-scale", action="store_true", help="predict exp(y), for a logged outcome")


def _add_audit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("audit").add_argument
    add("--models", type=int, default=10, metavar="N", help="how many to check (10)")
    add("--max-error", type=float, default=0.1, metavar="E", help="in a log marginal (0.1)")
    add("--plot", metavar="PATH", help="save the plot as .png, .pdf or .svg")


def _add_sensitivity_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sensitivity").add_argument
    add(
        "--epsilons",
        type=float,
        nargs="*",
        default=[0.05, 0.04, 0.02],
        metavar="P",
        help="of a non-local prior (0.05 0.04 0.02)",
    )
    add(
        "--priors",
        nargs="*",
        default=["paper", "g"],
        metavar="NAME",
        help="paper, or any choices of --prior, --model-prior or --scale-prior (paper g)",
    )


def _add_model_options(parser: argparse.ArgumentParser, is_heckman: bool) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--paper", action="store_true", help="take the published priors as the defaults")
    of_linear = () if is_heckman else ("total-effect", "population", "mixture")
    add(
        "--prior",
        choices=["scaled", "mom", "emom", "imom", "tmom", "g", *of_linear],
        help="on the coefficients (default: scaled, or total-effect for a linear model)",
    )
    add("--g", type=float, metavar="G", help="of a local prior (1)")
    add(
        "--epsilon",
        type=float,
        metavar="P",
        help="non-local priors: probability of a small effect (0.05; scaled 0.04; tmom 0.02)",
    )
    add(
        "--small-outcome-effect",
        type=float,
        metavar="X",
        help="non-local priors: in error standard deviations (0.1)",
    )
    add(
        "--small-selection-effect",
        type=float,
        metavar="X",
        help="non-local priors: as a change in probability (0.05)",
    )
    add(
        "--model-prior",
        choices=["paired", "beta-binomial", "uniform"],
        help="default: paired, or beta-binomial for a linear model",
    )
    if is_heckman:
        add(
            "--family",
            choices=["normal", "t", "probit"],
            default="normal",
            help="t for heavy tails; probit for a 0/1 outcome (default: normal)",
        )
        add("--scale-prior", choices=["gamma", "reference"], default="gamma", help="default: gamma")
    _add_term_options(add)


def _add_term_options(add: Callable[..., object]) -> None:
    for flag, where in (
        ("", "each equation that has it"),
        ("-outcome", "the outcome"),
        ("-selection", "selection"),
    ):
        add(
            f"--force{flag}",
            action="append",
            default=[],
            metavar="TERM",
            help=f"keep a term in {where}; repeatable",
        )
    add("--max-terms", type=int, metavar="K", help="the most free terms in a model")


def _add_search_options(parser: argparse.ArgumentParser, is_heckman: bool) -> None:
    add = parser.add_argument_group("search").add_argument
    if is_heckman:
        add(
            "--marginal",
            choices=["integrated", "laplace"],
            default="integrated",
            help="laplace is a single mode",
        )
    add(
        "--method",
        choices=["auto", "enumerate", "gibbs"],
        default="auto",
        help="auto enumerates a small space",
    )
    add(
        "--max-models",
        type=int,
        default=20_000,
        metavar="N",
        help="budget of models scored (20000)",
    )
    _add_chain_options(add, "run this many sweeps of the plain Gibbs scan instead")
    _add_result_options(parser)


def _add_chain_options(add: Callable[..., object], sweeps: str) -> None:
    add(
        "--tolerance",
        type=float,
        default=0.01,
        metavar="E",
        help="largest Monte Carlo error to accept (0.01)",
    )
    add("--max-sweeps", type=int, metavar="N", help="each chain's budget")
    add("--sweeps", type=int, metavar="N", help=sweeps)
    add("--chains", type=int, default=4, metavar="N", help="default: 4")
    _add_running_options(add)


def _add_running_options(add: Callable[..., object]) -> None:
    add("--seed", type=int, metavar="N", help="makes the run repeatable")
    add("--cores", type=int, metavar="N", help="default: all")
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def _add_output_options(parser: argparse.ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=_FORMATS, default="table", help="default: table")
    add("--quiet", action="store_true", help="show no progress bar")
    return add


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    add = _add_output_options(parser)
    add("--report", metavar="PAGE", help="also write the result's HTML report")
    add("--save", metavar="PATH", help="also save the result, as netCDF")


def _add_comparator_options(slab: argparse.ArgumentParser, lasso: argparse.ArgumentParser) -> None:
    add = slab.add_argument_group("sampler").add_argument
    add("--outcome-unit", type=float, default=1.0, metavar="X", help="that the priors are for (1)")
    _add_chain_options(add, "run each chain for this many iterations")
    lasso.add_argument("--penalties", type=int, default=100, metavar="N", help="to try (100)")
    for own in (slab, lasso):
        _add_term_options(own.add_argument_group("model").add_argument)
        _add_result_options(own)


def _add_study_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("designs, one for each combination").add_argument
    scenarios = ["0", "1", "2", "3", "exclusion", "outcome-only"]
    add("--scenario", nargs="+", choices=scenarios, default=["1"], help="default: 1")
    add("--n", nargs="+", type=int, default=[500], help="rows (500)")
    add("--p", nargs="+", type=int, default=[10], help="covariates (10)")
    add("--rho", nargs="+", type=float, default=[0.5], help="the errors' correlation (0.5)")
    add = parser.add_argument_group("study").add_argument
    methods = ["default", "paper", "non-local", "local", "spike-and-slab", "adaptive-lasso"]
    add("--methods", nargs="+", choices=methods, default=methods[:1], help="default: default")
    add("--replicates", type=int, default=200, metavar="N", help="of each design (200)")
    add("--checkpoint", metavar="PATH", help="keep finished replicates here, and resume from them")
    _add_running_options(add)
    _add_output_options(parser)
