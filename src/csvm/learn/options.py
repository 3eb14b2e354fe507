"""Every training option, declared once for the commands and the Python estimators."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from csvm.base.errors import CsvmError
from csvm.model.metrics import CLASS_SCORES, REGRESSION_SCORES

C_SVC, NU_SVC, ONE_CLASS_SVM, EPSILON_SVR, NU_SVR = range(5)  # LIBSVM's -s.
KERNEL_ONLY = (NU_SVC, ONE_CLASS_SVM, NU_SVR)
LIBSVM_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
OTHER_KERNELS = ("laplacian", "cauchy", "chi2", "intersection", "js", "hellinger", "exp-chi2")
MAPS = ("auto", "exact", "fourier", "nystroem", "additive", "powerset")
DISTANCES = ("plain", "diagonal", "full")
SCORES = (*CLASS_SCORES, *REGRESSION_SCORES)
MOST_CLUSTERS, MOST_OVERLAP, MOST_COMPONENTS, HIGHEST_DEGREE = 1_000_000, 256, 1_000_000, 1000
MOST_EFFORT = 8
LEAST_MEMORY = 200 << 20
_UNITS = "KMGT"


class Values(NamedTuple):
    """What an option takes: numbers of a type that pass a test, and some words."""

    wording: str
    number: type | None = None
    test: Callable[[Any], bool] = lambda value: True
    words: tuple[str, ...] = ()

    def accepts(self, value: Any) -> bool:
        if isinstance(value, str):
            return value in self.words or (self.number is str and self.test(value))
        if self is SIZE:  # Python may give a number of bytes.
            return isinstance(value, Real) and self.test(value)
        if self.number is float:
            return isinstance(value, Real) and -1e308 < float(value) < 1e308 and self.test(value)
        return self.number in (int, bool) and isinstance(value, Integral) and self.test(value)


def whole(low: int, high: int, *words: str) -> Values:
    wording = " or ".join([f"a whole number from {low} to {high}", *words])
    return Values(wording, int, lambda value: low <= value <= high, words)


def one_of(*words: str) -> Values:
    return Values("one of " + ", ".join(words), words=words)


def bytes_in(size: str | float) -> int:
    """Of a size such as 300M or 1.5GB, in powers of 1024; or 0 if it is none."""
    found = re.fullmatch(rf"(\d{{1,18}}(?:\.\d*)?)(?:([{_UNITS}])I?)?B?", str(size).upper())
    return int(float(found[1]) * 1024 ** f" {_UNITS}".index(found[2] or " ")) if found else 0


def size_words(size: float) -> str:
    """As --memory takes it, rounded up."""
    return f"{int(size) >> 30}G" if size % (1 << 30) == 0 else f"{math.ceil(size / (1 << 20))}M"


NUMBER = Values("a number", float)
POSITIVE = Values("a number above 0", float, lambda value: value > 0)
NOT_NEGATIVE = Values("a number of 0 or more", float, lambda value: value >= 0)
SHARE = Values("above 0 and at most 1", float, lambda value: 0 < value <= 1)
PROBABILITY = Values("above 0 and below 1", float, lambda value: 0 < value < 1)
ZERO_OR_ONE = Values("0 or 1", int, lambda value: value in (0, 1))
ADDRESS = Values("an address such as tcp://host:8786", str)
SIZE = Values(
    f"a size such as 300M or 8G, of at least {size_words(LEAST_MEMORY)}",
    str,
    lambda value: bytes_in(value) >= LEAST_MEMORY,
)
FLAG = Values("True or False", bool, lambda value: value in (0, 1))


class Part(NamedTuple):
    """What an option adds to a model, which the originals' text formats cannot hold."""

    wording: str
    way_out: str | None  # None if a range file can stand in for it.
    unless: tuple = ()  # Values that add nothing.
    fitted: bool = True  # To the rows, so that each fold needs its own.


class Declaration(NamedTuple):
    flags: tuple[str, ...]
    values: Values
    help: str
    in_model: bool  # Whether the model's `Options:` line has it. If not, it only shapes the run.
    adds: Part | None


def _option(
    flags: str, values: Values, help: str, in_model: bool = True, adds: Part | None = None
) -> Any:
    declared = Declaration(tuple(flags.split()), values, help, in_model, adds)
    return field(default=False if values is FLAG else None, metadata={"declared": declared})


@dataclass(eq=False, repr=False, kw_only=True)
class Options:
    """What was asked for. None leaves a value to the mode, which settles it."""

    # fmt: off
    svm_type: int | None = _option(
        "-s", whole(0, 21),
        "0 classification (default), 1 nu-SVC, 2 one-class, 3 regression, 4 nu-SVR. "
        "With --liblinear, LIBLINEAR's solver number.")
    kernel: str | None = _option(
        "--kernel -t", one_of(*LIBSVM_KERNELS, *OTHER_KERNELS),
        "The kernel. 0 to 4 stand for the first five; -t 2 is LIBSVM's default.",
        adds=Part("that kernel", "Use -t 0 to 4", LIBSVM_KERNELS, fitted=False))
    map: str | None = _option(
        "--map", one_of(*MAPS), "An explicit map of the kernel, for a linear solver.",
        adds=Part("a kernel map", "Leave out --map", ("exact",)))
    paper: bool = _option("--paper", FLAG, "Gu and Han's formulation, on unscaled rows.")
    liblinear: bool = _option(
        "--liblinear", FLAG, "Take LIBLINEAR's flags and defaults, as csvm-linear does.")
    C: float | None = _option("-c", POSITIVE, "The cost of an error.")
    gamma: float | str | None = _option(
        "-g", NOT_NEGATIVE._replace(wording="a number of 0 or more, or scale", words=("scale",)),
        "The kernel's gamma, or scale for scikit-learn's. Alone, it implies -t 2.")
    degree: int | None = _option(
        "-d", whole(0, HIGHEST_DEGREE), "The polynomial's degree, or the power set's.")
    coef0: float | None = _option("-r", NUMBER, "The constant of poly and sigmoid.")
    nu: float | None = _option("-n", SHARE, "nu, for -s 1, 2 and 4, and LIBLINEAR's 21.")
    epsilon: float | None = _option(
        "-p", NOT_NEGATIVE, "In regression, the error that costs nothing, in the target's units.")
    tol: float | None = _option(
        "-e", POSITIVE, "The stopping tolerance. Without an exact kernel, a relative duality gap.")
    cache_size: float | None = _option(
        "-m", POSITIVE, "MB for exact kernel values. With --liblinear, threads.")
    shrinking: int | None = _option(
        "-h", ZERO_OR_ONE, "Shrinking, as in LIBSVM. The answer is the same.")
    probability: int | None = _option(
        "-b", ZERO_OR_ONE, "1 also fits probabilities, or a regression's intervals.")
    threshold: float | str | None = _option(
        "--threshold", PROBABILITY._replace(
            wording="above 0 and below 1, or f1 or balanced-accuracy",
            words=("f1", "balanced-accuracy")),
        "Of two classes, predict the larger label from this probability up. f1 or "
        "balanced-accuracy chooses the cut on held-out rows.",
        adds=Part("a threshold", "Leave out --threshold"))
    effort: int | None = _option(
        "--effort", whole(1, MOST_EFFORT),
        "About how many times the usual work the default model may do. --tune takes the most.")
    clusters: int | str | None = _option(
        "--clusters -k", whole(1, MOST_CLUSTERS, "auto"),
        "How many clusters: 1 for none, or auto.", adds=Part("clusters", "Leave out -k", (1,)))
    lam: float | None = _option(
        "--lambda", Values("a number from 1e-12 to 1e12", float, lambda x: 1e-12 <= x <= 1e12),
        "The weight of the clusters' own part against the shared part.")
    overlap: int | None = _option(
        "--overlap", whole(1, MOST_OVERLAP), "How many clusters share a row.")
    distance: str | None = _option(
        "--distance", one_of(*DISTANCES), "The learned metric to cluster in.",
        adds=Part("a learned metric", "Leave out --distance", ("plain",)))
    loss: str | None = _option(
        "--loss", one_of("hinge", "squared-hinge"), "The loss.")
    components: int | None = _option(
        "--components", whole(1, MOST_COMPONENTS), "The columns of a Fourier or Nystroem map.")
    min_support: int | None = _option(
        "--min-support", whole(1, 2**31 - 1), "Keep subsets found in so many rows.")
    hash_bits: int | None = _option(
        "--hash-bits", whole(1, 30), "Hash features into 2^N buckets.",
        adds=Part("hashing", "Leave out --hash-bits"))
    bias: float | None = _option("-B", NUMBER, "If 0 or more, add a feature of this value.")
    free_bias: bool = _option("-R", FLAG, "Do not regularise the bias.")
    class_weight: dict | None = None
    balanced: bool = _option("--balanced", FLAG, "Weight each class inversely to its size.")
    scale: bool = _option(
        "--scale", FLAG, "Scale the features, and store that in the model.",
        adds=Part("stored scaling", None))
    tune: bool = _option(
        "--tune", FLAG, "Search for whatever is unset, then fit the best.", in_model=False,
        adds=Part("the scaling that --tune stores", None))
    time_limit: float | None = _option(
        "--time", POSITIVE, "The most seconds to search for.", in_model=False)
    folds: int | None = _option(
        "-v", whole(2, 2**31 - 1), "Cross-validate in so many folds, and write no model. "
        "With --tune, the search's folds.", in_model=False)
    metric: str | None = _option(
        "--score", one_of(*SCORES), "The score for -v and --tune.", in_model=False)
    seed: int | None = _option("--seed", whole(0, 2**63 - 1), "The seed of every random choice.")
    memory: str | int | None = _option(
        "--memory", SIZE,
        "The most memory to take, such as 300M. Rows that need more go through TMPDIR in blocks. "
        "Default: what is free.")
    jobs: int | None = _option(
        "--jobs", whole(1, 4096), "Threads to use. Default: CSVM_JOBS, or every core.",
        in_model=False)
    scheduler: str | None = _option(
        "--scheduler", ADDRESS,
        "Run folds, trials, classes, clusters and shards on this Dask cluster.",
        in_model=False)
    # fmt: on


DECLARED: dict[str, Declaration] = {
    option.name: option.metadata["declared"] for option in fields(Options) if option.metadata
}


def flag_of(name: str) -> str:
    """The spelling that messages use: the short one, except that kernels go by name."""
    return DECLARED[name].flags[0 if name == "kernel" else -1]


def given(options: Options) -> dict[str, Any]:
    """The declared options that are set, by name."""
    values = {name: getattr(options, name) for name in DECLARED}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (value or DECLARED[name].values is not FLAG)
    }


def added_parts(options: Options) -> list[Part]:
    """What the options add to the original programs' kind of model."""
    parts = ((DECLARED[name].adds, value) for name, value in given(options).items())
    return [part for part, value in parts if part and value not in part.unless]


def seed_of(options: Options) -> int:
    """For NumPy's generators. Only folds tell no seed from 0: they then follow LIBSVM's."""
    return 0 if options.seed is None else options.seed


def check_values(options: Options) -> None:
    """Refuse a value out of range."""
    for name, value in given(options).items():
        if not (values := DECLARED[name].values).accepts(value):
            shown = repr(value) if isinstance(value, str) else spell(value)  # "1" is no number.
            raise CsvmError(f"{flag_of(name)} must be {values.wording}, not {shown}.")
    for label, weight in (options.class_weight or {}).items():
        if not NOT_NEGATIVE.accepts(weight):
            raise CsvmError(f"-w{spell(label)} must be {NOT_NEGATIVE.wording}, not {weight}.")


def spell(value: Any) -> str:
    """The shortest text that reads back as the same value."""
    if isinstance(value, float) and math.isfinite(value):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def model_line(options: Options) -> str:
    """The options that a model depends on, as they would be typed."""
    return command_line(options, whole_run=False)


def command_line(options: Options, whole_run: bool = True) -> str:
    """The options as they would be typed."""
    words = []
    for name, value in given(options).items():
        if whole_run or DECLARED[name].in_model:
            words.append(flag_of(name))
            if DECLARED[name].values is not FLAG:
                words.append(spell(int(value) if isinstance(value, bool) else value))
    for label, weight in (options.class_weight or {}).items():
        words += [f"-w{spell(label)}", spell(weight)]
    return " ".join(words)
