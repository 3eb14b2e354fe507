"""Which files are tables, and the options that say so. LIBSVM files import nothing more."""

import math
import os
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
lazy import csv

import click
lazy import pyarrow

from csvm.base.errors import CsvmError
from csvm.files.data import Table, read_blocks
from csvm.files.streams import holds_table, input_name, opens_like_rows
from csvm.model.model import Model
lazy from csvm.cli.contents import class_names
lazy from csvm.cli.output.mismatch import MismatchCheck, check_labels
lazy from csvm.files.sample import RowSample
lazy from csvm.files.tabular import TrainingTable, column_names, read_table_blocks
lazy from csvm.tables import classes
lazy from csvm.tables.classes import Classes
lazy from csvm.tables.fitting import Fitted, Roles
lazy from csvm.tables.kinds import is_row

LOOKING_ROOM = 130 << 20
"""For reading a table in csvm-info and csvm-plot."""
_ONLY_FOR_TABLES = "--label, --id, --ignore and --categories are for tables. Leave them out."


def table_options(command: Callable) -> Callable:
    """A command receives them as `label`, `id_column`, `ignore` and `categories`."""
    names: dict[str, Any] = {"metavar": "A,B", "multiple": True}
    for option in (
        click.option("--categories", help="Columns whose numbers are codes.", **names),
        click.option("--ignore", help="Columns to leave out.", **names),
        click.option("--id", "id_column", metavar="NAME", help="The column that names each row."),
        click.option(
            "--label",
            metavar="NAME",
            help="The column to predict. The file is then a table: CSV, TSV, Parquet or xlsx.",
        ),
    ):
        command = option(command)
    return command


class _NoPandas:
    def find_spec(self, name: str, *where: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_arrow(sparing: bool = False) -> None:
    """PyArrow imports pandas if it can, which takes longer than most jobs. It only tries once."""
    if sparing:  # Its own allocator is quicker, and holds on to some tens of megabytes.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    sys.meta_path.insert(0, finder := _NoPandas())
    with suppress(ImportError):
        pyarrow.array([0]).to_numpy()
    sys.meta_path.remove(finder)


def stream_for_training(
    path: str,
    label: str | None,
    id_column: str | None,
    ignore: tuple[str, ...],
    categories: tuple[str, ...],
    regression: bool = False,
    with_ids: bool = False,
    *,
    room: float,
) -> tuple[Iterator[Table], Fitted]:
    """The rows in blocks, in file order, within `room` bytes. All are checked before it returns."""
    table = fit_table(path, label, id_column, ignore, categories, regression, room)
    table.refuse_crowded()
    return table.blocks(with_ids), table.fitted


def fit_table(
    path: str,
    label: str | None,
    id_column: str | None,
    ignore: tuple[str, ...],
    categories: tuple[str, ...],
    regression: bool = False,
    room: float = math.inf,
    strict: bool = True,
) -> TrainingTable:
    def names(lists: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            name for one in csv.reader(lists, skipinitialspace=True) for name in one if name
        )

    load_arrow(sparing=room < math.inf)
    roles = Roles(label or "", id_column or "", names(ignore), names(categories), regression)
    with _refusing_rows(path, _ONLY_FOR_TABLES):
        return TrainingTable(path, roles, room, strict)


@contextmanager
def _refusing_rows(path: str, cause: str) -> Iterator[None]:
    """Reword the refusal of a table that turns out to be a LIBSVM file."""
    try:
        yield
    except CsvmError:
        if not opens_like_rows(path):
            raise
        raise CsvmError(f"{path} is a LIBSVM-format file, and {cause}") from None


@contextmanager
def suggesting_label(path: str) -> Iterator[None]:
    """Reword the refusal of a LIBSVM file that turns out to be a table."""
    try:
        yield
    except CsvmError:
        if not holds_table(path):
            raise
        raise without_label(path) from None


def without_label(path: str) -> CsvmError:
    if opens_like_rows(path):
        return CsvmError(f"{path} is a LIBSVM-format file, and {_ONLY_FOR_TABLES}")
    name = "COLUMN"
    with suppress(CsvmError, IndexError):
        load_arrow()
        names = column_names(path) if holds_table(path) else []
        if is_row(names):
            return CsvmError(
                f"{path}, line 1: this is a table with no header. "
                "Add a line of column names, and give the one to predict in --label."
            )
        name = [name for name in names if name and name.isprintable()][-1]
    line = shlex.join([os.path.basename(sys.argv[0]), "--label", name, *sys.argv[1:]])
    return CsvmError(f"a table needs --label, with the column to predict. Run, say: {line}")


class NewRows:
    """A file of rows for a model: a table if the model was trained on one."""

    def __init__(
        self,
        path: str,
        model: Model,
        label: str | None = None,
        id_column: str | None = None,
        room: float = math.inf,
    ) -> None:
        """`label` and `id_column` replace the model's. Empty, they mean that there is none."""
        self.path, self.encoding, self._room = path, model.encoding, room
        self.classes: Classes | None = None
        self._model, self._needs_label = model, bool(label)
        if (
            self.encoding
            and self.encoding.positional
            and not (label or id_column or holds_table(path))
        ):
            self.encoding = None
        if not self.encoding:
            if label or id_column:
                raise CsvmError("--label and --id need a model that was trained on a table.")
            return
        load_arrow(sparing=room < math.inf)
        if label is not None or id_column is not None:
            self.encoding = replace(
                self.encoding,
                label=self.encoding.label if label is None else label,
                id=self.encoding.id if id_column is None else id_column,
            )
        if names := class_names(model):
            self.classes = classes.Classes(names)

    def sample(self, labelled: bool = True, per_row: int = 0) -> RowSample:
        """It warns, as csvm-predict does, of rows that do not suit the model."""
        sample, mismatch = RowSample(per_row), MismatchCheck(self._model, input_name(self.path))
        for table in self.blocks(labelled, None, promptly=False, label="Reading"):
            sample.add(table)
            mismatch.add(table)
        mismatch.warn()
        labels = sample.table().labels
        if labelled:
            check_labels(
                Counter(labels[labels == labels].tolist()), self._model, self.class_names()
            )
        return sample

    def class_names(self) -> dict[float, str]:
        """By label, with any that the file has added so far."""
        return self.classes.names if self.classes else {}

    def blocks(
        self, labelled: bool, most_rows: int | None, promptly: bool, label: str = "Predicting"
    ) -> Iterator[Table]:
        """`promptly`: rows from a pipe are passed on as soon as they arrive."""
        if self.encoding:
            source = self.path, self.encoding, self.classes
            with _refusing_rows(self.path, "the model was trained on a table. Give it one."):
                for table in read_table_blocks(
                    *source, promptly, self._room, label, self._needs_label
                ):
                    yield from table.parts(most_rows)
            return
        with self._refusing_tables():
            yield from read_blocks(self.path, labelled, most_rows, label, promptly)

    @contextmanager
    def _refusing_tables(self) -> Iterator[None]:
        try:
            yield
        except CsvmError:
            if not holds_table(self.path):
                raise
            raise CsvmError(
                f"{self.path} is a table, and the model was not trained on one. "
                "Train it with --label, or give it a LIBSVM-format file."
            ) from None
