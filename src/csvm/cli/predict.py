"""csvm-predict."""

import json
from dataclasses import replace
from typing import BinaryIO

import click
import numpy as np

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import using_cores
from csvm.cli.help import Command, Guide
from csvm.cli.output import results
from csvm.cli.output.answers import PlainAnswers, TableAnswers, separator_for
from csvm.cli.output.mismatch import MismatchCheck, check_labels
from csvm.cli.parameters import Checked, declared_option
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.cli.tabular.reading import NewRows
from csvm.files.data import Table
from csvm.files.model_file import read_model
from csvm.files.streams import (
    STANDARD_STREAM,
    check_inputs,
    check_outputs,
    input_name,
    is_standard_output,
    is_stream,
    writing,
)
from csvm.learn.modes import LIBLINEAR, original_of
from csvm.learn.options import PROBABILITY
from csvm.model.metrics import (
    OF_PROBABILITIES,
    OF_RANKS,
    ClassTally,
    Coverage,
    RegressionTally,
    check_score,
)
from csvm.model.model import REGRESS, Model
from csvm.model.predictions import Predictions, intervals_of, predict, with_threshold
from csvm.model.report import summary

_VALUES_AT_ONCE = 1 << 22
_GUIDE = Guide(
    groups={
        "What to write": "-b --threshold --interval --decision-values",
        "Scoring": "--score --report --json --no-labels",
        "Tables": "--label --id",
        "Running": "--jobs -q",
    },
    examples={
        "Predict, and print the accuracy.": "csvm-predict letter.test letter.model letter.out",
        "Write a table's probabilities.": "csvm-predict -b 1 next-month.csv churn.model scores.csv",
        "Answer each row as it arrives.": "csvm-predict --no-labels - letter.model -",
    },
    defaults={"-b": "0"},
)


@click.command(
    cls=Command,
    guide=_GUIDE,
    context_settings=SETTINGS,
    no_args_is_help=True,
    params=[
        declared_option(
            "probability",
            "1 writes probabilities. Without a threshold, the label is then the likeliest class, "
            "which can differ from the one that -b 0 gives.",
        ),
        declared_option("metric", "Also print this score. May be repeated."),
        declared_option("jobs"),
    ],
)
@click.option(
    "--threshold",
    type=Checked("--threshold", PROBABILITY),
    metavar="P",
    help="Of two classes, predict the larger label from this probability up. "
    "Default: as in training.",
)
@click.option(
    "--interval",
    "level",
    type=Checked("--interval", PROBABILITY),
    metavar="P",
    help="For a regression trained with -b 1, add the low and high end of an interval that holds "
    "the true value with this probability.",
)
@click.option("--decision-values", is_flag=True, help="Write them after each prediction.")
@click.option("--report", is_flag=True, help="Print each class's figures and the confusions.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the results as JSON, and nothing else."
)
@click.option("--no-labels", is_flag=True, help="The rows have no labels. Print no score.")
@click.option("--label", metavar="NAME", help="The column of labels. Default: as in training.")
@click.option(
    "--id",
    "id_column",
    metavar="NAME",
    help="The column to copy, or '' for none. Default: as in training.",
)
@click.option("-q", "quiet", is_flag=True, help="Leave out the usual result lines.")
@version_option
@click.argument("test_file")
@click.argument("model_file")
@click.argument("output_file")
def command(
    test_file: str,
    model_file: str,
    output_file: str,
    probability: int | None,
    metric: tuple[str, ...],
    jobs: int | None,
    threshold: float | None,
    level: float | None,
    decision_values: bool,
    report: bool,
    as_json: bool,
    no_labels: bool,
    label: str | None,
    id_column: str | None,
    quiet: bool,
) -> None:
    """Write a model's prediction for each row, and score them.

    A model that was trained on a table takes a table, and writes CSV. Any other takes a
    LIBSVM-format file. TEST_FILE and OUTPUT_FILE may be - for standard input and output.
    """
    metrics = tuple(dict.fromkeys(metric))
    if no_labels and (metrics or report):
        raise CsvmError("--score and --report need labels, so they do not go with --no-labels.")
    if as_json and is_standard_output(output_file):
        raise CsvmError("--json needs standard output to itself. Write the predictions to a file.")
    check_outputs([output_file], [test_file, model_file])
    check_inputs([test_file, model_file])
    model = read_model(model_file)
    _check_request(model, model_file, bool(probability), metrics)
    model = with_threshold(model, threshold) if threshold else model
    intervals, coverage = intervals_of(model, level) if level else None, Coverage()
    tally = RegressionTally() if model.task == REGRESS else ClassTally(model.labels)
    wants_scores = decision_values or not (OF_RANKS | OF_PROBABILITIES).isdisjoint(metrics)
    rows_at_once = (
        _VALUES_AT_ONCE // (model.outputs + 1) + 1 if wants_scores or probability else None
    )

    source = NewRows(test_file, model, "" if no_labels else label, id_column)
    serving, rows = is_stream(output_file), 0

    with (
        using_cores(jobs),
        progress_bars(quiet or serving),
        writing(output_file, sync=False) as output,
    ):
        answers = _answers(output, output_file, model, source)
        mismatch = MismatchCheck(model, input_name(test_file))
        for table in source.blocks(not no_labels, rows_at_once, serving):
            with table.naming_lines():
                predicted = predict(model, table.rows, wants_scores, bool(probability))
            if intervals and level:
                predicted.intervals = intervals.around(table.rows, predicted.values, level)
            answers.write(
                predicted if decision_values else replace(predicted, scores=None), table.ids
            )
            if serving:
                output.flush()
            rows += len(table)
            mismatch.add(table)
            if not no_labels:
                _count(tally, table, predicted, model, metrics)
                if predicted.intervals is not None:
                    coverage.add(table.labels, predicted.intervals)
        mismatch.warn()
        if not tally.count and (metrics or report or label):
            advice = "" if label else " Name their column in --label."
            raise CsvmError(f"{input_name(test_file)} has no labels to score.{advice}")
        if 0 < tally.count < rows:
            warn(f"{rows - tally.count} of {rows} rows have no label, and are not scored.")
        names = source.class_names()
        if isinstance(tally, ClassTally):
            check_labels(tally.true_rows(), model, names)
        if as_json:
            found = summary(tally, metrics, report, names) if tally.count else {"rows": rows}
            lines = [json.dumps(found | ({"coverage": coverage.share} if coverage.count else {}))]
        else:
            lines = []
            if tally.count and not quiet:
                lines = _usual_lines(model, tally, bool(probability), bool(level), names)
                lines += [results.coverage_line(coverage)] if coverage.count else []
            lines += [f"{name} = {tally.score(name):g}" for name in metrics]
            lines += results.report_lines(tally, names) if report else []
    if lines:
        click.echo("\n".join(lines), err=output_file == STANDARD_STREAM)


def _answers(output: BinaryIO, path: str, model: Model, source: NewRows) -> PlainAnswers:
    if not source.encoding:
        return PlainAnswers(output, model.task, model.labels)
    return TableAnswers(
        output, model.task, model.labels, source.class_names(), source.encoding.id,
        separator_for(path), model.machine.pairwise,
    )  # fmt: skip


def _check_request(model: Model, name: str, probability: bool, metrics: tuple[str, ...]) -> None:
    for metric in metrics:
        check_score(metric, model.task == REGRESS)
    needing = [f"--score {metric}" for metric in metrics if metric in OF_PROBABILITIES]
    if (probability or needing) and not model.has_probabilities:
        asked = "-b 1" if probability else needing[0]
        liblinear = original_of(model.origin.mode) == LIBLINEAR
        remedy = "-s 0, or -b 1" if liblinear and model.task != REGRESS else "-b 1"
        raise CsvmError(
            f"the model {name} does not support probability estimates. "
            f"Train it with {remedy}, or leave out {asked}."
        )


def _count(
    tally: results.Tally,
    table: Table,
    predicted: Predictions,
    model: Model,
    metrics: tuple[str, ...],
) -> None:
    known = ~np.isnan(table.labels)  # A table may leave labels blank.
    if not known.any():
        return
    labels, values = table.labels[known], predicted.values[known]
    if isinstance(tally, RegressionTally) or predicted.scores is None:
        tally.add(labels, values)
    else:
        scores = predicted.scores[known]
        class_scores = model.class_scores(scores) if OF_RANKS.intersection(metrics) else None
        chances = model.probabilities(scores) if OF_PROBABILITIES.intersection(metrics) else None
        tally.add(labels, values, class_scores, chances)


def _usual_lines(
    model: Model, tally: results.Tally, probability: bool, intervals: bool, names: dict[float, str]
) -> list[str]:
    liblinear, lines = original_of(model.origin.mode) == LIBLINEAR, []
    if probability and model.laplace_scale is not None:
        lines = results.laplace_lines(model.laplace_scale)
    elif model.threshold is not None:
        lines = [f"Threshold: {results.threshold_words(model, names)}"]
    elif (
        not (probability or intervals)
        and model.has_probabilities
        and model.outputs
        and not liblinear
    ):
        lines = ["Model supports probability estimates, but disabled in prediction."]
    return lines + results.test_lines(tally, liblinear)


def main() -> None:
    run(command)
