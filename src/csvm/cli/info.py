"""csvm-info."""

import os
import re
from itertools import islice

import click
import numpy as np

from csvm.base.parallel import using_cores
from csvm.cli import contents
from csvm.cli.progress import progress_bars
from csvm.cli.results import aligned
from csvm.cli.running import SETTINGS, run, version_option
from csvm.features.scaling.ranges import Extremes
from csvm.files.data import Table, read_table
from csvm.files.model_file import PICKLE_START, read_model
from csvm.files.parts import tag_of
from csvm.files.streams import STANDARD_STREAM, reading
from csvm.learn.options import spell
from csvm.learn.quantity import is_quantity
from csvm.model.model import CLASSIFY, Model

MOST_LISTED = 30


@click.command(context_settings=SETTINGS, no_args_is_help=True)
@click.option(
    "--all", "in_full", is_flag=True, help=f"List over {MOST_LISTED} classes or features."
)
@click.option("--no-labels", is_flag=True, help="The rows have no labels.")
@version_option
@click.argument("file")
def command(file: str, in_full: bool, no_labels: bool) -> None:
    """Describe a model, or a LIBSVM-format data file. - is data on standard input."""
    most = None if in_full else MOST_LISTED
    if _holds_model(file):
        lines = _describe_model(read_model(file), os.path.getsize(file), most)
    else:
        with using_cores(None), progress_bars(quiet=False):
            lines = _describe_data(read_table(file, not no_labels), not no_labels, most)
    click.echo("\n".join(lines))


def _holds_model(path: str) -> bool:
    if path == STANDARD_STREAM or not os.path.isfile(path):  # A pipe cannot be read twice.
        return False
    with reading(path) as stream:
        head = stream.read(32)
    # A text model opens with a keyword such as svm_type, and rows never do.
    return head.startswith(PICKLE_START) or bool(re.match(rb"[^#\w]*[a-z]+_(type|class)\s", head))


def _facts(facts: dict[str, object]) -> list[str]:
    """A line for each fact that is known. A file's text is kept from steering the terminal."""
    lines = (f"{name + ':':<17}{value}" for name, value in facts.items() if value)
    return ["".join(char if char.isprintable() else "?" for char in line) for line in lines]


def _listed(words: list[str], most: int | None) -> str:
    return ", ".join(words[:most]) + (", ..." if most and len(words) > most else "")


def _describe_model(model: Model, size: int, most: int | None) -> list[str]:
    origin, names = model.origin, contents.class_names(model)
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
        "Features": _listed(list(contents.feature_names(model).values()), most),
        "Classes": model.task == CLASSIFY and f"{len(labels)} ({_listed(labels, most)})",
        "Parts": ", ".join(tag_of(type(part)) for part in (*model.steps, model.machine)),
        "Clusters": contents.cluster_count(model),
        "Support vectors": contents.support_vector_count(model.machine),
        "Probabilities": "yes" if model.has_probabilities else "no",
        "Numbers stored": sum(array.size for array in contents.arrays_in(model)),
        "File size": f"{size} bytes",
    }
    return _facts(facts)


def _describe_data(table: Table, labelled: bool, most: int | None) -> list[str]:
    extremes = Extremes()
    extremes.add(table.rows)
    used, values = extremes.indices, table.rows.values
    labels, sizes = np.unique(table.labels, return_counts=True)
    classes = (
        labelled and bool((labels % 1 == 0).all()) and not is_quantity(table.rows, table.labels)
    )
    targets = f"{len(labels)} distinct, from {labels[0]:g} to {labels[-1]:g}"
    facts: dict[str, object] = {
        "Rows": len(table),
        "Features": f"{len(used)} in use"
        + (f", with indices from {used[0]} to {used[-1]}" if len(used) else ""),
        "Non-zero values": f"{len(values)}"
        + (f", from {values.min():g} to {values.max():g}" if len(values) else ""),
        "Density": f"{100 * len(values) / max(len(table) * len(used), 1):.3g}%",
        "Query groups": len(np.unique(table.qids[table.qids >= 0])),
        "Classes": classes and len(labels),
        "Targets": labelled and not classes and targets,
    }
    lines = _facts(facts)
    if classes:
        shares = [
            [spell(label), str(size), f"{100 * size / len(table):.1f}%"]
            for label, size in zip(labels[:most].tolist(), sizes.tolist(), strict=False)
        ]
        lines += _table(["class", "rows", "share"], shares, len(labels))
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
