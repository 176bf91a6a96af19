"""Time searches with blanks and sequential replays: `python -m validation.missing_benchmark`."""

import statistics
import time
from collections.abc import Callable

import pymc_heckbvs as hb
from validation.missing_designs import comment_design, linear_design, with_blank_cells

QUIET = {"progressbar": False}


def timed(name: str, job: Callable[[int], object], seeds: int) -> float:
    times = []
    for seed in range(seeds):
        began = time.perf_counter()
        assert not job(seed).warnings
        times.append(time.perf_counter() - began)
    print(f"| {name} | {statistics.median(times):.2f} s | {max(times):.2f} s |", flush=True)
    return statistics.median(times)


def linear(data) -> Callable[[int], object]:
    return lambda seed: hb.LinearBVS("y ~ .", data(seed)).search(random_seed=seed, **QUIET)


def main() -> None:
    rand = hb.datasets.rand()
    formulas = rand.attrs["outcome"], rand.attrs["selection"]
    responses = [formula.split("~")[0].strip() for formula in formulas]

    def heckman(share: float, tolerance: float = 0.01) -> Callable[[int], object]:
        def job(seed: int) -> object:
            model = hb.HeckmanBVS(
                *formulas, with_blank_cells(rand, share, seed, responses), **hb.PAPER
            )
            return model.search(tolerance=tolerance, random_seed=seed, **QUIET)

        return job

    def replay(share: float, rows: int = 100) -> Callable[[int], object]:
        analysis = hb.SequentialBVS("y ~ .", start=19, random_seed=0)
        return lambda seed: analysis.replay(comment_design(seed, share)[:rows], **QUIET)

    for compiling in (heckman(0), heckman(0.05, 0.2), replay(0.4, 20), replay(0, 20)):
        compiling(0)
    print("| Job | Median | Slowest |\n|---|---|---|")
    small = timed(
        "Linear, n = 100, p = 10, half the rows incomplete",
        linear(lambda s: comment_design(s, 0.5)),
        9,
    )
    timed(
        "The same, with 40% of the cells blank",
        linear(lambda s: with_blank_cells(linear_design(s), 0.4, s)),
        5,
    )
    timed(
        "Linear, n = 10,000, p = 50, 10% of the cells blank",
        linear(lambda s: with_blank_cells(linear_design(s, 10_000, 50), 0.1, s)),
        3,
    )
    timed("82 looks, 40% of the rows incomplete", replay(0.4), 3)
    timed("82 looks, complete", replay(0), 3)
    complete = timed("RAND, complete", heckman(0), 9)
    blank = timed("RAND, 5% of the cells blank", heckman(0.05), 3)
    print(f"\nMissingBVS's 5.4 s over ours: {5.4 / small:.0f}")
    print(f"RAND, blank over complete: {blank / complete:.0f}")


if __name__ == "__main__":
    main()
