"""Growing a trie of feature subsets, and walking sparse rows through it.

Nodes are numbered level by level from the root, 0. The children of a node are those from
child_starts[node] to child_starts[node + 1] - 1, and each adds features[child], in rising order.
While the trie grows, a subset's *tails* are the entries that may extend it in the rows that hold
it. Each runs from tails[t, 0] to tails[t, 1] - 1; subset s has those from bounds[s] on.
"""

import numpy as np

SEARCH_COST = 8  # A binary search, in children scanned.


def tally(
    tails: np.ndarray,
    first: int,
    stop: int,
    indices: np.ndarray,
    counts: np.ndarray,
    met: np.ndarray,
) -> int:
    """Count the features in a run of tails, list them in `met`, and say how many there are."""
    distinct: int = 0
    for tail in range(first, stop):
        for entry in range(abs(tails[tail, 0]), abs(tails[tail, 1])):
            feature: np.uint32 = np.uint32(indices[entry])
            if counts[feature] == 0:
                met[distinct] = feature
                distinct += 1
            counts[feature] += 1
    return distinct


# pythran export find_children(int64[], int64[:, :] order(C), int32[], int, int,
#                              int64[:, :] order(C))
def find_children(
    bounds: np.ndarray,
    tails: np.ndarray,
    indices: np.ndarray,
    width: int,
    least: int,
    out: np.ndarray,
) -> int:
    """List (subset, feature, support) for extensions found in `least` rows. Returns how many."""
    counts = np.zeros(width, np.int64)
    met = np.empty(width, np.int64)
    found: int = 0
    for subset in range(len(bounds) - 1):
        distinct: int = tally(tails, bounds[subset], bounds[subset + 1], indices, counts, met)
        for turn in range(distinct):
            feature: int = met[turn]
            if counts[feature] >= least:
                out[found, 0] = subset
                out[found, 1] = feature
                out[found, 2] = counts[feature]
                found += 1
            counts[feature] = 0
    return found


# pythran export split_tails(int64[], int64[:, :] order(C), int32[], int, int,
#                            int64[], int32[], int64[], int64[:, :] order(C))
def split_tails(
    bounds: np.ndarray,
    tails: np.ndarray,
    indices: np.ndarray,
    width: int,
    skip: int,
    child_starts: np.ndarray,
    features: np.ndarray,
    child_bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the children's tails, which begin `skip` entries after the child's own."""
    places = np.zeros(width, np.int64)  # One more than where a feature's next tail goes.
    for subset in range(len(bounds) - 1):
        for child in range(child_starts[subset], child_starts[subset + 1]):
            places[features[child]] = child_bounds[child] + 1
        for tail in range(bounds[subset], bounds[subset + 1]):
            for entry in range(tails[tail, 0], tails[tail, 1]):
                place: int = places[indices[entry]]
                if place:
                    out[place - 1, 0] = entry + skip
                    out[place - 1, 1] = tails[tail, 1]
                    places[indices[entry]] = place + 1
        for child in range(child_starts[subset], child_starts[subset + 1]):
            places[features[child]] = 0


def scan(
    low: int, high: int, features: np.ndarray, row: np.ndarray, nodes: np.ndarray, count: int
) -> int:
    """Append the nodes from `low` to `high` whose feature is in the dense `row`."""
    filled: int = count
    for child in range(abs(low), abs(high)):
        nodes[np.uint64(filled)] = np.int32(child)
        filled += int(row[np.uint32(features[child])] != 0)
    return filled


def search(
    low: int,
    high: int,
    features: np.ndarray,
    indices: np.ndarray,
    first: int,
    stop: int,
    nodes: np.ndarray,
    count: int,
) -> int:
    """Like `scan`, for a row far shorter than the run of nodes: entries `first` to `stop`."""
    filled: int = count
    at: int = low
    for entry in range(first, stop):
        if at < high and features[at] < indices[entry]:
            length: int = high - at
            while length > 1:
                half: int = length >> 1
                at += half * int(features[np.uint64(at + half)] < indices[entry])
                length -= half
            at += 1
        if at < high and features[at] == indices[entry]:
            nodes[filled] = np.int32(at)
            filled += 1
            at += 1
    return filled


def multiply(
    parent: int,
    first: int,
    stop: int,
    nodes: np.ndarray,
    features: np.ndarray,
    row: np.ndarray,
    products: np.ndarray,
) -> None:
    """Extend the product at `parent` to the places from `first` to `stop`."""
    product: float = products[parent]
    for place in range(abs(first), abs(stop)):
        products[place] = product * row[np.uint32(features[np.uint32(nodes[place])])]
    if parent and first < stop and features[nodes[first]] == features[nodes[parent]]:
        products[first] *= np.sqrt(0.5)  # x_i^2 arises once in (x.y)^2, and x_i x_j twice.


def emit(
    first: int,
    stop: int,
    nodes: np.ndarray,
    products: np.ndarray,
    weight: float,
    offset: int,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    for place in range(abs(first), abs(stop)):
        out_indices[np.uint64(offset + place)] = nodes[place]
        out_values[np.uint64(offset + place)] = np.float32(weight * products[place])


# pythran export walk(int64[], int32[], float64[], int64[], int32[], float64[:, :] order(C),
#                     float64[], int32[], float64[], int64[], int32[], float32[])
def walk(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    child_starts: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    dense: np.ndarray,
    nodes: np.ndarray,
    products: np.ndarray,
    lengths: np.ndarray,
    out_indices: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Count each row's nodes in `lengths`, and list them end to end unless the outputs are empty.

    A node's value is the product of its features' values, times weights[row, its level].
    Scratch space: `dense` is a row of zeros; `nodes` and `products` are longer than `features`.
    """
    listing: bool = len(out_indices) > 0
    nodes[0] = 0
    products[0] = 1.0
    filled: int = 0
    for row in range(len(lengths)):
        first: int = starts[row]
        stop: int = starts[row + 1]
        for entry in range(first, stop):
            dense[indices[entry]] = values[entry]
        done: int = 0
        count: int = 1
        for level in range(weights.shape[1]):
            level_end: int = count
            if listing:
                weight: float = weights[row, level]
                emit(done, level_end, nodes, products, weight, filled, out_indices, out_values)
            if level + 1 == weights.shape[1]:
                break
            for place in range(done, level_end):
                node: int = nodes[place]
                if node + 1 < len(child_starts):
                    low: int = child_starts[node]
                    high: int = child_starts[node + 1]
                    grown: int = (
                        scan(low, high, features, dense, nodes, count)
                        if high - low <= SEARCH_COST * (stop - first)
                        else search(low, high, features, indices, first, stop, nodes, count)
                    )
                    if listing:
                        multiply(place, count, grown, nodes, features, dense, products)
                    count = grown
            done = level_end
        lengths[row] = count
        filled += count
        for entry in range(first, stop):
            dense[indices[entry]] = 0.0
