"""Write data sets that need gigabytes of memory: `large.py FOLDER [ROWS]`.

Every number has a fixed width, so that NumPy can write the text as one matrix of bytes.
"""

import sys
from pathlib import Path

import numpy as np

TEST_ROWS, ROWS_AT_ONCE = 200_000, 100_000
FIELDS, FEATURES = 30, 24


def digits(numbers, width):
    """(..., width) bytes of whole numbers, with leading zeros."""
    places = [numbers // 10**place % 10 for place in range(width - 1, -1, -1)]
    return np.stack(places, axis=-1).astype(np.uint8) + ord("0")


def lines(positive, *pieces):
    """A label, and then an entry from each column of the pieces, which are bytes or text."""
    shape = next(piece.shape[:2] for piece in pieces if not isinstance(piece, bytes))
    pieces = [np.frombuffer(one, np.uint8) if isinstance(one, bytes) else one for one in pieces]
    entries = np.concatenate([np.broadcast_to(one, (*shape, one.shape[-1])) for one in pieces], 2)
    labels = np.where(positive[:, None], *np.frombuffer(b"+1-1", np.uint8).reshape(2, 2))
    return np.hstack([labels, entries.reshape(shape[0], -1), np.full((shape[0], 1), 10, np.uint8)])


def dense(rng, rows):
    """24 features, and a smooth, noisy boundary in a few mixtures of them."""
    fixed = np.random.default_rng(1)
    mixing, turns = fixed.normal(size=(8, FEATURES)) / 3, fixed.normal(size=(8, 12)) / 2
    hidden = rng.normal(size=(rows, 8))
    values = np.rint(1000 * (5 + hidden @ mixing + 0.2 * rng.normal(size=(rows, FEATURES))))
    values = values.clip(1, 9999).astype(np.int32)
    odds = 3 * np.sin(hidden @ turns + np.arange(12)) @ fixed.normal(size=12)
    names = np.broadcast_to(digits(np.arange(1, FEATURES + 1), 2), (rows, FEATURES, 2))
    entries = b" ", names, b":", digits(values // 1000, 1), b".", digits(values % 1000, 3)
    return lines(rng.logistic(size=rows) < odds, *entries)


def clicks(rng, rows):
    """30 one-hot fields with a million levels among them, of Zipf-like frequency."""
    sizes = np.geomspace(4, 320_000, FIELDS).astype(np.int32)
    effects = 0.35 * np.random.default_rng(1).normal(size=sizes.sum() + 1)
    levels = (sizes ** rng.random((rows, FIELDS))).astype(np.int32) + np.cumsum(sizes) - sizes
    odds = effects[levels].sum(axis=1) - 1
    return lines(rng.logistic(size=rows) < odds, b" ", digits(levels.astype(np.int32), 7), b":1")


def write(make, rows, stem):
    rng = np.random.default_rng(0)
    for part, count in (("train", rows), ("test", TEST_ROWS)):
        with stem.with_name("partial").open("wb") as file:
            for done in range(0, count, ROWS_AT_ONCE):
                make(rng, min(ROWS_AT_ONCE, count - done)).tofile(file)
        stem.with_name("partial").replace(f"{stem}.{part}")


def main(folder, rows=7_000_000):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for make in (dense, clicks):
        if not Path(folder, f"{make.__name__}.test").exists():
            write(make, int(rows), Path(folder, make.__name__))


if __name__ == "__main__":
    main(*sys.argv[1:])
