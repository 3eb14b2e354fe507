"""Every training option, declared once for the commands and the Python estimators."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from csvm.base.errors import CsvmError

DEFAULT, PAPER, KERNEL, MAP, LINEAR = MODES = ("default", "paper", "kernel", "map", "linear")
LIBSVM_KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
OTHER_KERNELS = ("laplacian", "cauchy", "chi2", "intersection", "js", "hellinger", "exp-chi2")
MAPS = ("auto", "exact", "fourier", "nystroem", "additive", "powerset")
DISTANCES = ("plain", "diagonal", "full")
SCORES = ("accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "mse", "mae", "r2")
MOST_CLUSTERS, MOST_OVERLAP, MOST_COMPONENTS, HIGHEST_DEGREE = 1_000_000, 256, 1_000_000, 1000


class Values(NamedTuple):
    """What an option takes: numbers of a type that pass a test, and some words."""

    wording: str
    number: type | None = None
    test: Callable[[Any], bool] = lambda value: True
    words: tuple[str, ...] = ()

    def accepts(self, value: Any) -> bool:
        if isinstance(value, str):
            return value in self.words or self.number is str
        if self.number is float:
            return isinstance(value, Real) and -1e308 < float(value) < 1e308 and self.test(value)
        return self.number in (int, bool) and isinstance(value, Integral) and self.test(value)


def whole(low: int, high: int, *words: str) -> Values:
    wording = " or ".join([f"a whole number from {low} to {high}", *words])
    return Values(wording, int, lambda value: low <= value <= high, words)


def one_of(*words: str) -> Values:
    return Values("one of " + ", ".join(words), words=words)


NUMBER = Values("a number", float)
POSITIVE = Values("a number above 0", float, lambda value: value > 0)
NOT_NEGATIVE = Values("a number of 0 or more", float, lambda value: value >= 0)
SHARE = Values("above 0 and at most 1", float, lambda value: 0 < value <= 1)
ZERO_OR_ONE = Values("0 or 1", int, lambda value: value in (0, 1))
ADDRESS = Values("an address such as tcp://host:8786", str)
FLAG = Values("True or False", bool, lambda value: value in (0, 1))


class Declaration(NamedTuple):
    flags: tuple[str, ...]
    values: Values
    help: str
    modes: tuple[str, ...]


def _option(flags: str, values: Values, help: str, *modes: str, default: Any = None) -> Any:
    """With no `modes` it is never refused. So LIBSVM's own flags are ignored where idle."""
    declared = Declaration(tuple(flags.split()), values, help, modes or MODES)
    return field(default=False if values is FLAG else default, metadata={"declared": declared})


_CLUSTERED = (DEFAULT, PAPER, KERNEL, MAP)
_LIBSVM = _CLUSTERED  # LIBLINEAR knows none of LIBSVM's kernel flags, and refuses them too.


@dataclass(eq=False, repr=False, kw_only=True)
class Options:
    """None leaves a value to the mode's default, or to the data."""

    # fmt: off
    svm_type: int | None = _option(
        "-s", whole(0, 21),
        "0 classification (default), 1 nu-SVC, 2 one-class, 3 regression, 4 nu-SVR. "
        "With --liblinear, LIBLINEAR's solver number.")
    kernel: str | None = _option(
        "--kernel -t", one_of(*LIBSVM_KERNELS, *OTHER_KERNELS),
        "The kernel. 0 to 4 stand for the first five; -t 2 is LIBSVM's default.", KERNEL, MAP)
    map: str | None = _option(
        "--map", one_of(*MAPS), "An explicit map of the kernel, for a linear solver.", KERNEL, MAP)
    paper: bool = _option("--paper", FLAG, "Gu and Han's formulation, on unscaled rows.", PAPER)
    liblinear: bool = _option(
        "--liblinear", FLAG, "Take LIBLINEAR's flags and defaults, as csvm-linear does.")
    C: float | None = _option("-c", POSITIVE, "The cost of an error.")
    gamma: float | None = _option(
        "-g", NOT_NEGATIVE, "The kernel's gamma. Alone, it implies -t 2.", KERNEL, MAP)
    degree: int | None = _option(
        "-d", whole(0, HIGHEST_DEGREE), "The polynomial's degree, or the power set's.", *_LIBSVM)
    coef0: float | None = _option("-r", NUMBER, "The constant of poly and sigmoid.", *_LIBSVM)
    nu: float | None = _option("-n", SHARE, "nu, for -s 1, 2 and 4.")
    epsilon: float | None = _option(
        "-p", NOT_NEGATIVE, "In regression, the error that costs nothing, in the target's units.")
    tol: float | None = _option(
        "-e", POSITIVE, "The stopping tolerance. Without an exact kernel, a relative duality gap.")
    cache_size: float | None = _option("-m", POSITIVE, "MB for exact kernel values.", *_LIBSVM)
    shrinking: int | None = _option(
        "-h", ZERO_OR_ONE, "Shrinking, as in LIBSVM. The answer is the same.", *_LIBSVM)
    probability: int | None = _option("-b", ZERO_OR_ONE, "1 also fits probabilities.")
    clusters: int | str | None = _option(
        "--clusters -k", whole(1, MOST_CLUSTERS, "auto"),
        "How many clusters: 1 for none, or auto.", *_CLUSTERED)
    lam: float | None = _option(
        "--lambda", Values("a number from 1e-12 to 1e12", float, lambda x: 1e-12 <= x <= 1e12),
        "The weight of the clusters' own part against the shared part.", DEFAULT, PAPER, MAP)
    overlap: int | None = _option(
        "--overlap", whole(1, MOST_OVERLAP), "How many clusters share a row.", DEFAULT, MAP)
    distance: str | None = _option(
        "--distance", one_of(*DISTANCES), "The learned metric to cluster in.", DEFAULT, KERNEL)
    loss: str | None = _option(
        "--loss", one_of("hinge", "squared-hinge"), "The loss.", DEFAULT, PAPER, MAP)
    components: int | None = _option(
        "--components", whole(1, MOST_COMPONENTS), "The columns of a Fourier or Nystroem map.", MAP)
    min_support: int | None = _option(
        "--min-support", whole(1, 2**31 - 1), "Keep subsets found in so many rows.", MAP)
    hash_bits: int | None = _option(
        "--hash-bits", whole(1, 30), "Hash features into 2^N buckets.", DEFAULT, MAP, LINEAR)
    bias: float | None = _option("-B", NUMBER, "If 0 or more, add a feature of this value.", LINEAR)
    free_bias: bool = _option("-R", FLAG, "Do not regularise the bias.", LINEAR)
    class_weight: dict | None = None
    balanced: bool = _option("--balanced", FLAG, "Weight each class inversely to its size.")
    scale: bool = _option("--scale", FLAG, "Scale the features, and store that in the model.")
    tune: bool = _option("--tune", FLAG, "Search for whatever is unset, then fit the best.")
    time_limit: float | None = _option("--time", POSITIVE, "The most seconds to search for.")
    folds: int | None = _option(
        "-v", whole(2, 2**31 - 1), "Cross-validate in so many folds, and write no model. "
        "With --tune, the search's folds.")
    metric: str | None = _option("--score", one_of(*SCORES), "The score for -v and --tune.")
    seed: int | None = _option("--seed", whole(0, 2**63 - 1), "The seed of every random choice.")
    jobs: int | None = _option(
        "--jobs", whole(1, 4096), "Threads to use. Default: CSVM_JOBS, or every core.")
    scheduler: str | None = _option(
        "--scheduler", ADDRESS, "Run folds, trials, classes and clusters on this Dask cluster.")
    # fmt: on


DECLARED: dict[str, Declaration] = {
    option.name: option.metadata["declared"] for option in fields(Options) if option.metadata
}

_MODE_NAMES = {
    DEFAULT: "the default model",
    PAPER: "--paper",
    KERNEL: "an exact kernel",
    MAP: "a kernel map",
    LINEAR: "--liblinear",
}


def flag_of(name: str) -> str:
    """The spelling that messages use: the short one, except that kernels go by name."""
    return DECLARED[name].flags[0 if name == "kernel" else -1]


def given(options: Options) -> dict[str, Any]:
    values = {name: getattr(options, name) for name in DECLARED}
    return {
        name: value
        for name, value in values.items()
        if value is not None and (value or DECLARED[name].values is not FLAG)
    }


def mode_of(options: Options) -> str:
    if options.liblinear:
        return LINEAR
    if options.paper:
        return PAPER
    if options.map == "exact":
        return KERNEL
    if options.map is not None or options.kernel in OTHER_KERNELS:
        return MAP
    if options.kernel is not None or options.gamma is not None or options.svm_type in (1, 2, 4):
        return KERNEL
    return DEFAULT


def check_options(options: Options) -> None:
    """Refuse a value out of range, and an option that means nothing in the chosen mode."""
    chosen = given(options)
    for name, value in chosen.items():
        if not (values := DECLARED[name].values).accepts(value):
            raise CsvmError(f"{flag_of(name)} must be {values.wording}, not {spell(value)}.")
    for label, weight in (options.class_weight or {}).items():
        if not NOT_NEGATIVE.accepts(weight):
            raise CsvmError(f"-w{spell(label)} must be {NOT_NEGATIVE.wording}, not {weight}.")
    mode = mode_of(options)
    for name in chosen:
        if mode not in (modes := DECLARED[name].modes):
            homes = " or ".join(_MODE_NAMES[home] for home in modes)
            raise CsvmError(
                f"{flag_of(name)} does not apply to {_MODE_NAMES[mode]}. It goes with {homes}."
            )
    for name in ("lam", "overlap"):
        if mode == MAP and name in chosen and options.clusters is None:
            raise CsvmError(f"{flag_of(name)} shapes clusters, and a kernel map has none. Add -k.")
    if mode != LINEAR and (options.svm_type or 0) > 4:
        raise CsvmError(f"-s {options.svm_type} is a LIBLINEAR solver. Add --liblinear.")
    if mode in (PAPER, MAP) and options.svm_type in (1, 2, 4) and options.map not in (None, "auto"):
        raise CsvmError(f"-s {options.svm_type} needs an exact kernel. Use --map exact.")
    if mode == PAPER and options.svm_type in (1, 2, 4):
        raise CsvmError(f"-s {options.svm_type} needs an exact kernel. Leave out --paper.")
    if options.time_limit is not None and not options.tune:
        raise CsvmError("--time limits a search, so it needs --tune.")


def spell(value: Any) -> str:
    """The shortest text that reads back as the same value."""
    if isinstance(value, float) and math.isfinite(value):
        return repr(float(value)).removesuffix(".0")
    return str(value)


def command_line(options: Options, leaving_out: Iterable[str] = ()) -> str:
    """The options as they would be typed."""
    words = []
    for name, value in given(options).items():
        if name not in leaving_out:
            words.append(flag_of(name))
            if DECLARED[name].values is not FLAG:
                words.append(spell(int(value) if isinstance(value, bool) else value))
    for label, weight in (options.class_weight or {}).items():
        words += [f"-w{spell(label)}", spell(weight)]
    return " ".join(words)
