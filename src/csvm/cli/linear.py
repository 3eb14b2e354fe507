"""csvm-linear: csvm-train --liblinear, for scripts such as grid.py that take one executable."""

import copy
import sys

from csvm.cli import train
from csvm.cli.parameters import split_weight_flags
from csvm.cli.running import run

command = copy.copy(train.command)
command.context_settings = {**command.context_settings, "default_map": {"liblinear": True}}
command.help = """Train a linear model with LIBLINEAR's flags and defaults.

-s is 0 or 7 for logistic regression, 1 (default) or 2 for the squared hinge, 3 for the hinge,
4 for Crammer and Singer's multi-class SVM, 5 and 6 for the squared hinge and logistic regression
with an L1 penalty, 11 or 12 for squared support vector regression, 13 for plain, and 21 for one
class. -m is the number of threads.
MODEL_FILE defaults to the training file's name plus .model, in the current folder.
"""


def main() -> None:
    run(command, split_weight_flags(command, sys.argv[1:]))
