"""The command's jobs and options. Nothing slow is imported here, so `--help` is instant."""

import argparse
from typing import NoReturn

from pymc_heckbvs.command.file_options import add_file_options
from pymc_heckbvs.command.group import Group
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
        sentence = f"{purpose[0].upper()}{purpose[1:]}."
        return jobs.add_parser(name, help=purpose, description=sentence)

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
    Group(coefficients).switch("--conditional", "given that each term is in the model")
    _add_prediction_options(predict)
    report.add_argument("report", metavar="PAGE", help="the HTML file to write")
    for own, default in ((coefficients, "table"), (predict, "csv")):
        Group(own).number("--level", 0.95, "LEVEL", "of the intervals")
        Group(own).choice("--format", _FORMATS, default)
    examples, extra = ["simulated", "rand", "mroz"], "the others need the 'datasets' extra"
    Group(demo).choice("name", examples, "simulated", extra, nargs="?")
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
    own, add = Group(parser), parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, Stata, Excel or Parquet; - for standard input")
    examples = {"--outcome": "wage ~ educ + exper", "--selection": "works ~ educ + kids"}
    for flag in ["--outcome"] if is_linear else examples:
        add(flag, required=not is_resumable, metavar="FORMULA", help=f"such as '{examples[flag]}'")
    own.choice("--missing", ["integrate", "drop", "raise"], "integrate", "for blank covariates")
    own.repeated("--auxiliary", "COLUMN", "tells about the blanks, but is no candidate")
    real = "looks like a code for a blank, such as -999, but is real"
    own.repeated("--real", "VALUE", real, type=float)


def _add_linear_options(parser: argparse.ArgumentParser) -> None:
    own = Group(parser, "blanks")
    own.choice("--estimator", ["joint", "average"], "joint")
    own.number("--imputations", int, "N", "for the average (500)")


def _add_sequential_options(parser: argparse.ArgumentParser) -> None:
    own, sets = Group(parser, "looks"), ["auto", "e-process", "arnold-ly", "none"]
    own.number("--every", int, "N", "look after each N rows (default: at the end)")
    own.number("--start", int, "N", "rows for the first look (20; 100 with --selection)")
    own.number("--alpha", 0.1, "P", "of the confidence set")
    kinds = "that is e-process for a linear model; arnold-ly is a heuristic"
    own.choice("--confidence-set", sets, "auto", kinds)
    own.number("--rate", 0.3, "X", "the heuristic's lambda")
    own.number("--tolerance", 0.02, "E", "of each look")
    own.number("--seed", int, "N", "makes the looks repeatable")
    own.add(
        "--resume", metavar="PATH", help="add the rows to this saved analysis, with its options"
    )
    output = _add_output_options(parser)
    output.add("--plot", metavar="PATH", help="save the paths as .png, .pdf or .svg")
    output.add("--save", metavar="PATH", help="save the analysis, for --resume")


def _add_prediction_options(parser: argparse.ArgumentParser) -> None:
    own = Group(parser)
    own.add(
        "file", nargs="?", metavar="FILE", help="the rows to predict (default: the fitted rows)"
    )
    kinds = ["unconditional", "selected", "unselected", "observed", "probability", "mills"]
    own.choice("--kind", kinds, "unconditional")
    own.switch("--natural-scale", "predict exp(y), for a logged outcome")


def _add_audit_options(parser: argparse.ArgumentParser) -> None:
    own = Group(parser, "audit")
    own.number("--models", 10, "N", "how many to check")
    own.number("--max-error", 0.1, "E", "in a log marginal")
    own.add("--plot", metavar="PATH", help="save the plot as .png, .pdf or .svg")


def _add_sensitivity_options(parser: argparse.ArgumentParser) -> None:
    own = Group(parser, "sensitivity")
    own.number("--epsilons", [0.05, 0.04, 0.02], "P", "of a non-local prior", nargs="*")
    names = "paper, or any choices of --prior, --model-prior or --scale-prior (paper g)"
    own.add("--priors", nargs="*", default=["paper", "g"], metavar="NAME", help=names)


def _add_model_options(parser: argparse.ArgumentParser, is_heckman: bool) -> None:
    own, priors = Group(parser, "model"), ["scaled", "mom", "emom", "imom", "tmom", "g"]
    own.switch("--paper", "take the published priors as the defaults")
    priors += [] if is_heckman else ["total-effect", "population", "mixture"]
    usual = "on the coefficients (default: scaled, or total-effect for a linear model)"
    own.choice("--prior", priors, None, usual)
    own.number("--g", float, "G", "of a local prior (1)")
    for flag, name, text in (
        ("--epsilon", "P", "probability of a small effect (0.05; scaled 0.04; tmom 0.02)"),
        ("--small-outcome-effect", "X", "in error standard deviations (0.1)"),
        ("--small-selection-effect", "X", "as a change in probability (0.05)"),
    ):
        own.number(flag, float, name, f"non-local priors: {text}")
    usual = "default: paired, or beta-binomial for a linear model"
    own.choice("--model-prior", ["paired", "beta-binomial", "uniform"], None, usual)
    if is_heckman:
        uses = "t for heavy tails; probit for a 0/1 outcome"
        own.choice("--family", ["normal", "t", "probit"], "normal", uses)
        own.choice("--scale-prior", ["gamma", "reference"], "gamma")
    _add_term_options(own)


def _add_term_options(own: Group) -> None:
    own.repeated("--force", "TERM", "keep a term in each equation that has it")
    own.repeated("--force-outcome", "TERM", "keep a term in the outcome")
    own.repeated("--force-selection", "TERM", "keep a term in selection")
    own.number("--max-terms", int, "K", "the most free terms in a model")


def _add_search_options(parser: argparse.ArgumentParser, is_heckman: bool) -> None:
    own = Group(parser, "search")
    if is_heckman:
        own.choice(
            "--marginal", ["integrated", "laplace"], "integrated", "laplace is a single mode"
        )
    own.choice("--method", ["auto", "enumerate", "gibbs"], "auto", "that enumerates a small space")
    own.number("--max-models", 20_000, "N", "budget of models scored")
    _add_chain_options(own, "run this many sweeps of the plain Gibbs scan instead")
    _add_result_options(parser)


def _add_chain_options(own: Group, sweeps: str) -> None:
    own.number("--tolerance", 0.01, "E", "largest Monte Carlo error to accept")
    own.number("--max-sweeps", int, "N", "each chain's budget")
    own.number("--sweeps", int, "N", sweeps)
    own.number("--chains", 4, "N", "to run")
    _add_running_options(own)


def _add_running_options(own: Group) -> None:
    own.number("--seed", int, "N", "makes the run repeatable")
    own.number("--cores", int, "N", "default: all")
    own.add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")


def _add_output_options(parser: argparse.ArgumentParser) -> Group:
    own = Group(parser, "output")
    own.choice("--format", _FORMATS, "table")
    own.switch("--quiet", "show no progress bar")
    return own


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    add = _add_output_options(parser).add
    add("--report", metavar="PAGE", help="also write the result's HTML report")
    add("--save", metavar="PATH", help="also save the result, as netCDF")


def _add_comparator_options(slab: argparse.ArgumentParser, lasso: argparse.ArgumentParser) -> None:
    own = Group(slab, "sampler")
    own.number("--outcome-unit", 1.0, "X", "that the priors are for")
    _add_chain_options(own, "run each chain for this many iterations")
    Group(lasso).number("--penalties", 100, "N", "to try")
    for parser in (slab, lasso):
        _add_term_options(Group(parser, "model"))
        _add_result_options(parser)


def _add_study_options(parser: argparse.ArgumentParser) -> None:
    own = Group(parser, "designs, one for each combination")
    own.choice("--scenario", ["0", "1", "2", "3", "exclusion", "outcome-only"], ["1"], nargs="+")
    own.number("--n", [500], "N", "rows", nargs="+")
    own.number("--p", [10], "P", "covariates", nargs="+")
    own.number("--rho", [0.5], "RHO", "the errors' correlation", nargs="+")
    own = Group(parser, "study")
    methods = ["default", "paper", "non-local", "local", "spike-and-slab", "adaptive-lasso"]
    own.choice("--methods", methods, methods[:1], nargs="+")
    own.number("--replicates", 200, "N", "of each design")
    own.add(
        "--checkpoint", metavar="PATH", help="keep finished replicates here, and resume from them"
    )
    _add_running_options(own)
    _add_output_options(parser)
