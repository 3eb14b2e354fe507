"""csvm-linear: csvm-train --liblinear, for scripts such as grid.py that take one executable."""

import copy
import sys

import click

from csvm.cli import train
from csvm.cli.help import Guide
from csvm.cli.parameters import split_weight_flags
from csvm.cli.running import run
from csvm.learn.modes import mode_of
from csvm.learn.options import Options

_MODE = mode_of(Options(liblinear=True))


def _is_not_liblinears(option: click.Parameter) -> bool:
    return option.name == "liblinear" or not (
        option.opts == ["-m"] or _MODE.takes(str(option.name))
    )


command = copy.copy(train.command)
command.context_settings = {**command.context_settings, "default_map": {"liblinear": True}}
command.help = """Train a linear model with LIBLINEAR's flags and defaults.

TRAINING_FILE is in LIBSVM's format, or with --label, a table. MODEL_FILE defaults to its name
plus .model, in the current folder.
"""
command.guide = Guide(
    groups={
        "LIBLINEAR's options": "-s -c -p -n -e -B -R -C -m",
        "The model": "-b --threshold --no-labels --scale --hash-bits",
    }
    | train.SHARED_GROUPS,
    examples={
        "Logistic regression.": "csvm-linear -s 0 letter.train letter.model",
        "Search for C.": "csvm-linear -C -s 2 letter.train",
        "Regression on a table.": "csvm-linear -s 11 --label price houses.csv price.model",
    },
    defaults=train.SHARED_DEFAULTS
    | {
        "-s": "1",
        "-c": "1",
        "-p": "0.1",
        "-e": "0.01 for -s 0, 2, 5, 6 and 21, 0.0001 for -s 11, and otherwise 0.1",
        "-n": "0.5",
        "-B": "-1, which is no intercept, or 1 for a table",
    },
    wording={
        "-s": "The solver. 0, 7: logistic regression. 1, 2: the squared hinge. 3: the hinge. "
        "4: Crammer and Singer's multi-class SVM. 5, 6: the squared hinge and logistic regression "
        "with an L1 penalty. 11, 12: squared support vector regression. 13: plain. 21: one class.",
        "-n": "For -s 21, the share of rows to leave outside.",
        "-m": "The number of threads, in place of --jobs.",
        "-e": "The stopping tolerance.",
        "-C": "Search for C, with -s 0, 2 or 11, and write no model.",
        "-b": "1 also fits probabilities, which -s 0, 6 and 7 always have.",
        "--text-model": "Write LIBLINEAR's model format.",
    },
    hides=_is_not_liblinears,
)


def main() -> None:
    run(command, split_weight_flags(command, sys.argv[1:]))
