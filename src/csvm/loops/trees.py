"""Growing regression trees best first, and finding the leaf of each row.

A node tries one random threshold on every column at once, which vectorises across the columns
(Geurts et al., 2006). It may then search the winning column for that column's best threshold.

What is fitted comes as *channels*, (channels, rows): the rows' weights, and then weighted
residuals. There is an even number of them. Points have a multiple of COLUMNS columns.
A node's `children` entry is its left child, which the right one follows, or else ~its leaf.
"""

import numpy as np

COLUMNS = 16
BINS = 32
DEEPEST = 20  # One-hot columns would make chains, and every row pays for a tree's depth.
ROUTED_AT_ONCE = 256
LEVELS_AT_ONCE = 4  # Dropping the rows that are done takes longer than a level does.


def following(state: int) -> int:
    """The next of a stream of 31-bit random numbers."""
    result: int = (state * 1103515245 + 12345) & 0x7FFFFFFF
    return result


def clear(line: np.ndarray) -> None:
    for at in range(len(line)):
        line[at] = 0


def largest(values: np.ndarray, count: int) -> int:
    top: np.float32 = np.float32(0)
    for at in range(abs(count)):
        top = max(top, values[at])
    for at in range(abs(count)):
        if values[at] == top:
            return at
    return 0


def draw_cuts(
    one: np.ndarray, other: np.ndarray, share: np.float32, ceilings: np.ndarray, cuts: np.ndarray
) -> None:
    """Thresholds between two rows. The ceilings keep them below a column's greatest value."""
    for j in range(len(cuts) & -COLUMNS):
        cuts[j] = min(one[j] + share * (other[j] - one[j]), ceilings[j])


def add_row(point: np.ndarray, cuts: np.ndarray, value: np.float32, sums: np.ndarray) -> None:
    for j in range(len(cuts) & -COLUMNS):
        sums[j] += value if point[j] > cuts[j] else np.float32(0)


def add_four_rows(
    points: np.ndarray,
    rows: np.ndarray,
    at: int,
    cuts: np.ndarray,
    channel: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`add_row` for four rows, so that the sums are stored less often."""
    a = points[rows[abs(at)]]
    b = points[rows[abs(at + 1)]]
    c = points[rows[abs(at + 2)]]
    d = points[rows[abs(at + 3)]]
    of_a: np.float32 = channel[rows[abs(at)]]
    of_b: np.float32 = channel[rows[abs(at + 1)]]
    of_c: np.float32 = channel[rows[abs(at + 2)]]
    of_d: np.float32 = channel[rows[abs(at + 3)]]
    zero: np.float32 = np.float32(0)
    for j in range(len(cuts) & -COLUMNS):
        early: np.float32 = (of_a if a[j] > cuts[j] else zero) + (of_b if b[j] > cuts[j] else zero)
        late: np.float32 = (of_c if c[j] > cuts[j] else zero) + (of_d if d[j] > cuts[j] else zero)
        sums[j] += early + late


def total_of(channel: np.ndarray, rows: np.ndarray, start: int, stop: int) -> np.float32:
    total: np.float32 = np.float32(0)
    for at in range(abs(start), abs(stop)):
        total += channel[rows[at]]
    return total


def sum_above_cuts(
    points: np.ndarray,
    channels: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    cuts: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Each channel's sum over a node's rows, and over those above each column's cut."""
    rest: int = start + ((stop - start) & -4)
    for c in range(len(sums)):
        clear(sums[c])
        totals[c] = total_of(channels[c], rows, start, stop)
        for at in range(abs(rest), abs(stop)):
            add_row(points[rows[at]], cuts, np.float32(channels[c, rows[at]]), sums[c])
    for at in range(start, rest, 4):
        for c in range(len(sums)):
            add_four_rows(points, rows, at, cuts, channels[c], sums[c])


def add_gains(
    weights: np.ndarray, sums: np.ndarray, weight: np.float32, total: np.float32, gains: np.ndarray
) -> None:
    """The fall in squared error, with each side's mean shrunk by a row of residual 0."""
    one: np.float32 = np.float32(1)
    mean: np.float32 = total / (weight + np.float32(1e-20))
    for j in range(len(gains) & -COLUMNS):
        excess: np.float32 = sums[j] - mean * weights[j]
        sizes: np.float32 = (weights[j] + one) * (abs(weight - weights[j]) + one)
        gains[j] += excess * excess * (weight + one + one) / sizes


def drop_lopsided(
    weights: np.ndarray, least: np.float32, most: np.float32, gains: np.ndarray
) -> None:
    for j in range(len(gains) & -COLUMNS):
        room: np.float32 = min(weights[j] - least, most - weights[j])
        gains[j] *= np.float32(1) if room >= 0 else np.float32(0)


def score_cuts(sums: np.ndarray, totals: np.ndarray, least: float, gains: np.ndarray) -> None:
    clear(gains)
    for c in range(1, len(sums)):
        add_gains(sums[0], sums[c], np.float32(totals[0]), np.float32(totals[c]), gains)
    drop_lopsided(sums[0], np.float32(least), np.float32(totals[0] - least), gains)


def fill_bins(
    values: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    low: np.float32,
    inverse: np.float32,
    origin: np.float32,
    first: np.ndarray,
    second: np.ndarray,
    first_bins: np.ndarray,
    second_bins: np.ndarray,
) -> None:
    clear(first_bins)
    clear(second_bins)
    for at in range(abs(start), abs(stop)):
        place: np.uint32 = np.uint32(np.int32((values[at] - low) * inverse + origin) & (BINS - 1))
        first_bins[place] += first[rows[at]]
        second_bins[place] += second[rows[at]]


def sum_later_bins(bins: np.ndarray) -> None:
    later: np.float32 = np.float32(0)
    for back in range(BINS):
        own: np.float32 = bins[abs(BINS - 1 - back)]
        bins[abs(BINS - 1 - back)] = later
        later += own


def sum_above_grid(
    points: np.ndarray,
    channels: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    column: int,
    shift: float,
    values: np.ndarray,
    sums: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Like `sum_above_cuts`, for BINS even cuts of one column, shifted by part of a step."""
    low: np.float32 = np.float32(np.inf)
    high: np.float32 = np.float32(-np.inf)
    for at in range(abs(start), abs(stop)):
        value: np.float32 = points[rows[at], np.uint32(column)]
        values[at] = value
        low = min(low, value)
        high = max(high, value)
    step: np.float32 = np.float32((high - low) / (BINS - 1.01) + 1e-30)
    origin: np.float32 = np.float32(0.99 * shift + 0.005)
    for c in range(0, len(sums), 2):
        fill_bins(
            values, rows, start, stop, low, np.float32(1 / step), origin,
            channels[c], channels[c + 1], sums[c], sums[c + 1],
        )  # fmt: skip
    for c in range(len(sums)):
        sum_later_bins(sums[c])
    for j in range(BINS):
        cuts[j] = low + (np.float32(j + 1) - origin) * step


def middle_of_best(gains: np.ndarray) -> int:
    """Cuts across a gap between values are equally good, and the middle one is safest."""
    first: int = largest(gains, BINS)
    last: int = first
    while last + 1 < BINS and gains[last + 1] == gains[first]:
        last += 1
    return (first + last) // 2


def partition(
    points: np.ndarray,
    rows: np.ndarray,
    spare: np.ndarray,
    start: int,
    stop: int,
    column: int,
    cut: np.float32,
) -> int:
    """Put a node's rows that are above the cut last, and say where they start."""
    left: int = start
    right: int = 0
    for at in range(abs(start), abs(stop)):
        row: np.uint32 = rows[at]
        above: int = int(points[row, np.uint32(column)] > cut)
        rows[abs(left)] = row
        spare[abs(right)] = row
        left += 1 - above
        right += above
    for at in range(abs(right)):
        rows[abs(left + at)] = spare[at]
    return left


# pythran export gather(float32[:, :] order(C), uint32[], int32[], float32[:, :] order(C))
def gather(points: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Copy some rows' values in some columns."""
    for at in range(len(rows)):
        point = points[rows[at]]
        line = out[at]
        for j in range(len(columns)):
            line[j] = point[np.uint32(columns[j])]


def sample_rows(share: float, seed: int, rows: np.ndarray) -> int:
    limit: int = int(share * 2147483648.0)
    state: int = seed
    count: int = 0
    for at in range(len(rows)):
        state = following(state)
        rows[abs(count)] = at
        count += int(state < limit)
    return count


def subtract_from(whole: np.ndarray, part: np.ndarray) -> None:
    for j in range(len(part)):
        part[j] = whole[j] - part[j]


def inherit(
    points: np.ndarray,
    channels: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    parent: int,
    heir: int,
    cuts: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Give a child its parent's cuts, and sums that need only its small sibling's rows."""
    for j in range(cuts.shape[1]):
        cuts[heir, j] = cuts[parent, j]
    sum_above_cuts(points, channels, rows, start, stop, cuts[heir], sums[heir], totals[heir])
    subtract_from(totals[parent], totals[heir])
    for c in range(len(channels)):
        subtract_from(sums[parent][c], sums[heir][c])


# pythran export grow(
#     float32[:, :] order(C), float32[], float32[:, :] order(C), float, float, bool, int,
#     int32[], float32[], int32[],
#     float32[:, :] order(C), float32[:, :, :] order(C), float32[:, :] order(C), float32[],
#     float32[:, :] order(C), float32[:, :] order(C), float32[], uint32[:, :] order(C),
#     int64[:, :] order(C), float32[])
def grow(
    points: np.ndarray,
    ceilings: np.ndarray,
    channels: np.ndarray,
    share: float,
    least: float,
    searched: bool,
    seed: int,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    cuts: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    gains: np.ndarray,
    grid: np.ndarray,
    grid_sums: np.ndarray,
    values: np.ndarray,
    lists: np.ndarray,
    bounds: np.ndarray,
    merits: np.ndarray,
) -> int:
    """Grow a tree on a `share` of the points, until `columns` is full. Counts its nodes.

    A leaf weighs at least `least`, and its `children` entry is -1. The arguments from `cuts` on
    are room to work in, the first three for each node. `grid` holds cuts and their gains, and
    `bounds` each node's first row, last row and depth.
    """
    rows = lists[0]
    bounds[0, 0] = 0
    bounds[0, 2] = 0
    bounds[0, 1] = sample_rows(share, seed, rows)
    state: int = following(seed ^ 0x2545F491)
    count: int = 1
    known: int = 0
    heir: int = -1
    while True:
        for node in range(known, count):
            start: int = bounds[node, 0]
            stop: int = bounds[node, 1]
            children[node] = -1
            merits[node] = 0
            if stop - start < 2 or bounds[node, 2] == DEEPEST or count + 2 > len(columns):
                continue
            for attempt in range(2):  # Two like rows can give cuts that divide nothing.
                if attempt or node != heir:
                    state = following(state)
                    one: int = start + ((state * (stop - start)) >> 31)
                    state = following(state)
                    other: int = start + ((state * (stop - start)) >> 31)
                    state = following(state)
                    part: np.float32 = np.float32(0.05 + state * (0.9 / 2147483648.0))
                    draw_cuts(points[rows[one]], points[rows[other]], part, ceilings, cuts[node])
                    sum_above_cuts(
                        points, channels, rows, start, stop, cuts[node], sums[node], totals[node]
                    )
                score_cuts(sums[node], totals[node], least, gains)
                best: int = largest(gains, len(gains))
                columns[node] = best
                thresholds[node] = cuts[node, best]
                merits[node] = gains[best]
                if merits[node] > 0:
                    break
            # A column of two values is always cut at its ceiling.
            if searched and merits[node] > 0 and thresholds[node] < ceilings[columns[node]]:
                state = following(state)
                sum_above_grid(
                    points, channels, rows, start, stop, int(columns[node]),
                    state / 2147483648.0, values, grid_sums, grid[0],
                )  # fmt: skip
                score_cuts(grid_sums, totals[node], least, grid[1])
                place: int = middle_of_best(grid[1])
                if grid[1, place] >= 0.9999 * merits[node]:
                    thresholds[node] = grid[0, place]
                    merits[node] = grid[1, place]
        known = count
        parent: int = largest(merits, count)
        if count + 2 > len(columns) or merits[parent] <= 1e-12:
            return count
        first: int = bounds[parent, 0]
        last: int = bounds[parent, 1]
        middle: int = partition(
            points, rows, lists[1], first, last, int(columns[parent]),
            np.float32(thresholds[parent]),
        )  # fmt: skip
        merits[parent] = 0
        children[parent] = count
        bounds[count, 0] = first
        bounds[count, 1] = middle
        bounds[count + 1, 0] = middle
        bounds[count + 1, 1] = last
        bounds[count, 2] = bounds[parent, 2] + 1
        bounds[count + 1, 2] = bounds[parent, 2] + 1
        # One-hot columns peel off few rows at a time, and rescanning the rest would be most work.
        heir = -1
        if thresholds[parent] == ceilings[columns[parent]] and last - first > 32:
            right: bool = 2 * middle < first + last
            heir = count + int(right)
            inherit(
                points, channels, rows, first if right else middle, middle if right else last,
                parent, heir, cuts, sums, totals,
            )  # fmt: skip
        count += 2


def step_down(
    points: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    count: int,
) -> None:
    """Move `count` rows a few levels with no branch. A child follows its parent; a leaf stays."""
    for at in range(abs(count)):
        node: np.uint32 = nodes[at]
        point = points[rows[at]]
        for _ in range(LEVELS_AT_ONCE):
            above: np.int32 = np.int32(point[np.uint32(columns[node])] > thresholds[node])
            node = np.uint32(max(np.int32(children[node] + above), np.int32(node)))
        nodes[at] = node


def settle(
    children: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    count: int,
    tree: int,
    leaves: np.ndarray,
) -> int:
    """Write the leaves that `count` rows have reached, and keep the rows that are in none."""
    kept: np.uint32 = np.uint32(0)
    for at in range(abs(count)):
        row: np.uint32 = rows[at]
        node: np.uint32 = nodes[at]
        entry: np.int32 = children[node]
        leaves[row, abs(tree)] = ~entry
        rows[kept] = row
        nodes[kept] = node
        kept += np.uint32(entry >= 0)
    return int(kept)


# pythran export route(
#     float32[:, :] order(C), int32[], int32[], float32[], int32[], int32[:, :] order(C))
def route(
    points: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Write each row's leaf in each tree to `leaves`, which is (rows, trees)."""
    rows = np.empty(ROUTED_AT_ONCE, np.uint32)
    nodes = np.empty(ROUTED_AT_ONCE, np.uint32)
    for first in range(0, len(points), ROUTED_AT_ONCE):
        size: int = min(ROUTED_AT_ONCE, len(points) - first)
        for tree in range(len(roots)):
            root: int = roots[tree]
            for at in range(size):
                rows[at] = first + at
                nodes[at] = root
            count: int = size
            while count:
                step_down(points, columns, thresholds, children, rows, nodes, count)
                count = settle(children, rows, nodes, count, tree, leaves)
