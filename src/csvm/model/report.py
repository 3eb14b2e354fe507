"""The figures of a report, as plain values for JSON and for Python."""

import math
from collections.abc import Mapping
from typing import Any

from csvm.base.errors import warn
from csvm.model.metrics import ClassTally, RegressionTally

MOST_IN_MATRIX, MOST_CONFUSIONS = 2000, 20


def summary(
    tally: ClassTally | RegressionTally,
    metrics: tuple[str, ...],
    report: bool,
    class_names: Mapping[float, Any],
) -> dict[str, Any]:
    """The usual scores and the `metrics`. `report` adds each class's figures and the confusions."""
    names = ["mse", "mae", "r2"] if isinstance(tally, RegressionTally) else ["accuracy"]
    found: dict[str, Any] = {"rows": tally.count}
    found |= {name: tally.score(name) for name in [*names, *metrics]}
    if isinstance(tally, RegressionTally):
        found["squared-correlation"] = tally.squared_correlation
        # JSON has no word for a squared error that overflows.
        return {name: value if math.isfinite(value) else None for name, value in found.items()}
    found["correct"] = tally.correct
    if not report:
        return found
    classes = tally.per_class()
    words = {it: class_names.get(it, int(it) if it.is_integer() else it) for it in classes}
    found["classes"] = [{"label": words[label], **one} for label, one in classes.items()]
    if too_many := len(classes) > MOST_IN_MATRIX:
        warn(
            f"the report has no confusion matrix: {len(classes)} labels are over {MOST_IN_MATRIX}."
        )
    found["confusion"] = None if too_many else tally.matrix(list(classes))
    found["worst-confusions"] = [
        {"true": words[truth], "predicted": words[value], "rows": count}
        for truth, value, count in tally.confusions()[:MOST_CONFUSIONS]
    ]
    return found
