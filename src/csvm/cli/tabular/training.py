"""What training on a table adds: its checks, and the encoding in the model."""

import json
from collections import Counter
from dataclasses import replace

from csvm.base.errors import CsvmError
from csvm.learn.modes import learner_for
from csvm.learn.options import Options
from csvm.learn.quantity import FEWEST_LEVELS
from csvm.model.model import CLASSIFY, ONE_CLASS, Model
lazy from csvm.tables.fitting import Fitted

_DISTINCT_IN_IDS = 0.9


def check_options(options: Options, text_model: bool, group_by_qid: bool, searching: bool) -> None:
    if searching:
        raise CsvmError(
            "-C does not scale, so it does not go with --label. Use --tune in its place."
        )
    for refused, cause in (
        (text_model, "--text-model cannot hold a table's encoding"),
        (group_by_qid, "--group-by-qid needs a LIBSVM-format file"),
        (options.kernel == "precomputed", "a precomputed kernel needs a LIBSVM-format file"),
    ):
        if refused:
            raise CsvmError(f"{cause}, so it does not go with --label.")


def with_task(options: Options, fitted: Fitted) -> Options:
    """Classes that have names are no quantity, however their numbers happen to line up."""
    if (
        not fitted.classes
        or len(fitted.classes.names) < FEWEST_LEVELS
        or options.svm_type is not None
    ):
        return options
    if len(fitted.classes.names) > _DISTINCT_IN_IDS * fitted.row_count:
        raise CsvmError(
            f"the label {fitted.encoding.label!r} differs in nearly every row, like an id. "
            "Name the column to predict in --label, or to classify anyway, write -s 0."
        )
    return replace(options, svm_type=learner_for(options).usual_svm_type(CLASSIFY))


def class_number(word: str, fitted: Fitted | None) -> float:
    """The label that -wLABEL names."""
    if fitted and fitted.classes:
        if (number := fitted.classes.find(word)) is None:
            raise CsvmError(f"-w{word} names no class of {fitted.encoding.label!r}.")
        return number
    try:
        return float(word)
    except ValueError:
        raise CsvmError(f"-w{word} names no class: the labels are numbers.") from None


def store(fitted: Fitted, model: Model) -> None:
    model.encoding = fitted.encoding
    if fitted.classes and model.task == ONE_CLASS:  # Its own labels are 1 and -1.
        model.encoding = replace(fitted.encoding, label="")
    elif fitted.classes:
        names = fitted.classes.names
        model.origin.class_names = json.dumps(
            [names[label] for label in sorted(model.labels.tolist())]
        )


def summary(fitted: Fitted) -> str:
    """So that a column which was taken for something else is noticed."""
    kinds = Counter(field.kind for field in fitted.encoding.fields)
    counts = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    return f"Table: {fitted.row_count} rows. Columns: {counts}."


def class_names(fitted: Fitted | None) -> dict[float, str]:
    return fitted.classes.names if fitted and fitted.classes else {}
