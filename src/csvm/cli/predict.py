"""csvm-predict."""

import json

import click

from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import using_cores
from csvm.cli import results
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
from csvm.model.kernel import KernelMachine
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
        declared_option("metric", "Also print this score."),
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
    metric: str | None,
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
    if no_labels and (metric or report):
        raise CsvmError("--score and --report need labels, so they do not go with --no-labels.")
    if as_json and is_standard_output(output_file):
        raise CsvmError("--json needs standard output to itself. Write the predictions to a file.")
    check_outputs([output_file], [test_file, model_file])
    model = read_model(model_file)
    _check_request(model, model_file, bool(probability), metric)
    tally = RegressionTally() if model.task == REGRESS else ClassTally(model.labels)
    wants_scores = decision_values or metric in ("auc", "log-loss")
    rows_at_once = (
        _VALUES_AT_ONCE // (model.outputs + 1) + 1 if wants_scores or probability else None
    )

    with using_cores(jobs), progress_bars(quiet), writing(output_file, sync=False) as output:
        if probability and model.task != REGRESS:
            output.write(probability_header(model.task, model.labels))
        width = 0
        for table in read_blocks(test_file, not no_labels, rows_at_once, "Predicting"):
            _check_numbering(table, model)
            width = max(width, table.rows.width)
            with table.naming_lines():
                said = predict(model, table.rows, wants_scores, bool(probability))
            scores = said.scores if decision_values else None
            output.write(prediction_lines(said.values, said.probabilities, scores))
            _count(tally, table, said, model, metric)
        _check_kernel_columns(width, input_name(test_file), model)
        if as_json:
            summary = {"rows": tally.count} if no_labels else results.as_json(tally, metric, report)
            lines = [json.dumps(summary)]
        else:
            lines = [] if quiet or no_labels else _usual_lines(model, tally, bool(probability))
            lines += [f"{metric} = {tally.score(metric):g}"] if metric else []
            lines += results.report_lines(tally) if report else []
    if lines:
        click.echo("\n".join(lines), err=output_file == STANDARD_STREAM)


def _check_request(model: Model, name: str, probability: bool, metric: str | None) -> None:
    if metric:
        check_score(metric, model.task == REGRESS)
    if (probability or metric == "log-loss") and not model.has_probabilities:
        asked = "-b 1" if probability else "--score log-loss"
        liblinear = original_of(model.origin.mode) == LIBLINEAR
        remedy = "-s 0, or -b 1" if liblinear and model.task != REGRESS else "-b 1"
        raise CsvmError(
            f"the model {name} does not support probability estimates. "
            f"Train it with {remedy}, or leave out {asked}."
        )


def _check_numbering(table: Table, model: Model) -> None:
    known = model.origin.rows > 0
    if known and model.origin.first_index == 1 and table.rows.indices.min(initial=1) == 0:
        warn(f"{table.name} has index 0, and the training rows had none. Are both numbered alike?")


def _check_kernel_columns(width: int, name: str, model: Model) -> None:
    """One row may leave out zeros, but every row stopping short suggests the wrong matrix."""
    last = model.machine.last_kernel_column if isinstance(model.machine, KernelMachine) else 0
    if last and width <= last:
        warn(
            f"no row of {name} reaches index {last}, which a support vector needs, so it counts as "
            "0. A row holds its kernel value against every training row."
        )


def _count(
    tally: results.Tally, table: Table, said: Predictions, model: Model, metric: str | None
) -> None:
    if isinstance(tally, RegressionTally):
        tally.add(table.labels, said.values)
    elif said.scores is not None and metric == "auc":
        tally.add(table.labels, said.values, class_scores=model.class_scores(said.scores))
    elif said.scores is not None and metric == "log-loss":
        tally.add(table.labels, said.values, probabilities=model.probabilities(said.scores))
    else:
        tally.add(table.labels, said.values)


def _usual_lines(model: Model, tally: results.Tally, probability: bool) -> list[str]:
    liblinear, lines = original_of(model.origin.mode) == LIBLINEAR, []
    if probability and model.laplace_scale is not None:
        lines = results.laplace_lines(model.laplace_scale)
    elif not probability and model.has_probabilities and model.outputs and not liblinear:
        lines = ["Model supports probability estimates, but disabled in prediction."]
    return lines + results.test_lines(tally, liblinear)


def main() -> None:
    run(command)
