"""csvm-predict."""

import json

import click

from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.cli import results
from csvm.cli.mismatch import MismatchCheck
from csvm.cli.parameters import declared_option
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.files.data import Table, read_blocks
from csvm.files.model_file import read_model
from csvm.files.output import prediction_lines, probability_header
from csvm.files.streams import (
    STANDARD_STREAM,
    check_outputs,
    input_name,
    is_standard_output,
    writing,
)
from csvm.learn.modes import LIBLINEAR, original_of
from csvm.model.metrics import ClassTally, RegressionTally, check_score
from csvm.model.model import REGRESS, Model
from csvm.model.predictions import Predictions, predict

_VALUES_AT_ONCE = 1 << 22


@click.command(
    context_settings=SETTINGS,
    no_args_is_help=True,
    params=[
        declared_option(
            "probability",
            "1 writes probabilities. The label is then the likeliest class, which can differ "
            "from the one that -b 0 gives.",
        ),
        declared_option("metric", "Also print this score. May be repeated."),
        declared_option("jobs"),
    ],
)
@click.option("--decision-values", is_flag=True, help="Write them after each prediction.")
@click.option("--report", is_flag=True, help="Print each class's figures and the confusion matrix.")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the results as JSON, and nothing else."
)
@click.option("--no-labels", is_flag=True, help="The rows have no labels. Print no score.")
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
    decision_values: bool,
    report: bool,
    as_json: bool,
    no_labels: bool,
    quiet: bool,
) -> None:
    """Write a model's prediction for each row of a LIBSVM-format file, and score them.

    TEST_FILE and OUTPUT_FILE may be - for standard input and output.
    """
    metrics = tuple(dict.fromkeys(metric))
    if no_labels and (metrics or report):
        raise CsvmError("--score and --report need labels, so they do not go with --no-labels.")
    if as_json and is_standard_output(output_file):
        raise CsvmError("--json needs standard output to itself. Write the predictions to a file.")
    check_outputs([output_file], [test_file, model_file])
    model = read_model(model_file)
    _check_request(model, model_file, bool(probability), metrics)
    tally = RegressionTally() if model.task == REGRESS else ClassTally(model.labels)
    wants_scores = decision_values or "auc" in metrics or "log-loss" in metrics
    rows_at_once = (
        _VALUES_AT_ONCE // (model.outputs + 1) + 1 if wants_scores or probability else None
    )

    with using_cores(jobs), progress_bars(quiet), writing(output_file, sync=False) as output:
        if probability and model.task != REGRESS:
            output.write(probability_header(model.task, model.labels))
        mismatch = MismatchCheck(model, input_name(test_file))
        for table in read_blocks(test_file, not no_labels, rows_at_once, "Predicting"):
            mismatch.add(table)
            with table.naming_lines():
                predicted = predict(model, table.rows, wants_scores, bool(probability))
            scores = predicted.scores if decision_values else None
            output.write(prediction_lines(predicted.values, predicted.probabilities, scores))
            _count(tally, table, predicted, model, metrics)
        mismatch.warn()
        if as_json:
            summary = (
                {"rows": tally.count} if no_labels else results.as_json(tally, metrics, report)
            )
            lines = [json.dumps(summary)]
        else:
            lines = [] if quiet or no_labels else _usual_lines(model, tally, bool(probability))
            lines += [f"{name} = {tally.score(name):g}" for name in metrics]
            lines += results.report_lines(tally) if report else []
    if lines:
        click.echo("\n".join(lines), err=output_file == STANDARD_STREAM)


def _check_request(model: Model, name: str, probability: bool, metrics: tuple[str, ...]) -> None:
    for metric in metrics:
        check_score(metric, model.task == REGRESS)
    if (probability or "log-loss" in metrics) and not model.has_probabilities:
        asked = "-b 1" if probability else "--score log-loss"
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
    if isinstance(tally, RegressionTally) or predicted.scores is None:
        tally.add(table.labels, predicted.values)
    else:
        class_scores = model.class_scores(predicted.scores) if "auc" in metrics else None
        probabilities = model.probabilities(predicted.scores) if "log-loss" in metrics else None
        tally.add(table.labels, predicted.values, class_scores, probabilities)


def _usual_lines(model: Model, tally: results.Tally, probability: bool) -> list[str]:
    liblinear, lines = original_of(model.origin.mode) == LIBLINEAR, []
    if probability and model.laplace_scale is not None:
        lines = results.laplace_lines(model.laplace_scale)
    elif not probability and model.has_probabilities and model.outputs and not liblinear:
        lines = ["Model supports probability estimates, but disabled in prediction."]
    return lines + results.test_lines(tally, liblinear)


def main() -> None:
    run(command)
