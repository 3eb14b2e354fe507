"""csvm-train."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import click
import numpy as np

from csvm import loops
from csvm.base.errors import CsvmError, warn
from csvm.base.parallel import using_cores
from csvm.cli.compat import dialects, text_models
from csvm.cli.help import TABLE_FLAGS, Command, Guide
from csvm.cli.output import results
from csvm.cli.output.answers import separator_for
from csvm.cli.parameters import declared_option, split_weight_flags, weight_option
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.cli.tabular import training as tabular
from csvm.cli.tabular.reading import (
    stream_for_training,
    suggesting_label,
    table_options,
    without_label,
)
from csvm.files.data import Table, WeightFile, read_tables
from csvm.files.model_file import write_model
from csvm.files.streams import (
    STANDARD_STREAM,
    check_inputs,
    check_outputs,
    holds_table,
    is_standard_output,
    writing,
)
from csvm.learn.large.bound import bound_of
from csvm.learn.large.intake import taken_in
from csvm.learn.modes import check_options, for_table, learner_for
from csvm.learn.options import DECLARED, Options
from csvm.learn.pose import check_metric
from csvm.learn.problem import Problem
from csvm.learn.train import train, tune
from csvm.model.model import ONE_CLASS, REGRESS
lazy from csvm.cli.output.validation import validated
lazy from csvm.tables.fitting import Fitted

SHARED_GROUPS = {
    "Tables": TABLE_FLAGS,
    "Weights": "-wLABEL --balanced -W",
    "Validating and tuning": "-v --score --report --predictions --group-by-qid "
    "--tune --time --trials",
    "Running": "--text-model --seed --memory --jobs --scheduler -q",
}
SHARED_DEFAULTS = {
    "--score": "accuracy, or mse",
    "--time": "no limit",
    "--seed": "fixed",
    "-b": "0",
}
_GUIDE = Guide(
    groups={
        "The task": "-s -b --threshold --effort -c -p -n -e --no-labels --scale --liblinear",
        "Tables": TABLE_FLAGS,
        "Clusters (default: by the data)": "-k --lambda --overlap --distance --loss --paper",
        "Kernels": "-t -g -d -r -m -h",
        "Kernel maps": "--map --components --min-support --hash-bits",
    }
    | SHARED_GROUPS,
    examples={
        "Train on a LIBSVM-format file.": "csvm-train letter.train letter.model",
        "Train on a table.": "csvm-train --label churn --id account customers.csv churn.model",
        "Cross-validate LIBSVM's RBF SVM.": "csvm-train -t 2 -c 16 -g 0.07 -v 5 letter.train",
    },
    defaults=SHARED_DEFAULTS
    | {
        "-c": "chosen from the data, or 1 with a kernel",
        "-p": "chosen from the data, or 0.1 with an exact kernel",
        "--effort": "1",
        "-n": "0.5",
        "-e": "0.001 with an exact kernel, and 0.01 with a map",
        "-g": "1 / features",
        "-d": "3",
        "-r": "0",
        "-m": "640",
        "-h": "1",
        "--components": "2000 and 1000",
    },
    wording={
        "-n": "nu, for -s 1, 2 and 4.",
        "-m": "MB for exact kernel values.",
        "-s": "0 classification, 1 nu-SVC, 2 one-class, 3 regression, 4 nu-SVR. Default: 0.",
        "--liblinear": "Take the flags and defaults that csvm-linear --help lists.",
    },
    hides=lambda option: option.opts[0] in ("-B", "-R", "-C"),
)


@click.command(
    cls=Command,
    guide=_GUIDE,
    context_settings=SETTINGS,
    no_args_is_help=True,
    params=[*map(declared_option, DECLARED), weight_option()],
)
@table_options
@click.option("-W", "weight_file", metavar="FILE", help="One weight for each row, a line each.")
@click.option("--no-labels", is_flag=True, help="The rows have no labels. For one-class models.")
@click.option("--group-by-qid", is_flag=True, help="Keep rows with the same qid in one fold.")
@click.option("--predictions", metavar="FILE", help="With -v, write out-of-fold predictions.")
@click.option(
    "--report", is_flag=True, help="With -v, print each class's figures and the confusions."
)
@click.option("--trials", metavar="FILE", help="With --tune, write every trial as CSV.")
@click.option("-C", "searching", is_flag=True, help="With --liblinear, search for C. No model.")
@click.option("--text-model", is_flag=True, help="Write LIBSVM's or LIBLINEAR's model format.")
@click.option("-q", "quiet", is_flag=True, help="Print only warnings and the results of -v.")
@version_option
@click.argument("training_file")
@click.argument("model_file", required=False)
def command(
    training_file: str,
    model_file: str | None,
    weight_file: str | None,
    no_labels: bool,
    group_by_qid: bool,
    predictions: str | None,
    report: bool,
    trials: str | None,
    searching: bool,
    text_model: bool,
    quiet: bool,
    label: str | None,
    id_column: str | None,
    ignore: tuple[str, ...],
    categories: tuple[str, ...],
    **chosen: Any,
) -> None:
    """Train an SVM on a LIBSVM-format file, or with --label, on a table.

    With no options this is a blend of SVMs that scales the data and settles its own parameters.
    MODEL_FILE defaults to the training file's name plus .model, in the current folder.
    """
    metrics = tuple(dict.fromkeys(chosen.pop("metric")))
    class_weights = chosen.pop("class_weight")
    # Each score must suit the other options.
    options, *_ = [_options(chosen | {"metric": name}, searching) for name in metrics or [None]]
    if options.tune and len(metrics) > 1:
        raise CsvmError("--tune optimises one score. Give --score once.")
    validating = searching or (options.folds is not None and not options.tune)
    if searching and (predictions or options.metric):
        raise CsvmError("-C takes neither --predictions nor --score. Use -v or --tune.")
    if searching and (report or options.threshold):
        raise CsvmError("-C takes neither --report nor --threshold. Use -v or --tune.")
    if report and not validating:
        raise CsvmError("--report describes what -v predicts, so it needs -v, without --tune.")
    if predictions and not validating:
        raise CsvmError("--predictions writes what -v predicts, so it needs -v, without --tune.")
    if trials and not options.tune:
        raise CsvmError("--trials records a search, so it needs --tune.")
    if options.metric and not (validating or options.tune):
        raise CsvmError("--score judges held-out rows, so it needs -v or --tune.")
    has_folds = validating or options.tune or options.probability or options.threshold
    if group_by_qid and not (has_folds or learner_for(options).always_holds_out):
        raise CsvmError("--group-by-qid shapes folds, so it needs -v, --tune or -b 1.")
    task = learner_for(options).task(options)
    if no_labels and task != ONE_CLASS:
        raise CsvmError("only a one-class model can be trained with --no-labels. Use -s 2.")
    has_roles = id_column or ignore or categories
    is_table = bool(label or (task == ONE_CLASS and (has_roles or holds_table(training_file))))
    if is_table:
        tabular.check_options(options, text_model and not validating, group_by_qid, searching)
        separator_for(predictions or "")
    elif has_roles:
        raise without_label(training_file)
    else:
        options = _weighted(options, class_weights, None)
    if text_model := text_model and not validating:
        options = text_models.with_usual_kernel(options)
        text_models.check_options(options)
    model_file = None if validating else model_file or _default_model_name(training_file)
    range_file = text_models.range_file(options, str(model_file)) if text_model else None
    outputs = [model_file, range_file, predictions, trials]
    check_outputs(outputs, [training_file, weight_file])
    check_inputs([training_file, weight_file])
    if not loops.is_compiled("linear"):
        warn("training is slow: the compiled loops are missing. Reinstall with a C++ compiler.")

    obstacle = None
    if searching:
        obstacle = "-C needs them all at once. Search on some of the rows."
    elif range_file:
        obstacle = "a range file needs them all at once. Run csvm-scale first."
    elif text_model and not options.liblinear:
        obstacle = "a LIBSVM text model needs them all at once. Use fewer rows."
    with ExitStack() as stack:
        stack.enter_context(using_cores(options.jobs, options.scheduler))
        stack.enter_context(progress_bars(quiet))
        bound, fitted = stack.enter_context(bound_of(options, is_table)), None
        weights = WeightFile(weight_file) if weight_file else None
        if is_table:
            roles = label, id_column, ignore, categories
            tables, fitted = stream_for_training(
                training_file, *roles, task == REGRESS, bool(predictions), room=bound.table_room
            )
            options = _weighted(tabular.with_task(options, fitted), class_weights, fitted)
        else:
            tables = _read(training_file, no_labels, bound.held_bytes)
        groups = _groups if group_by_qid else None
        intake = stack.enter_context(taken_in(tables, options, bound, weights, groups, obstacle))
        problem, options = intake.problem, intake.options
        dialects.warn_of_look_alike(options, problem)
        if fitted:
            options = for_table(problem, options)
        lines: Iterable[str]
        if searching:
            lines = dialects.search_lines(problem, options, quiet)
        elif model_file:
            lines = _train(problem, options, model_file, trials, text_model, fitted)
        else:
            lines = validated(intake, options, metrics, report, predictions, fitted)
    if validating or not quiet:
        err, rest = any(map(is_standard_output, filter(None, outputs))), iter(lines)
        while some := list(islice(rest, 10_000)):  # Many classes make millions of lines.
            click.echo("\n".join(some), err=err)


def _options(chosen: dict[str, Any], searching: bool) -> Options:
    options = dialects.with_threads(Options(**chosen))
    dialects.refuse_liblinear_flags(options, searching)
    if searching:
        options = dialects.search_options(options)
    check_options(options)
    check_metric(options)
    return options


def _weighted(options: Options, flags: list[tuple[str, float]], fitted: Fitted | None) -> Options:
    """With the weights of -wLABEL. A table's classes are known only once it is read."""
    class_weight: dict[float, float] = {}
    for word, weight in flags:
        label = tabular.class_number(word, fitted)
        class_weight[label] = class_weight.get(label, 1.0) * weight
    options = replace(options, class_weight=class_weight)
    check_options(options)
    return options


def _default_model_name(training_file: str) -> str:
    if training_file == STANDARD_STREAM:
        raise CsvmError("standard input has no name to derive the model's from. Give a model file.")
    return os.path.basename(training_file) + ".model"


def _read(path: str, no_labels: bool, most_bytes: int) -> Iterator[Table]:
    with suggesting_label(path):
        for table in read_tables(path, not no_labels, most_bytes):
            table.labels += no_labels
            held = [table]
            del table  # A large table must be free to go once it is on disk.
            yield held.pop()


def _groups(table: Table) -> np.ndarray:
    for row in np.flatnonzero(table.qids < 0)[:1]:
        raise CsvmError(f"{table.name}, line {table.lines[row]}: --group-by-qid needs a qid.")
    return table.qids


def _train(
    problem: Problem,
    options: Options,
    model_file: str,
    trials: str | None,
    text_model: bool,
    fitted: Fitted | None,
) -> Iterable[str]:
    lines = [tabular.summary(fitted)] if fitted else []
    ranges, search = None, None
    if text_model:
        text_models.check_problem(problem, options)
        ranges, problem, options = text_models.scaled_if_asked(problem, options)
    if options.tune:
        search = tune(problem, options, scaled=text_model)
        options, lines = search.best, [*lines, search.summary]
    trained = train(problem, options, search)
    if fitted:
        tabular.store(fitted, trained.model)
    if text_model:
        lines += text_models.write(trained, ranges, model_file)
    else:
        write_model(trained.model, model_file)
    if trials and search:
        with writing(trials) as stream:
            stream.write(search.as_csv().encode())
    ending = []
    if trained.model.laplace_scale is not None:
        ending = results.laplace_lines(trained.model.laplace_scale, " ")
    if trained.model.threshold is not None:
        ending = [
            f"Threshold: {results.threshold_words(trained.model, tabular.class_names(fitted))}"
        ]
    return chain(lines, trained.log, ending, [f"Options: {trained.model.origin.options}"])


def main() -> None:
    run(command, split_weight_flags(command, sys.argv[1:]))
