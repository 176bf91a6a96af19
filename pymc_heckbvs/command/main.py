"""Run the command. Nothing slow is imported until its line has been understood."""

import gc
import io
import os
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import NoReturn

from pymc_heckbvs.command.options import BAD_INPUT, build_parser
from pymc_heckbvs.support.errors import CellError, InputError, ScoringError

NOT_CONVERGED, CONTRADICTED, INTERRUPTED = 3, 4, 130

_EXIT_STATUSES = {
    "converged": 0,
    "confirmed": 0,
    "budget spent": NOT_CONVERGED,
    "inconclusive": NOT_CONVERGED,
    "contradicted": CONTRADICTED,
    "interrupted": INTERRUPTED,
}


def program() -> NoReturn:
    """The command as a process of its own."""
    # Imports create long-lived objects, and collecting among them takes a fifth of a short run.
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a pipe or a file in its code page, which has no ρ.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(argv)
    try:
        from pymc_heckbvs.command.jobs import run

        status = run(options)
        sys.stdout.flush()
    except (InputError, ScoringError, ModuleNotFoundError) as error:
        print(f"heckbvs: error: {_in_the_commands_terms(error, options)}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("heckbvs: error: Out of memory. Use fewer rows or terms.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("heckbvs: interrupted before there was a result", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # as with `| head`; keep Python from flushing again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return _EXIT_STATUSES[status]


def _in_the_commands_terms(error: Exception, options: Namespace) -> str:
    message = (
        " ".join(str(error).splitlines())
        .replace("missing='drop'", "--missing drop")
        .replace("give HeckmanBVS family='probit'", "give --family probit")
        .replace("outcome_unit=", "--outcome-unit ")
        .replace("confidence_set=None", "--confidence-set none")
    )
    message = re.sub(r"Replace (\S+) by a blank", r"Give --na \1 to make it one", message)
    message = re.sub(r"pass real=\[(\S+)\]", r"give --real \1", message)
    if isinstance(error, CellError):
        from pymc_heckbvs.command.reading.files import option_for

        message += option_for(error.cell, vars(options).get("file") or "")
    return message
