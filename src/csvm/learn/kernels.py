"""What the exact solver and the maps share: a kernel's defaults and its scaling."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from csvm.base.errors import CsvmError
from csvm.features.kernels.defaults import settle_kernel
from csvm.features.kernels.forms import PRECOMPUTED, Kernel
from csvm.learn.options import LIBSVM_KERNELS, Options
from csvm.learn.preprocess import Prepared, scaled_if_asked
from csvm.learn.problem import Problem
from csvm.model.model import ONE_CLASS
from csvm.rows import Rows

USUAL_KERNEL = "rbf"
_LARGEST_RBF = 1e150  # Squares of larger values, summed, overflow.


def kernel_for(rows: Rows, options: Options) -> Kernel:
    """The options' kernel, with defaults from the rows, which it checks."""
    kernel = settle_kernel(rows, options.kernel, options.gamma, options.degree, options.coef0)
    _check_size(kernel, rows)
    return kernel


def _check_size(kernel: Kernel, rows: Rows) -> None:
    values = rows.values
    largest = float(max(values.max(initial=0), -values.min(initial=0)))
    if kernel.name == "rbf" and largest > _LARGEST_RBF:
        raise CsvmError("the kernel's values overflow. Scale the data (--scale or csvm-scale).")


def _checking_blocks(problem: Problem, check: Callable[[Rows], None]) -> Problem:
    """A sample may lack the row that is to be refused."""
    return replace(problem, whole=problem.whole and problem.whole.map(partial(_checked, check)))


def _checked(check: Callable[[Rows], None], block: Problem) -> Problem:
    check(block.rows)
    return block


def before_scaling(problem: Problem, options: Options, gamma: float) -> tuple[Prepared, Kernel]:
    """Check the raw rows, while a refusal can still quote the file. `gamma` is LIBSVM's default."""
    kernel = Kernel(options.kernel or USUAL_KERNEL)
    if kernel.name == PRECOMPUTED:
        raise CsvmError("--scale and --distance change features, and -t 4 has none.")
    kernel.check_rows(problem.rows)
    if kernel.name in LIBSVM_KERNELS:
        options = replace(options, gamma=options.gamma or gamma)
    return Prepared((), _checking_blocks(problem, kernel.check_rows), options), kernel


def scaled_for_kernel(problem: Problem, options: Options, keep_zeros: bool = False) -> Prepared:
    """--scale. Gamma's default follows the file's largest index, which scaling renumbers."""
    if not options.scale:
        check = partial(_check_size, Kernel(options.kernel or USUAL_KERNEL))
        return Prepared((), _checking_blocks(problem, check), options)
    prepared, kernel = before_scaling(problem, options, 1 / max(problem.rows.width - 1, 1))
    # A one-class SVM of products parts the rows from the origin, which centring would put inside.
    from_origin = problem.task == ONE_CLASS and not kernel.form.distance
    straight = kernel.name == "linear" or (kernel.name == "poly" and options.degree == 1)
    linear = straight and options.clusters in (None, 1)
    keep_zeros = (keep_zeros or kernel.form.histograms or from_origin) and not linear
    return scaled_if_asked(prepared, keep_zeros, linear)
