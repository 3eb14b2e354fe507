"""The picture of a search, from the CSV that csvm-train --tune --trials writes."""

import csv
import math
import textwrap
from collections import defaultdict
from dataclasses import fields

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from csvm.base.errors import CsvmError
from csvm.files.streams import input_name, reading
from csvm.learn.selection.trials import Trial
from csvm.model.metrics import LOWER_IS_BETTER


def read_trials(path: str) -> list[Trial]:
    """Those that have a finite score."""
    name, trials = input_name(path), []
    with reading(path) as stream:
        records = csv.DictReader(line.decode("utf-8-sig", "replace") for line in stream)
        try:
            if not {column.name for column in fields(Trial)} <= set(records.fieldnames or ()):
                raise CsvmError(f"{name} has no trials. Write it with csvm-train --tune --trials.")
            for record in records:
                trials.append(_parsed(record))
        except CsvmError:
            raise
        except csv.Error, ValueError:
            raise CsvmError(f"{name}, line {records.reader.line_num}: not a trial") from None
    if not (scored := [trial for trial in trials if math.isfinite(trial.score)]):
        raise CsvmError(f"{name} has no trial with a score.")
    return scored


def _parsed(record: dict) -> Trial:
    if None in record or None in record.values():  # Too many fields, or too few.
        raise ValueError
    rows, score, seconds = int(record["rows"]), float(record["score"]), float(record["seconds"])
    if not (0 < rows < 2**63 and 0 <= seconds < 1e12):
        raise ValueError
    family, metric, options = record["family"], record["metric"], record["options"]
    return Trial(int(record["round"]), family, rows, score, seconds, metric, options)


def best_of(trials: list[Trial]) -> Trial:
    """Scores are comparable only on the same sample, and the largest decides."""
    sign = -1 if trials[0].metric in LOWER_IS_BETTER else 1
    return max(trials, key=lambda trial: (trial.rows, sign * trial.score))


def draw_trials(trials: list[Trial], title: str | None = None) -> Figure:
    figure = Figure((9, 4.5), layout="constrained")
    by_rows, by_time = figure.subplots(1, 2, sharey=True)
    best, families = best_of(trials), sorted({trial.family for trial in trials})
    for number, family in enumerate(families):
        members, colour = [trial for trial in trials if trial.family == family], f"C{number}"
        histories = defaultdict(list)
        for trial in members:
            histories[trial.options].append((trial.rows, trial.score))
        for history in histories.values():
            by_rows.plot(*zip(*sorted(history), strict=True), ".-", color=colour, alpha=0.5, lw=0.8)
        seconds, scores = [trial.seconds for trial in members], [trial.score for trial in members]
        by_time.scatter(seconds, scores, 14, colour, alpha=0.7, label=family.replace("$", ""))
    by_rows.scatter(best.rows, best.score, 130, "black", marker="*", zorder=3)
    by_time.scatter(best.seconds, best.score, 130, "black", marker="*", label="best on most rows")
    by_rows.set(xscale="log", xlabel="training rows (a line follows one setting)")
    sizes = sorted({trial.rows for trial in trials})
    by_rows.set_xticks(sizes, map(str, sizes))
    by_time.set(xlabel="seconds that the trial took")
    if all(trial.seconds for trial in trials):
        by_time.set_xscale("log")
        by_time.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        by_time.xaxis.set_major_formatter("{x:g}")
    for axes in (by_rows, by_time):
        axes.minorticks_off()  # On a logarithmic axis their labels collide.
    direction = "lower" if best.metric in LOWER_IS_BETTER else "higher"
    by_rows.set_ylabel(f"{best.metric} ({direction} is better)", parse_math=False)
    figure.suptitle(textwrap.fill(title or best.options, 100), parse_math=False)
    figure.legend(loc="outside lower center", ncols=len(families) + 1, frameon=False)
    return figure
