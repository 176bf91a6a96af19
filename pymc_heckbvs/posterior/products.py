"""Products with the design matrix over a run of lanes.

The loops work on four lanes or four columns at a time, so that the running totals
stay in the processor's registers.
"""

from pymc_heckbvs.compiled.jit import inlined, kernel
from pymc_heckbvs.compiled.lanes import LaneArray, Lanes, add_to_sum, broadcast, lane_sum
from pymc_heckbvs.support.arrays import Floats, Indices

type Four = tuple[Lanes, Lanes, Lanes, Lanes]
type Span = tuple[int, int]


@inlined
def _zeros() -> Four:
    zero = broadcast(0.0)
    return zero, zero, zero, zero


@inlined
def _add_scaled(total: Four, scale: Lanes, x: Four) -> Four:
    a, b = total[0] + scale * x[0], total[1] + scale * x[1]
    return a, b, total[2] + scale * x[2], total[3] + scale * x[3]


@inlined
def _add_to_sums(total: Four, scale: Lanes, x: Four) -> Four:
    a, b = add_to_sum(total[0], scale, x[0]), add_to_sum(total[1], scale, x[1])
    return a, b, add_to_sum(total[2], scale, x[2]), add_to_sum(total[3], scale, x[3])


@inlined
def _four_lanes(column: LaneArray, first: int) -> Four:
    run = column[first:]
    return run[0], run[1], run[2], run[3]


@inlined
def _four_columns(data: LaneArray, columns: Indices, first: int, stop: int, lanes: Span) -> Four:
    """Past `stop`, the last column is repeated."""
    return (
        data[columns[first]][lanes[0] :],
        data[columns[min(first + 1, stop - 1)]][lanes[0] :],
        data[columns[min(first + 2, stop - 1)]][lanes[0] :],
        data[columns[min(first + 3, stop - 1)]][lanes[0] :],
    )


@inlined
def _at(four: Four, lane: int) -> Four:
    return four[0][lane], four[1][lane], four[2][lane], four[3][lane]


@inlined
def _combination(data: LaneArray, columns: Indices, weights: Floats, span: Span, lane: int) -> Four:
    total = _zeros()
    for j in range(span[0], span[1]):
        total = _add_scaled(total, weights[j], _four_lanes(data[columns[j]], lane))
    return total


@kernel
def combine(
    data: LaneArray, columns: Indices, span: Span, weights: Floats, lanes: Span, out: LaneArray
) -> None:
    """Set `out` to Xb."""
    for lane in range(0, lanes[1] - lanes[0], 4):
        out[lane], out[lane + 1], out[lane + 2], out[lane + 3] = _combination(
            data, columns, weights, span, lanes[0] + lane
        )


@kernel
def row_covariances(
    data: LaneArray,
    columns: Indices,
    left: Span,
    right: Span,
    covariance: Floats,
    lanes: Span,
    out: LaneArray,
) -> None:
    """Set `out` to the diagonal of X V Wᵀ, for V's block below or on the diagonal."""
    for lane in range(0, lanes[1] - lanes[0], 4):
        a, b, c, d = _zeros()
        for i in range(left[0], left[1]):
            x = _four_lanes(data[columns[i]], lanes[0] + lane)
            inner = _combination(
                data, columns, covariance[i], (right[0], min(right[1], i)), lanes[0] + lane
            )
            if left == right:
                inner = _add_scaled(_add_scaled(inner, 1.0, inner), covariance[i, i], x)
            a = a + x[0] * inner[0]
            b = b + x[1] * inner[1]
            c = c + x[2] * inner[2]
            d = d + x[3] * inner[3]
        out[lane], out[lane + 1], out[lane + 2], out[lane + 3] = a, b, c, d


@inlined
def _add_sums(totals: Four, first: int, stop: int, out: Floats) -> None:
    sums = lane_sum(totals[0]), lane_sum(totals[1]), lane_sum(totals[2]), lane_sum(totals[3])
    for k in range(min(4, stop - first)):
        out[first + k] += sums[k]


@kernel
def add_products(
    data: LaneArray, columns: Indices, span: Span, weights: LaneArray, lanes: Span, out: Floats
) -> None:
    """Add Xᵀg to `out`."""
    for j in range(span[0], span[1], 4):
        x, totals = _four_columns(data, columns, j, span[1], lanes), _zeros()
        for lane in range(lanes[1] - lanes[0]):
            totals = _add_scaled(totals, weights[lane], _at(x, lane))
        _add_sums(totals, j, span[1], out)


@kernel
def add_cross_products(
    data: LaneArray,
    columns: Indices,
    left: Span,
    right: Span,
    weights: LaneArray,
    lanes: Span,
    out: Floats,
) -> None:
    """Add Xᵀ diag(h) W to the lower triangle of `out`."""
    for i in range(left[0], left[1], 2):
        x = _four_columns(data, columns, i, left[1], lanes)
        for j in range(right[0], min(right[1], i + 2), 4):
            w, upper, lower = _four_columns(data, columns, j, right[1], lanes), _zeros(), _zeros()
            for lane in range(lanes[1] - lanes[0]):
                upper = _add_to_sums(upper, weights[lane] * x[0][lane], _at(w, lane))
                lower = _add_to_sums(lower, weights[lane] * x[1][lane], _at(w, lane))
            _add_sums(upper, j, min(right[1], i + 1), out[i])
            if i + 1 < left[1]:
                _add_sums(lower, j, min(right[1], i + 2), out[i + 1])
