"""csvm-info."""

import os
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import click
import numpy as np

from csvm.api.explaining.coefficients import largest_weights
from csvm.api.explaining.columns import columns_of, feature_names
from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.cli import contents
from csvm.cli.help import TABLE_FLAGS, Command, Guide
from csvm.cli.output.results import aligned, class_name, printable, threshold_words
from csvm.cli.parameters import declared_option
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.cli.tabular.reading import (
    LOOKING_ROOM,
    NewRows,
    fit_table,
    suggesting_label,
    table_options,
    without_label,
)
from csvm.features.scaling.ranges import Extremes
from csvm.files.data import Table, read_blocks
from csvm.files.model_file import PICKLE_START, read_model
from csvm.files.parts import tag_of
from csvm.files.sample import NumberCounts, RowSample
from csvm.files.streams import STANDARD_STREAM, check_inputs, holds_table, reading
from csvm.learn.options import spell
from csvm.learn.quantity import is_quantity
from csvm.model.blend import Blend
from csvm.model.model import CLASSIFY, ONE_CLASS, Model
from csvm.tables.encoding import Encoding
lazy from csvm.files.tabular import TrainingTable
lazy from csvm.learn.selection.importance import MOST_COLUMNS, importances

MOST_LISTED = 30
_MOST_WEIGHTS = 15
_SCORE = declared_option(
    "metric", "The score to measure the cost in. Default: auc for two classes, accuracy, or r2."
)
_GUIDE = Guide(
    groups={
        "Listing": "--all --no-labels",
        "Importance": "--importance --score",
        "Tables": TABLE_FLAGS,
    },
    examples={
        "Describe a model.": "csvm-info letter.model",
        "Rank the columns that it relies on.": "csvm-info --importance letter.test letter.model",
        "See how a table's columns are read.": "csvm-info --label churn customers.csv",
    },
)


@click.command(
    cls=Command, guide=_GUIDE, context_settings=SETTINGS, no_args_is_help=True, params=[_SCORE]
)
@click.option(
    "--importance",
    "data_file",
    metavar="DATA",
    help="Rank the columns of DATA by what shuffling each costs the model in FILE.",
)
@click.option(
    "--all", "in_full", is_flag=True, help=f"List over {MOST_LISTED} classes, features or weights."
)
@click.option("--no-labels", is_flag=True, help="The rows have no labels.")
@table_options
@version_option
@click.argument("file")
def command(
    file: str,
    data_file: str | None,
    metric: tuple[str, ...],
    in_full: bool,
    no_labels: bool,
    **roles: Any,
) -> None:
    """Describe a model, a LIBSVM-format file or a table. - is data on standard input."""
    most = None if in_full else MOST_LISTED
    if len(metric) > bool(data_file):
        raise CsvmError("--score goes with --importance, once.")
    if data_file:
        if roles["ignore"] or roles["categories"]:
            raise CsvmError("--importance reads a table as its model does. Give only --label.")
        check_inputs([data_file, file])
        model, label = read_model(file), "" if no_labels else roles["label"]
        with using_cores(None), progress_bars(quiet=False):
            source = NewRows(data_file, model, label, id_column="", room=LOOKING_ROOM)
            table = source.sample(not no_labels).table()
            lines = _importances(model, table, no_labels, metric, most)
    elif _holds_model(file):
        lines = _describe_model(read_model(file), os.path.getsize(file), most)
    elif roles["label"] or (no_labels and (any(roles.values()) or holds_table(file))):
        with using_cores(None), progress_bars(quiet=False):
            lines = _describe_table(fit_table(file, **roles, room=LOOKING_ROOM, strict=False), most)
    elif any(roles.values()):
        raise without_label(file)
    else:
        with using_cores(None), progress_bars(quiet=False), suggesting_label(file):
            lines = _describe_data(read_blocks(file, not no_labels), not no_labels, most)
    click.echo("\n".join(lines))


def _holds_model(path: str) -> bool:
    if path == STANDARD_STREAM or not os.path.isfile(path):  # A pipe cannot be read twice.
        return False
    with reading(path) as stream:
        head = stream.read(32)
    # A text model opens with a keyword such as svm_type, and rows never do.
    return head.startswith(PICKLE_START) or bool(re.match(rb"[^#\w]*[a-z]+_(type|class)\s", head))


def _facts(facts: dict[str, object]) -> list[str]:
    """A line for each fact that is known."""
    return [printable(f"{name + ':':<17}{value}") for name, value in facts.items() if value]


def _listed(words: list[str], most: int | None) -> str:
    return ", ".join(words[:most]) + (", ..." if most and len(words) > most else "")


def _describe_model(model: Model, size: int, most: int | None) -> list[str]:
    origin, names = model.origin, contents.class_names(model)
    encoding, features = model.encoding, feature_names(model)
    labels = [
        f"{spell(label)} = {names[label]}" if names else spell(label)
        for label in model.labels.tolist()
    ]
    facts: dict[str, object] = {
        "Task": model.task,
        "Mode": origin.mode,
        "Options": origin.options,
        "Training rows": origin.rows,
        "Indices": origin.rows and f"{origin.first_index} to {origin.last_index}",
        "Features": _listed(list(encoding.features() if encoding else features.values()), most),
        "Label column": encoding and encoding.label,
        "Id column": encoding and encoding.id,
        "Classes": model.task == CLASSIFY and f"{len(labels)} ({_listed(labels, most)})",
        "Parts": ", ".join(tag_of(type(part)) for part in (*model.steps, model.machine)),
        "Members": isinstance(model.machine, Blend) and model.machine.describe(),
        "Clusters": contents.cluster_count(model),
        "Support vectors": contents.support_vector_count(model.machine),
        "Probabilities": "yes" if model.has_probabilities else "no",
        "Threshold": model.threshold is not None and threshold_words(model, names),
        "Intervals": model.intervals and "yes",
        "Numbers stored": sum(array.size for array in contents.arrays_in(model)),
        "File size": f"{size} bytes",
    }
    columns = _columns(encoding, {}, {}, most) if encoding and not encoding.positional else []
    return _facts(facts) + columns + _weights(model, most and _MOST_WEIGHTS)


def _weights(model: Model, most: int | None) -> list[str]:
    try:
        weights = largest_weights(model, most)
    except AttributeError:  # It is not linear.
        return []
    features, names = feature_names(model), contents.class_names(model)
    table = [["feature", "weight", "for class"]] + [
        [
            printable(features.get(index, str(index))),
            f"{value:.4g}",
            " over ".join(class_name(label, names) for label in labels),
        ]
        for index, labels, value in weights
    ]
    table = table if model.task == CLASSIFY else [row[:2] for row in table]
    return ["", "The largest weights, after any scaling:", *aligned(table)] if weights else []


def _importances(
    model: Model, table: Table, no_labels: bool, metrics: tuple[str, ...], most: int | None
) -> list[str]:
    truth = None if no_labels or np.isnan(table.labels).all() else table.labels
    with table.naming_lines():
        found = importances(model, table.rows, truth, columns_of(model, table.rows), *metrics)
    own = (
        ", against the model's own predictions" if truth is None or model.task == ONE_CLASS else ""
    )
    costs = [[printable(name), f"{cost:.4g}"] for name, cost in islice(found.costs.items(), most)]
    lines = [f"{found.metric} = {found.score:g} on {found.rows} rows{own}"]
    if found.untried:
        lines.append(f"Only the {MOST_COLUMNS} columns that are most often non-zero are tried.")
    return lines + _table(["column", "cost of shuffling"], costs, len(found.costs))


def _describe_table(source: TrainingTable, most: int | None) -> list[str]:
    fitted, encoding, labels = source.fitted, source.fitted.encoding, _Labels()
    width = sum(fitted.crowded.get(field.name, field.width) for field in encoding.fields)
    facts: dict[str, object] = {
        "Rows": fitted.row_count,
        "Features": f"{_count(width, bool(fitted.crowded))}, from {len(encoding.fields)} columns",
        "Label column": encoding.label,
        "Id column": encoding.id,
    }
    about, shares = dict[str, object](), list[str]()
    if encoding.label in fitted.crowded:
        about = {"Classes": _count(fitted.crowded[encoding.label], True)}
    elif fitted.classes:
        about, shares = _classes([*fitted.classes.names.values()], fitted.classes.sizes, most)
    elif encoding.label:
        for table in source.blocks():
            labels.add(table)
        about, shares = labels.describe(most)
    return _facts(facts | about) + shares + _columns(encoding, fitted.blanks, fitted.crowded, most)


def _count(count: int, estimated: bool) -> str:
    return f"about {round(count, 2 - len(str(count)))}" if estimated else str(count)


def _columns(
    encoding: Encoding, blanks: dict[str, int], crowded: dict[str, int], most: int | None
) -> list[str]:
    header = ["column", "type", "features"] + ["blanks"] * bool(blanks)
    rows = [
        [
            printable(field.name),
            field.kind,
            _count(crowded.get(field.name, field.width), field.name in crowded),
            str(blanks.get(field.name)),
        ]
        for field in encoding.fields[:most]
    ]
    return _table(header, [row[: len(header)] for row in rows], len(encoding.fields))


class _Labels:
    """Those that are numbers, block by block."""

    def __init__(self) -> None:
        self._counts, self._sample = NumberCounts(), RowSample()

    def add(self, table: Table) -> None:
        self._counts.add(table.labels)
        self._sample.add(table)

    def describe(self, most: int | None) -> tuple[dict[str, object], list[str]]:
        """A fact about them, and if they are classes, a table of their sizes."""
        found, sample = self._counts, self._sample.table()
        if found.share < 1 or (found.values % 1).any() or is_quantity(sample.rows, sample.labels):
            count = _count(found.distinct(), found.share < 1)
            return {"Targets": f"{count} distinct, from {found.least:g} to {found.most:g}"}, []
        return _classes(list(map(spell, found.values[:most].tolist())), found.counts.tolist(), most)


def _classes(
    words: list[str], sizes: list[int], most: int | None
) -> tuple[dict[str, object], list[str]]:
    rows = sum(sizes)
    shares = [
        [printable(word), str(size), f"{100 * size / rows:.1f}%"]
        for word, size in zip(words[:most], sizes, strict=False)
    ]
    return {"Classes": len(sizes)}, _table(["class", "rows", "share"], shares, len(sizes))


def _describe_data(tables: Iterable[Table], labelled: bool, most: int | None) -> list[str]:
    extremes, labels, qids = Extremes(), _Labels(), NumberCounts()
    for table in tables:
        extremes.add(table.rows)
        qids.add(table.qids[table.qids >= 0])
        if labelled:
            labels.add(table)
    used, values = extremes.indices, int(extremes.counts.sum())
    about, shares = labels.describe(most) if labelled else ({}, [])
    facts: dict[str, object] = {
        "Rows": extremes.rows,
        "Features": f"{len(used)} in use"
        + (f", with indices from {used[0]} to {used[-1]}" if len(used) else ""),
        "Non-zero values": f"{values}"
        + (f", from {extremes.minima.min():g} to {extremes.maxima.max():g}" if values else ""),
        "Density": f"{100 * values / max(extremes.rows * len(used), 1):.3g}%",
        "Query groups": qids.distinct() and _count(qids.distinct(), qids.share < 1),
    }
    lines = _facts(facts | about) + shares
    if len(used):
        ranges = _ranges(extremes, most)
        lines += _table(["feature", "lowest", "highest", "non-zero"], ranges, len(used))
    return lines


def _ranges(extremes: Extremes, most: int | None) -> list[list[str]]:
    columns = (extremes.indices, *extremes.with_absent_zeros(), extremes.counts)
    return [
        [str(index), f"{low:.10g}", f"{high:.10g}", str(count)]
        for index, low, high, count in islice(zip(*columns, strict=True), most)
    ]


def _table(header: list[str], rows: list[list[str]], total: int) -> list[str]:
    rest = [f"and {total - len(rows)} more, which --all lists"] if total > len(rows) else []
    return ["", *aligned([header, *rows]), *rest]


def main() -> None:
    run(command)
