"""Each mode beside its peer, as one of rows, width, density and classes grows tenfold at a time.

    python -m benchmarks.sweep [PATTERN]

runs the lines whose "mode shape" matches the pattern, and ends with the worst ratios.
"""

import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets import find_pairs
from benchmarks.jobs import Job, csvm, liblinear, libsvm
from benchmarks.measure import DONE, STOPPED, Run, measure

LIMIT = 10.0  # Seconds. A run that is stopped gives a bound on the ratio, and two give none.
START_UP = 1.0  # A peer that takes fewer seconds says more about start-up than about the shape.


class Shape(NamedTuple):
    rows: int = 10_000
    width: int = 20
    stored: int = 20  # Values in a row.
    classes: int = 2

    def __str__(self) -> str:
        return "{}x{}-stored{}-classes{}".format(*self)


SHAPES = [
    *(Shape(rows=rows) for rows in (1_000, 10_000, 100_000)),
    *(Shape(2_000, width, width) for width in (200, 2_000)),
    *(Shape(5_000, 20_000, stored) for stored in (20, 200)),
    *(Shape(classes=classes) for classes in (30, 300)),
]
RBF = "-c 4 -g 1"
MODES = {
    "exact": (csvm(RBF), libsvm(RBF)),
    "fourier": (csvm(f"{RBF} --map fourier"), libsvm(RBF)),
    "nystroem": (csvm(f"{RBF} --map nystroem"), libsvm(RBF)),
    "local": (csvm(f"{RBF} -k 8"), libsvm(RBF)),
    "paper": (csvm("--paper"), libsvm(RBF)),
    **{f"linear-{s}": (csvm(f"--liblinear -s {s}"), liblinear(f"-s {s}")) for s in (1, 2, 6)},
}


def write(shape: Shape, folder: Path) -> None:
    """Rows of about unit length, from two overlapping clumps for each class."""
    import numpy as np
    import scipy.sparse

    from benchmarks.extra import write_split

    rng, rows = np.random.default_rng(0), shape.rows * 5 // 4
    clumps = rng.integers(2 * shape.classes, size=rows)
    columns = np.tile(np.arange(shape.width), (rows, 1)) if shape.stored == shape.width else None
    if columns is None:  # Frequencies fall as those of words do.
        columns = (shape.width ** rng.random((rows, shape.stored))).astype(int) - 1
    centres = rng.normal(size=(2 * shape.classes, shape.width)) * (20 / shape.stored) ** 0.5
    values = 0.7 * centres[clumps[:, None], columns] + rng.normal(size=columns.shape)
    starts = np.arange(rows + 1) * shape.stored
    matrix = scipy.sparse.csr_matrix((values.ravel() / shape.stored**0.5, columns.ravel(), starts))
    matrix.sum_duplicates()
    matrix.data = matrix.data.round(4)
    write_split(matrix, clumps // 2 + 1, folder / str(shape))


def _figures(run: Run) -> str:
    outcome = f"{100 * run.score:5.1f}%" if run.status == DONE else run.status
    return f"{run.whole:6.2f} s {run.peak_mb:5.0f} MB {outcome:>7}"


def main(pattern: str = "") -> None:
    ratios = []
    for shape in SHAPES:
        modes = [mode for mode in MODES if re.search(pattern, f"{mode} {shape}")]
        if not modes:
            continue
        with tempfile.TemporaryDirectory() as name:
            # In another process: a job's peak memory reads no lower than this one's.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                pool.submit(write, shape, Path(name)).result()
            data, runs = find_pairs(Path(name), Path(name))[str(shape)], dict[Job, Run]()
            for mode in modes:
                for job in MODES[mode]:
                    runs[job] = runs.get(job) or measure(job, data, LIMIT)
                ours, peer = (runs[job] for job in MODES[mode])
                ratio = peer.whole / ours.whole
                bound = ">" * (peer.status == STOPPED) + "<" * (ours.status == STOPPED)
                line = f"{mode:9}{shape!s:33}{_figures(ours)} |{_figures(peer)} {bound}{ratio:.1f}x"
                print(line, flush=True)
                if max(peer.whole, ours.whole) > START_UP and bound != "><":
                    ratios.append((ratio, line))
    print("\nThe worst:", *(line for _, line in sorted(ratios)[:5]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
