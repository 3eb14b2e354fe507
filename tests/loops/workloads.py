"""Small jobs that between them call every exported loop.

`python -m tests.loops.workloads FILE` saves their results, and the names of the loops that ran.
Each job is a generator of arrays, and is listed under how closely builds must agree on it.
"""

import re
import sys
from pathlib import Path

import numpy as np

from csvm import loops
from csvm.features.columns import Columns
from csvm.features.kernels.blocks import Layout, Panel
from csvm.features.kernels.forms import Kernel
from csvm.features.kernels.matern import matern, matern_panels
from csvm.features.maps import fourier
from csvm.features.maps.powerset import PowerSet
from csvm.features.trees import Grower, Shape
from csvm.files.printing import RowPrinter
from csvm.files.table import scan_text
from csvm.learn.selection.folds import Shuffler
from csvm.model.kernel import KernelMachine
from csvm.rows import DenseRows, first_equal
from csvm.solvers.ridge import Ridge
from csvm.solvers.smo.cache import CachedGram
from csvm.solvers.smo.duals import Duals
from csvm.solvers.smo.gram import ComputedGram, stacked
from tests.support import blobs, fitted, raw

FOLDER = Path(loops.__file__).parent
EXACT, ROUNDING, CONVERGENCE = 0, 1e-4, 0.02
JOBS = {}


def job(tolerance):
    return lambda function: JOBS.setdefault(function.__name__, (function, tolerance))


def modules():
    """Those that the build compiles."""
    recipe = (Path(__file__).parents[2] / "src/csvm/loops/meson.build").read_text()
    return re.findall(r"^  '(\w+)': \[", recipe, re.M)


def exports():
    for module in modules():
        source = (FOLDER / f"{module}.py").read_text()
        for name in sorted(set(re.findall(r"^# pythran export (\w+)", source, re.M))):
            yield module, name


def scattered(rows, width, share):
    rng = np.random.default_rng(0)
    return rng.random((rows, width)) * (rng.random((rows, width)) < share)


def scores(matrix, targets, **options):
    return fitted(matrix, targets, **options).scores(raw(matrix))


@job(EXACT)
def text():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(20, 5)) * 10.0 ** rng.integers(-30, 30, (20, 5))
    line = RowPrinter(np.arange(1, 7, dtype=np.int32), 8).text(b"1\n" * 20, raw(matrix))
    yield line
    yield scan_text(line).rows.values


@job(EXACT)
def equal_rows_and_shuffles():
    matrix = np.random.default_rng(0).integers(-1, 2, (60, 3))
    for rows in (raw(matrix), raw(matrix, sparse=False)):
        yield rows.fingerprints()
        yield first_equal(rows)
    yield Shuffler().shuffled(np.arange(50))


@job(ROUNDING)
def products():
    for dtype in (np.float32, np.float64):
        rows = DenseRows(scattered(20, 30, 0.4)).to_sparse().astype(dtype)[np.arange(19, 0, -1)]
        for columns in (1, 19):
            yield rows.transposed_dot(rows.dot(scattered(30, columns, 1).astype(dtype)))


@job(ROUNDING)
def kernel_blocks():
    for name in ("rbf", "laplacian", "cauchy", "chi2", "js"):
        for matrix in (scattered(12, 5, 0.9), scattered(12, 600, 0.01)):
            rows = Columns(np.arange(matrix.shape[1], dtype=np.int32)).apply(DenseRows(matrix))
            for dtype in (np.float32, np.float64):
                panel = Panel.of(Kernel(name, 0.3), rows.to_sparse(), dtype)
                yield stacked(panel.own_matrix(), np.array([[3, 1, 4]]))
                yield Panel(panel.points).times(panel.points, np.arange(5), np.ones((2, 12)))
    rows = DenseRows(np.sign(scattered(12, 300, 0.05) - scattered(12, 300, 0.05)[::-1]))
    rows.values[3] = 1  # More than one run of counts.
    for dtype in (np.float32, np.float64):
        yield Panel.of(Kernel("rbf", 0.01), rows.to_sparse(), dtype).block(rows)
    rows, kernel = DenseRows(scattered(21, 5, 1)), Kernel("rbf", 0.3)
    for single in (False, True):
        cached = CachedGram.of(
            ComputedGram(Layout.of(kernel, rows), rows, np.arange(21), single), 9
        )
        yield cached.times(np.arange(21), np.arange(0, 21, 2), scattered(2, 11, 1))
        yield cached.matrix()
    tile, out = scattered(19, 5, 1), np.zeros((24, 24))
    loops.load("kernels").mirror(tile, out, 2, 3)
    yield out


@job(ROUNDING)
def maps():
    rows, rng = raw(scattered(10, 40, 0.15)), np.random.default_rng(0)
    dense = fourier.fit_fourier(Kernel("rbf", 0.5), rows, 41, rng)
    pool = rng.normal(size=2**fourier.POOL_BITS + 20).astype(np.float32)
    yield dense.apply(rows).values
    yield fourier.HashedFourier(dense.kernel, dense.columns, None, 40, pool).apply(rows).values
    yield PowerSet.fit(Kernel("poly", 0.5, 2, 1.0), rows).apply(rows).to_array(float)


@job(ROUNDING)
def kernel_ridge():
    points = 3 * scattered(70, 4, 1).astype(np.float32)
    yield matern(points[:5], points, derivative=True)
    yield Ridge(matern_panels(points), np.ones(70, np.float32), points[:, :2]).coefficients


@job(ROUNDING)
def trees():
    """Sums of eighths are exact in any order, so that every build chooses the same cuts."""
    rng = np.random.default_rng(0)
    points = np.hstack([rng.normal(size=(300, 3)), rng.random((300, 4)) < 0.2]).astype(np.float32)
    residuals = np.round(8 * (points @ rng.normal(size=(7, 3)) * 3)).T / 8
    channels = np.vstack([np.ones(300), residuals]).astype(np.float32, order="C")
    shapes, pool = [Shape(6, True), Shape(6, False)], np.arange(300, dtype=np.uint32)
    grown = Grower(points).grow(shapes, [channels] * 2, pool, np.arange(7), 0.6, 1.5, rng)
    yield from (grown.columns, grown.thresholds, grown.children, grown.leaves(points))


@job(ROUNDING)
def leaf_sweeps():
    rng, real = np.random.default_rng(0), np.float32
    dense, rare = scattered(20, 19, 1).astype(real), raw(scattered(20, 5, 0.3)).astype(real)
    leaves = rng.integers(9, size=(20, 3), dtype=np.int32)
    for outputs, regress in ((1, True), (1, False), (19, False)):
        targets = np.sign(rng.normal(size=(20, outputs))).astype(real)
        shapes = (20, outputs), (9, outputs), (outputs, 20), (rare.width, outputs)
        state = [np.zeros(shape, real) for shape in shapes]
        loops.load("leaves").sweep(
            np.arange(40, dtype=np.uint32) % 20, leaves, np.ones(3, real), (0.1, 0.25, 0.01), dense,
            rare.starts, rare.indices, rare.values, np.full(20, 3, real), targets,
            np.ones(20, real), regress, *state, np.empty(outputs, real),
        )  # fmt: skip
        yield from state


@job(CONVERGENCE)
def dual_descent():
    matrix, labels = blobs(70, 3)
    matrix[:, 0] = np.exp(2 * matrix[:, 0]).clip(max=30)
    yield scores(matrix, labels, clusters=4, overlap=2, lam=1, distance="plain", tol=1e-4)
    yield scores(matrix, labels, paper=True, clusters=3, C=0.05, tol=1e-4)
    yield scores(matrix, labels, svm_type=3, clusters=1, tol=1e-4)
    yield scores(scattered(70, 6000, 0.004), labels, clusters=1, scale=True, tol=1e-4)


@job(CONVERGENCE)
def other_linear_solvers():
    matrix, labels = blobs(40, 3)
    for rows in (matrix, matrix * (matrix > 0.5)):
        for solver in (4, 5, 6):
            yield scores(rows, labels, liblinear=True, svm_type=solver, C=0.3, bias=1, tol=1e-3)
    matrix, labels = scattered(150, 400, 0.01), np.arange(150) % 2
    yield scores(matrix, labels, liblinear=True, svm_type=5, C=2, tol=1e-4)


@job(CONVERGENCE)
def pair_steps():
    matrix, labels = blobs(70, 3, classes=2)
    yield scores(matrix, labels, kernel="rbf", map="exact", cache_size=0.001)
    yield scores(matrix[:20], labels[:20], kernel="rbf", map="exact", svm_type=4, tol=1e-7)
    rows, labels = DenseRows(matrix), np.arange(32) < 16
    gram = ComputedGram(Layout.of(Kernel("rbf", 0.3), rows), rows, np.arange(70), True)
    signs = np.tile(2.0 * labels - 1, (2, 1))
    steps = np.zeros(2, np.int64)
    duals = Duals(0 * signs, signs.copy(), signs.clip(max=0), signs.clip(0), 0.0, 32, steps)
    duals.descend_on_points(gram.convert(), np.arange(64).reshape(2, 32), 1e-3, 1000)
    yield duals.neg_grad


@job(CONVERGENCE)
def votes():
    rng, count = np.random.default_rng(0), 64
    vectors = DenseRows(rng.normal(size=(count, 2))).to_sparse()
    weights, rho = rng.normal(size=(count, count - 1)), np.zeros(count * (count - 1) // 2)
    machine = KernelMachine(Kernel("rbf", 0.5), vectors, weights, rho, np.ones(count, np.int64))
    yield machine.winners(vectors[:4])


def main(path):
    called = set()

    def watched(module, name):
        loop = getattr(loops.load(module), name)

        def call(*arguments):
            called.add(f"{module}.{name}")
            return loop(*arguments)

        return call

    for module, name in exports():
        setattr(loops.load(module), name, watched(module, name))
    with np.errstate(over="ignore"):  # Hashes wrap around.
        results = {
            f"{name} {number}": array
            for name, (function, _) in JOBS.items()
            for number, array in enumerate(function())
        }
    compiled = [module for module in modules() if loops.is_compiled(module)]
    np.savez(path, called=sorted(called), compiled=compiled, **results)


if __name__ == "__main__":
    main(sys.argv[1])
