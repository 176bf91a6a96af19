"""The command's jobs and options. Nothing slow is imported here, so `--help` is instant."""

import argparse
import codecs
from typing import NoReturn

from pymc_heckbvs import __version__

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
    coefficients = job("coefficients", "estimate the coefficients from a saved result")
    predict = job("predict", "predict from a saved result")
    report = job("report", "write the HTML report of a saved result")
    demo = job("demo", "run a search on example data")

    for own in (select, audit, sensitivity, linear, sequential):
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
    for own in (select, linear, sequential, audit, sensitivity, predict):
        _add_file_options(own)
    demo.set_defaults(missing="raise", auxiliary=[])
    for own in (select, linear, audit, sensitivity, demo):
        _add_model_options(own, is_heckman=own is not linear)
        _add_search_options(own, is_heckman=own is not linear)
    _add_model_options(sequential, is_heckman=False)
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
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=_FORMATS, default="table", help="default: table")
    add("--plot", metavar="PATH", help="save the paths as .png, .pdf or .svg")
    add("--save", metavar="PATH", help="save the analysis, for --resume")
    add("--quiet", action="store_true", help="show no progress bar")


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading FILE").add_argument
    add(
        "--type",
        choices=["csv", "tsv", "stata", "excel", "parquet"],
        help="default: by the name's ending, or else csv",
    )
    add("--separator", type=_separator, metavar="C", help="a character, or tab or space")
    add("--decimal", type=_character, metavar="C", help="the decimal mark (.)")
    add("--thousands", type=_character, metavar="C", help="the mark between thousands (none)")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 or utf-16 (utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--skip-rows", type=_count, default=0, metavar="N", help="that come before the names")
    add(
        "--na",
        action="append",
        default=[],
        metavar="MARKER",
        help="another marker of a blank, such as -999; repeatable",
    )
    add("--no-default-na", action="store_true", help="read NA, N/A, NULL, . and the like as text")
    add("--no-value-labels", action="store_true", help="read Stata's codes, not their labels")


def _character(text: str) -> str:
    if len(text) != 1:
        raise argparse.ArgumentTypeError(f"must be one character, not {text!r}")
    return text


def _separator(text: str) -> str:
    return {"tab": "\t", r"\t": "\t", "space": r"\s+"}.get(text) or _character(text)


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"there is no encoding {text!r}") from None


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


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
        help="of the MOM prior (0.05 0.04 0.02)",
    )
    add(
        "--priors",
        nargs="*",
        default=["g"],
        metavar="NAME",
        help="any choices of --prior, --model-prior or --scale-prior (g)",
    )


def _add_model_options(parser: argparse.ArgumentParser, is_heckman: bool) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--prior",
        choices=["mom", "g", *(() if is_heckman else ("population", "mixture"))],
        help="on the coefficients (default: mom, or population for a linear model)",
    )
    add("--g", type=float, metavar="G", help="of any prior but mom (1)")
    add(
        "--epsilon", type=float, metavar="P", help="MOM prior: probability of a small effect (0.05)"
    )
    add(
        "--small-outcome-effect",
        type=float,
        metavar="X",
        help="MOM prior: in error standard deviations (0.1)",
    )
    add(
        "--small-selection-effect",
        type=float,
        metavar="X",
        help="MOM prior: as a change in probability (0.05)",
    )
    add(
        "--model-prior",
        choices=["beta-binomial", "uniform"],
        default="beta-binomial",
        help="default: beta-binomial",
    )
    if is_heckman:
        add("--scale-prior", choices=["gamma", "reference"], default="gamma", help="default: gamma")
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
    add("--seed", type=int, metavar="N", help="makes the search repeatable")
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
        "--tolerance",
        type=float,
        default=0.01,
        metavar="E",
        help="largest Monte Carlo error to accept (0.01)",
    )
    add("--max-sweeps", type=int, metavar="N", help="each chain's budget")
    add(
        "--max-models",
        type=int,
        default=20_000,
        metavar="N",
        help="budget of models scored (20000)",
    )
    add(
        "--sweeps",
        type=int,
        metavar="N",
        help="run this many sweeps of the plain Gibbs scan instead",
    )
    add("--chains", type=int, default=4, metavar="N", help="default: 4")
    add("--cores", type=int, metavar="N", help="default: all")
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=_FORMATS, default="table", help="default: table")
    add("--report", metavar="PAGE", help="also write the search's HTML report")
    add("--save", metavar="PATH", help="also save the search's result, as netCDF")
    add("--quiet", action="store_true", help="show no progress bar")
