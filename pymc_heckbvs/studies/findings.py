"""A study's findings, with labels."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from pymc_heckbvs.estimates.summaries import in_order
from pymc_heckbvs.studies.metrics import METRICS, counts_of, with_errors
from pymc_heckbvs.studies.replicate import Key, Replicate, Verdict
from pymc_heckbvs.support.display import Summarised, Summary, Table

_CELL = ["design", "method"]
_HEADINGS = ("true model", "sensitivity", "specificity", "MCC", "small effect")


class Study(Summarised):
    """How often each method found the truth in each design. Each table is a fresh copy."""

    def __init__(self, planned: Sequence[Key], done: Mapping[Key, Replicate], seed: int) -> None:
        self._cells: dict[tuple[str, str], dict[Key, Replicate]] = {key[:2]: {} for key in planned}
        for key in filter(done.__contains__, planned):
            self._cells[key[:2]][key] = done[key]
        self._planned, self._seed = len(planned), seed

    @property
    def random_seed(self) -> int:
        """Repeats the study, also if none was given."""
        return self._seed

    @property
    def complete(self) -> bool:
        return self._finished == self._planned

    @property
    def table(self) -> pd.DataFrame:
        """The metrics and their `_mcse`, by design, method and equation.

        They rest on `replicates`, which leaves out the `failed` and includes the `warned`.
        """
        return self._table.copy()

    @property
    def replicates(self) -> pd.DataFrame:
        """Each replicate's `seed`, `seconds`, and any `warning` or `error`."""
        rows = [(*key, key.seed(self._seed), *one[1:]) for key, one in self._replicates()]
        columns = [*Key._fields, "seed", *Replicate._fields[1:]]
        return pd.DataFrame(rows, columns=columns).set_index(list(Key._fields))

    @property
    def terms(self) -> pd.DataFrame:
        """Each term's `truth`, `pip` and whether it was `chosen`, in each replicate."""
        rows = [(*key, *verdict) for key, one in self._replicates() for verdict in one.verdicts]
        table = pd.DataFrame(rows, columns=[*Key._fields, *Verdict._fields])
        return table.set_index([*Key._fields, "equation", "term"])

    @property
    def inclusion(self) -> pd.DataFrame:
        """The `rate` at which each term was chosen, its `mcse`, and the mean `pip`."""
        groups = self.terms.groupby([*_CELL, "equation", "term"], sort=False)
        return groups.agg(rate=("chosen", "mean"), mcse=("chosen", "sem"), pip=("pip", "mean"))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences on an interrupt and on failed replicates."""
        found = [
            f"The study was interrupted after {self._finished:,} of {self._planned:,} runs."
        ] * (not self.complete)
        for (design, method), cell in self._cells.items():
            if errors := [one.error for one in cell.values() if one.error]:
                found.append(
                    f"{method} failed on {len(errors):,} of {len(cell):,} replicates of {design}, "
                    f"which its rates leave out. The first error: {errors[0]}"
                )
        return tuple(found)

    def summary(self) -> Summary:
        """Return the findings as text that also displays as HTML in a notebook."""
        by_equation: dict[str, list[list[str]]] = {}
        for (*cell, equation), row in self._table.iterrows():
            rates = [
                "-" if math.isnan(row[m]) else f"{row[m]:.3f} ({row[m + '_mcse']:.3f})"
                for m in METRICS
            ]
            counts = [f"{row[name]:,.0f}" for name in ("replicates", "failed", "warned")]
            by_equation.setdefault(equation, []).append([*cell, *rates, *counts])
        header = (*_CELL, *_HEADINGS, "used", "failed", "warned")
        tables = [
            Table(f"{name.capitalize()} equation (Monte Carlo error)", header, rows, "<<" + ">" * 8)
            for name, rows in by_equation.items()
        ]
        facts = {"Study": f"{self._finished:,} runs, seed {self._seed}"}
        return Summary(self.warnings, facts, tables, ())

    @property
    def _finished(self) -> int:
        return sum(map(len, self._cells.values()))

    def _replicates(self) -> Iterator[tuple[Key, Replicate]]:
        return (pair for cell in self._cells.values() for pair in cell.items())

    @functools.cached_property
    def _table(self) -> pd.DataFrame:
        rows = {}
        for name, cell in self._cells.items():
            used = [one for one in cell.values() if not one.error]
            tally = {
                "replicates": len(used),
                "failed": len(cell) - len(used),
                "warned": sum(bool(one.warning) for one in used),
            }
            equations = sorted({v.equation for one in used for v in one.verdicts})
            for equation in equations or ("outcome", "selection"):
                own = [[v for v in one.verdicts if v.equation == equation] for one in used]
                counts = np.array(list(map(counts_of, own)), dtype=float)
                rows[*name, equation] = with_errors(counts) | tally
        return pd.DataFrame(rows.values(), in_order(rows, [*_CELL, "equation"]))
