"""Result lines, worded as LIBSVM and LIBLINEAR word them."""

from csvm.model.metrics import (
    LOWER_IS_BETTER,
    REGRESSION_SCORES,
    ClassTally,
    Coverage,
    RegressionTally,
)
from csvm.model.model import Model
from csvm.model.report import MOST_CONFUSIONS

Tally = ClassTally | RegressionTally
_WIDEST_MATRIX = 30


def test_lines(tally: Tally, liblinear: bool) -> list[str]:
    """svm-predict's result lines, or LIBLINEAR's."""
    if isinstance(tally, RegressionTally):
        return [
            f"Mean squared error = {tally.score('mse'):g} (regression)",
            f"Squared correlation coefficient = {tally.squared_correlation:g} (regression)",
        ]
    line = f"Accuracy = {100 * tally.score('accuracy'):g}% ({tally.correct}/{tally.count})"
    return [line if liblinear else line + " (classification)"]


def validation_lines(tally: Tally, metric: str | None) -> list[str]:
    """grid.py maximises the first line's last word, less its last character."""
    if metric in LOWER_IS_BETTER:
        loss = tally.score(metric)
        return [f"Cross Validation {metric} = {loss:g} (inverse {1 / loss if loss else 1e308:g})"]
    if metric not in (None, "accuracy"):
        return [f"Cross Validation {metric} = {100 * tally.score(metric):g}%"]
    if isinstance(tally, RegressionTally):
        return [
            f"Cross Validation Mean squared error = {tally.score('mse'):g}",
            f"Cross Validation Squared correlation coefficient = {tally.squared_correlation:g}",
        ]
    return [f"Cross Validation Accuracy = {100 * tally.score('accuracy'):g}%"]


def laplace_lines(scale: float, gap: str = "") -> list[str]:
    """svm-train has a `gap` of one space before the number, and svm-predict has none."""
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{scale:g}",
    ]


def coverage_line(coverage: Coverage) -> str:
    return f"Interval coverage = {100 * coverage.share:g}% ({coverage.inside}/{coverage.count})"


def class_name(label: float, class_names: dict[float, str]) -> str:
    return printable(class_names.get(label, f"{label:.17g}"))


def threshold_words(model: Model, class_names: dict[float, str]) -> str:
    name = class_name(model.labels[model.positive], class_names)
    return f"predicts {name} from a probability of {model.threshold:g}"


def report_lines(tally: Tally, class_names: dict[float, str]) -> list[str]:
    """Each class's figures, then the confusion matrix or its worst; or a regression's errors."""
    if isinstance(tally, RegressionTally):
        return [f"{name} = {tally.score(name):g}" for name in REGRESSION_SCORES]
    classes = tally.per_class()
    names = {label: class_name(label, class_names) for label in classes}
    figures = [["class", "precision", "recall", "f1", "rows"]]
    for label, one in classes.items():
        shares = (f"{one[name]:.4f}" for name in ("precision", "recall", "f1"))
        figures.append([names[label], *shares, str(one["rows"])])
    if len(classes) <= _WIDEST_MATRIX:
        counts = zip(names.values(), tally.matrix(list(classes)), strict=True)
        table = [["true \\ predicted", *names.values()]]
        table += [[name, *map(str, row)] for name, row in counts]
        return ["", *aligned(figures), "", *aligned(table)]
    confusions = tally.confusions()
    table = [["true", "predicted", "rows", "of the class"]] + [
        [names[truth], names[value], str(count), f"{count / classes[truth]['rows']:.1%}"]
        for truth, value, count in confusions[:MOST_CONFUSIONS]
    ]
    worst = [f"The worst {len(table) - 1} of {len(confusions)} confusions:", *aligned(table)]
    return ["", *aligned(figures), "", *(worst if confusions else ["No class is confused."])]


def printable(text: str) -> str:
    """A file's text is kept from steering the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)


def aligned(table: list[list[str]]) -> list[str]:
    """A line for each row of the table, with its columns right-aligned."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths, strict=True)) for row in table]
