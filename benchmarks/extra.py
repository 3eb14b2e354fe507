"""Write generated data sets: `python -m benchmarks.extra FOLDER [COVTYPE_TRAIN COVTYPE_TEST]`."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
lazy import pandas as pd
lazy import scipy.sparse
lazy from sklearn import datasets


def blobs(rows, features, classes, per_class, noise, rare_share=None):
    """Gaussian blobs in at most 20 dimensions, rotated into `features` and given some noise."""
    rng = np.random.default_rng(0)
    rank = min(features, 20)
    labels = rng.integers(classes, size=rows)
    if rare_share:
        labels = (rng.random(rows) < rare_share).astype(int)
    centres = rng.normal(size=(classes, per_class, rank))
    points = centres[labels, rng.integers(per_class, size=rows)]
    points += noise * rng.normal(size=(rows, rank))
    rotation = np.linalg.qr(rng.normal(size=(features, rank)))[0].T
    return (points @ rotation + 0.1 * rng.normal(size=(rows, features))).round(3), labels + 1


def documents(rows=25_000, words=200_000, classes=5, length=60):
    """Words with a Zipf-like frequency, an eighth of them from the class's own vocabulary."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=rows)
    drawn = (words ** rng.random((rows, length))).astype(np.int32)
    topical = (rng.random(drawn.shape) < 1 / 8) & (drawn > 100)
    drawn = np.where(topical, drawn - drawn % classes + labels[:, None], drawn).astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * length
    counts = scipy.sparse.csr_matrix((np.ones(drawn.size), drawn.ravel(), starts))
    counts.sum_duplicates()
    counts.data[:] = 0.125
    return counts, labels + 1


def friedman():
    matrix, targets = datasets.make_friedman1(20_000, noise=1.0, random_state=0)
    return matrix.round(4), targets.round(4)


def long_digits():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(25_000, 50))
    return matrix, np.where(matrix[:, 0] * matrix[:, 1] > 0, 1, -1)


def gaussian():
    """2,000 training rows of 1,000 independent features, which a plane just separates."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2500, 1000))
    return matrix, np.sign(matrix @ rng.normal(size=1000) + 8 * rng.normal(size=2500))


def embeddings():
    """Rows of unit length in 20 classes, with a falling spectrum and a common mean."""
    rng = np.random.default_rng(0)
    labels, turn = rng.integers(20, size=6250), np.linalg.qr(rng.normal(size=(768, 768)))[0]
    matrix = rng.normal(size=(6250, 768)) + 0.5 * rng.normal(size=(20, 768))[labels]
    matrix = matrix * np.arange(1, 769) ** -0.5 @ turn + 0.1 * rng.normal(size=768)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True), labels


def makers():
    return {
        "tall": partial(blobs, 125_000, 10, 2, 30, 0.5),
        "wide-dense": partial(blobs, 2_500, 1_500, 3, 8, 1.0),
        "gaussian": gaussian,
        "embeddings": embeddings,
        "wide-sparse": documents,
        "many-class": partial(blobs, 15_000, 20, 150, 2, 0.7),
        "thousand-class": partial(blobs, 15_000, 20, 1000, 1, 0.6),
        "imbalanced": partial(blobs, 60_000, 12, 2, 10, 0.7, rare_share=0.01),
        "friedman": friedman,
        "long-digits": long_digits,
    }


def write_split(matrix, targets, stem):
    """A shuffled 80/20 split. The test file comes last, and marks the pair as whole."""
    order = np.random.default_rng(0).permutation(len(targets))
    unfinished = stem.with_name("partial")
    for part, chosen in zip(("train", "test"), np.split(order, [len(order) * 4 // 5]), strict=True):
        rows = scipy.sparse.csr_matrix(matrix[chosen])
        starts, indices, values = rows.indptr.tolist(), rows.indices + 1, rows.data
        entries = list(map("{}:{!r}".format, indices.tolist(), values.tolist(), strict=True))
        with unfinished.open("w") as file:
            for row, target in enumerate(targets[chosen].tolist()):
                print(target, " ".join(entries[starts[row] : starts[row + 1]]), file=file)
        unfinished.replace(f"{stem}.{part}")


def write_tenfold(train, test, stem):
    """Ten copies, with each value redrawn from its fourth decimal on. Indices are under 1,000."""
    text, rng = np.fromfile(train, np.uint8), np.random.default_rng(0)
    digit = (text >= ord("0")) & (text <= ord("9"))
    late = np.flatnonzero(digit[3:] & digit[2:-1] & digit[1:-2] & digit[:-3]) + 3
    with open(f"{stem}.train", "wb") as file:
        for _ in range(10):
            text[late] = rng.integers(ord("0"), ord("9") + 1, len(late), np.uint8)
            text.tofile(file)
    shutil.copy(test, f"{stem}.test")


def write_churn(stem, rows=1_600_000):
    """A CSV table of 100 MB, with ids, categories, dates and blanks, and 25 MB to test."""
    rng, count = np.random.default_rng(0), rows * 5 // 4
    table = pd.DataFrame(
        {
            "account": np.char.zfill(rng.permutation(count).astype(str), 7),
            "plan": rng.choice(["Basic", "Plus", "Pro"], count),
            "city": rng.choice(["Köln", "New York", "Oslo", "Paris", "São Paulo"], count),
            "tenure": rng.integers(72, size=count),
            "monthly": rng.gamma(4, 20, count).round(2),
            "income": rng.lognormal(10.5, 0.5, count).round(2),
            "paperless": rng.choice(["Yes", "No"], count),
            "joined": np.datetime64("2020-01-01") + rng.integers(1500, size=count).astype("m8[D]"),
            "balance": rng.normal(0, 900, count).round(2),
        }
    )
    odds = 1.5 * (table.plan == "Basic") - table.tenure / 20 + table.monthly / 50 - 1.5
    odds += 2 * ((table.paperless == "Yes") & (table.balance < 0)) + (table.joined.dt.year > 2022)
    table["churn"] = np.where(rng.logistic(size=count) < 2 * odds, "Yes", "No")
    table.loc[rng.random(count) < 0.1, "income"] = np.nan
    write_table(table, stem)


def write_table(table, stem):
    """An 80/20 split in the table's own order."""
    rows = len(table) * 4 // 5
    for part, chosen in (("train", table[:rows]), ("test", table[rows:])):
        chosen.to_csv(stem.with_name("partial"), index=False)
        stem.with_name("partial").replace(f"{stem}.{part}")


def main(folder, *covtype):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, make in makers().items():
        if not Path(folder, f"{name}.test").exists():
            write_split(*make(), Path(folder, name))
    if not Path(folder, "churn-csv.test").exists():
        write_churn(Path(folder, "churn-csv"))
    if covtype and not Path(folder, "covtype-tenfold.test").exists():
        write_tenfold(*covtype, Path(folder, "covtype-tenfold"))


if __name__ == "__main__":
    main(*sys.argv[1:])
