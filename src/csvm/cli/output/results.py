"""Result lines, worded as LIBSVM and LIBLINEAR word them."""

import math

from csvm.base.errors import warn
from csvm.model.metrics import LOWER_IS_BETTER, ClassTally, RegressionTally

Tally = ClassTally | RegressionTally
MOST_IN_MATRIX = 2000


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


def report_lines(tally: Tally, class_names: dict[float, str]) -> list[str]:
    """Each class's figures and the confusion matrix, or a regression's errors."""
    if isinstance(tally, RegressionTally):
        return [f"{name} = {tally.score(name):g}" for name in ("mse", "mae", "r2")]
    classes = tally.per_class()
    figures = [["class", "precision", "recall", "f1", "rows"]]
    for label, one in classes.items():
        shares = (f"{one[name]:.4f}" for name in ("precision", "recall", "f1"))
        figures.append(
            [printable(class_names.get(label, f"{label:.17g}")), *shares, str(one["rows"])]
        )
    if not (counts := _confusion(tally, list(classes))):
        return ["", *aligned(figures)]
    names = [row[0] for row in figures[1:]]
    matrix = [["true \\ predicted", *names]]
    matrix += [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    return ["", *aligned(figures), "", *aligned(matrix)]


def _confusion(tally: ClassTally, labels: list[float]) -> list[list[int]] | None:
    if len(labels) > MOST_IN_MATRIX:
        warn(f"the report has no confusion matrix: {len(labels)} labels are over {MOST_IN_MATRIX}.")
        return None
    return [
        [tally.confusion.get((truth, predicted), 0) for predicted in labels] for truth in labels
    ]


def printable(text: str) -> str:
    """A file's text is kept from steering the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)


def aligned(table: list[list[str]]) -> list[str]:
    """A line for each row of the table, with its columns right-aligned."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.rjust, row, widths)) for row in table]


def as_json(
    tally: Tally, metrics: tuple[str, ...], report: bool, class_names: dict[float, str]
) -> dict:
    """What --json prints. `report` adds each class's figures and the confusion matrix."""
    regression = isinstance(tally, RegressionTally)
    names = ["mse", "mae", "r2"] if regression else ["accuracy"]
    summary: dict = {"rows": tally.count}
    summary |= {name: tally.score(name) for name in [*names, *metrics]}
    if isinstance(tally, RegressionTally):
        summary["squared-correlation"] = tally.squared_correlation
        # JSON has no word for a squared error that overflows.
        return {name: value if math.isfinite(value) else None for name, value in summary.items()}
    summary["correct"] = tally.correct
    if report:
        classes = tally.per_class()
        summary["classes"] = [
            {"label": class_names.get(label, int(label) if label.is_integer() else label), **one}
            for label, one in classes.items()
        ]
        summary["confusion"] = _confusion(tally, list(classes))
    return summary
