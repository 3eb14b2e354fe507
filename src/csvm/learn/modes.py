"""The one list of the modes. Each is a folder, which is imported only when it is used."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from csvm.base.errors import CsvmError
from csvm.learn.options import (
    EPSILON_SVR,
    KERNEL_ONLY,
    NU_SVR,
    OTHER_KERNELS,
    Options,
    check_values,
    flag_of,
    given,
)
from csvm.model.model import ONE_CLASS, REGRESS
lazy from csvm.learn.blend.learner import BlendLearner
lazy from csvm.learn.clustered.learner import ClusteredLearner
lazy from csvm.learn.exact.learner import ExactLearner
lazy from csvm.learn.linear.learner import LinearLearner
lazy from csvm.learn.maps.choice import in_target_units
lazy from csvm.learn.maps.learner import MapLearner
lazy from csvm.learn.paper.learner import PaperLearner

if TYPE_CHECKING:
    from csvm.learn.learner import Learner
    from csvm.learn.problem import Problem

LIBSVM, LIBLINEAR = "LIBSVM", "LIBLINEAR"
_PLAIN_SVR = 13  # LIBLINEAR's -s.


class Mode(NamedTuple):
    name: str  # As model files store it.
    wording: str  # For messages.
    load: Callable[[], type[Learner]]
    selected_by: Callable[[Options], bool]
    options: str  # Those that it takes, besides the ones that no mode names.
    original: str | None = None  # The program whose text models and wording it follows.

    def takes(self, option: str) -> bool:
        return option in self.options.split() or option not in _NOT_GENERAL

    def learner(self) -> Learner:
        return self.load()(self.name)


def _shapes_clusters(options: Options) -> bool:
    return any(getattr(options, name) is not None for name in _CLUSTERED.split())


def _names_a_kernel(options: Options) -> bool:
    named = options.kernel is not None or options.gamma is not None or options.map is not None
    return named or options.svm_type in KERNEL_ONLY


def _names_a_map(options: Options) -> bool:
    return options.map != "exact" and (options.map is not None or options.kernel in OTHER_KERNELS)


# As in LIBSVM, these are ignored where idle. LIBLINEAR refuses them.
_SVM_TRAIN = "degree coef0 cache_size shrinking"
_CLUSTERED = "clusters lam overlap distance loss"

# fmt: off
MODES = (  # The last one that the options select is used.
    Mode("default", "the default model", lambda: BlendLearner, lambda options: True,
         f"{_SVM_TRAIN} effort hash_bits"),
    Mode("clustered", "the Clustered SVM", lambda: ClusteredLearner, _shapes_clusters,
         f"{_SVM_TRAIN} {_CLUSTERED} hash_bits"),
    Mode("kernel", "an exact kernel", lambda: ExactLearner, _names_a_kernel,
         f"{_SVM_TRAIN} kernel map gamma clusters distance", LIBSVM),
    Mode("map", "a kernel map", lambda: MapLearner, _names_a_map,
         f"{_SVM_TRAIN} kernel map gamma clusters lam overlap loss components min_support "
         "hash_bits"),
    Mode("paper", "--paper", lambda: PaperLearner, lambda options: options.paper,
         f"{_SVM_TRAIN} paper clusters lam loss"),
    Mode("linear", "--liblinear", lambda: LinearLearner, lambda options: options.liblinear,
         "hash_bits bias free_bias", LIBLINEAR),
)
# fmt: on
_NOT_GENERAL = {option for mode in MODES for option in mode.options.split()}


def mode_of(options: Options) -> Mode:
    """The mode that the options select. `auto` may later hand over to another."""
    return next(mode for mode in reversed(MODES) if mode.selected_by(options))


def learner_for(options: Options) -> Learner:
    return mode_of(options).learner()


def for_table(problem: Problem, options: Options) -> Options:
    """The originals' defaults suit data that was scaled for them, and a table comes as it is."""
    mode = mode_of(options)
    options = replace(options, scale=options.scale or not mode.learner().always_scales)
    if mode.takes("bias") and options.bias is None and problem.task != ONE_CLASS:
        options = replace(options, bias=1.0)
    if problem.task != REGRESS or not mode.original or options.tune:
        return options
    fitting = in_target_units(problem, replace(options, svm_type=EPSILON_SVR))
    if options.svm_type != NU_SVR:
        options = replace(options, epsilon=fitting.epsilon)
    if mode.original == LIBSVM:
        return replace(options, C=fitting.C, tol=options.tol or fitting.tol)
    # LIBLINEAR's other losses are squared, and so grow with the target as the penalty does.
    return replace(options, C=fitting.C) if options.svm_type == _PLAIN_SVR else options


def original_of(name: str) -> str | None:
    """The program that a stored model's mode stands in for, if any."""
    return next((mode.original for mode in MODES if mode.name == name), None)


def check_options(options: Options) -> None:
    """Refuse a value out of range, and an option that means nothing in the chosen mode."""
    check_values(options)
    mode = mode_of(options)
    for name in given(options):
        if not mode.takes(name):
            homes = " or ".join(home.wording for home in MODES if home.takes(name))
            raise CsvmError(
                f"{flag_of(name)} does not apply to {mode.wording}. It goes with {homes}."
            )
    mode.learner().check(options)
    if options.time_limit is not None and not options.tune:
        raise CsvmError("--time limits a search, so it needs --tune.")
