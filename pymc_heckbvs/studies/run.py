"""Plan a study, skip what its checkpoint has, and run the rest."""

import contextlib
import hashlib
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import loky
import pandas as pd

from pymc_heckbvs.simulation import simulate
from pymc_heckbvs.studies.checkpoint import Checkpoint, opened
from pymc_heckbvs.studies.definitions import definition
from pymc_heckbvs.studies.findings import Study
from pymc_heckbvs.studies.methods import NAMED, Method, Selector
from pymc_heckbvs.studies.pool import as_finished
from pymc_heckbvs.studies.replicate import Key, Replicate, Simulator, run_replicate, simulated
from pymc_heckbvs.support.arrays import Cluster, Seed
from pymc_heckbvs.support.atomic import PathLike
from pymc_heckbvs.support.cluster import require_cluster
from pymc_heckbvs.support.errors import InputError, SearchWarning, require_choice, require_count
from pymc_heckbvs.support.seeds import whole_seed
from pymc_heckbvs.support.workers import Workers

MOST_RUNS = 1_000_000


def study(
    designs: Mapping[str, Simulator | Mapping[str, Any]],
    methods: Mapping[str, str | Selector] | Iterable[str] = ("default",),
    replicates: int = 200,
    *,
    checkpoint: PathLike | None = None,
    cores: int | None = None,
    cluster: Cluster = None,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> Study:
    """Run each method on simulated data sets of each design, and compare with the truth.

    A method's choice is its median model. Ctrl-C returns the replicates that have finished.

    Parameters
    ----------
    designs
        By name: arguments of `simulate`, or a function like it that takes `random_seed`.
    methods
        Any of "default", "non-local", "local", "spike-and-slab" and "adaptive-lasso". Or by
        name: one of those, a `Method`, or a function of the data and a seed that returns a
        result or a `Submodel`.
    replicates
        Of each design. All methods see the same data sets.
    checkpoint
        A file that keeps each replicate as it finishes. Call again to resume, or to add
        replicates, designs or methods.
    cores
        The number of processes; all cores by default.
    cluster
        A Dask client to run on instead. Neither changes the result.
    random_seed
        With a design's name and a replicate's number, it fixes that replicate's seed. By
        default it is the checkpoint's.
    progressbar
        Whether to show progress on standard error, in a terminal or a notebook.
    """
    simulators, selectors = _simulators(designs), _selectors(methods)
    require_count("replicates", replicates)
    require_count("cores", cores := loky.cpu_count() if cores is None else cores)
    require_cluster(cluster)
    if len(simulators) * len(selectors) * replicates > MOST_RUNS:
        raise InputError(f"Designs times methods times replicates can be at most {MOST_RUNS:,}.")
    # Replicate by replicate, so that a study cut short has every cell equally far.
    planned = [Key(d, m, r) for r in range(replicates) for d in simulators for m in selectors]

    with opened(checkpoint) as kept, Workers(1, progressbar) as progress:
        seed = _agreed_seed(kept, random_seed, simulators, selectors)
        done = kept.finished()
        wanted = [key for key in planned if key not in done]

        def task_for(key: Key) -> Callable[[], Replicate]:
            return partial(
                run_replicate, simulators[key.design], selectors[key.method], key.seed(seed)
            )

        count, failed = len(planned) - len(wanted), 0
        finishing = contextlib.closing(as_finished(task_for, wanted, cores, cluster))
        with contextlib.suppress(KeyboardInterrupt), finishing as finished:
            for key, found in finished:
                replicate = found or Replicate([], error="Its process died.")
                kept.add(key, replicate)
                done[key], count, failed = replicate, count + 1, failed + bool(replicate.error)
                label = f"{count:,} of {len(planned):,} runs"
                label += f", {failed:,} failed" * (failed > 0)
                progress.show(label, count, len(planned))
    findings = Study(planned, done, seed)
    for problem in findings.warnings:
        warnings.warn(problem, SearchWarning, stacklevel=2)
    return findings


def _named(option: str, given: object) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not given or not all(isinstance(x, str) for x in given):
        raise InputError(f"{option} must be a dictionary of one or more, with text as their names.")
    return given


def _simulators(designs: object) -> dict[str, Simulator]:
    simulators = {}
    for name, design in _named("designs", designs).items():
        simulators[name] = partial(simulate, **design) if isinstance(design, Mapping) else design
        try:
            simulated(simulators[name], 0)
        except TypeError as error:
            raise InputError(f"The design {name!r} cannot be simulated: {error}.") from error
    return simulators


def _selectors(methods: Any) -> dict[str, Selector]:
    if not isinstance(methods, Mapping):
        names = (
            methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        )
        methods = {str(name): name for name in names}
    for method in _named("methods", methods).values():
        if not callable(method):
            require_choice("A method", method, NAMED)
    return {name: x if callable(x) else NAMED[x] for name, x in methods.items()}


def _agreed_seed(
    kept: Checkpoint, given: Seed, designs: dict[str, Simulator], methods: dict[str, Selector]
) -> int:
    """Return the study's seed, having checked that the checkpoint is of this study."""
    seed = whole_seed(given)
    if given is None:
        seed = int(kept.remember("random seed", str(seed)))
    kept.require_same("random seed", str(seed))
    for name, design in designs.items():
        kept.require_same(f"design {name!r}", _digest(simulated(design, 0)))
    for name, method in methods.items():
        own = method.spelled_out() if isinstance(method, Method) else method
        kept.require_same(f"method {name!r}", definition(own))
    return seed


def _digest(data: pd.DataFrame) -> str:
    """Few digits, because machines round differently."""
    text = data.head(200).to_csv(float_format="%.4g") + str((data.shape, list(data.attrs)))
    return hashlib.sha256(text.encode()).hexdigest()
