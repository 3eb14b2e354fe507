"""csvm-scale."""

import math
import pickle
from collections.abc import Iterable
from contextlib import closing
from typing import BinaryIO

import click
import numpy as np

from csvm.base.errors import CsvmError, rows_numbered, warn
from csvm.base.parallel import using_cores
from csvm.cli.help import Command, Guide
from csvm.cli.parameters import declared_option
from csvm.cli.progress import progress_bars
from csvm.cli.running import SETTINGS, run, version_option
from csvm.features.columns import Columns
from csvm.features.scaling.ranges import Extremes, Ranges
from csvm.files.data import Table, read_blocks
from csvm.files.output import prediction_lines
from csvm.files.printing import ENTRY_BYTES, RowPrinter, write_pieces
from csvm.files.spool import Spool, can_reread
from csvm.files.streams import (
    STANDARD_STREAM,
    check_inputs,
    check_outputs,
    input_name,
    together,
    writing,
)
from csvm.files.text.range_file import read_ranges, write_ranges

DIGITS = 6
KEPT_VALUES = 1 << 23
"""With more, a file is read twice and a pipe's rows are kept on disk."""
_GUIDE = Guide(
    groups={"Limits": "-l -u -y", "Files": "-s -r -o"},
    examples={
        "Scale, and save the ranges.": "csvm-scale -s ranges -o train.scaled letter.train",
        "Scale test data alike.": "csvm-scale -r ranges -o test.scaled letter.test",
    },
)


@click.command(
    cls=Command,
    guide=_GUIDE,
    context_settings=SETTINGS,
    no_args_is_help=True,
    params=[declared_option("jobs")],
)
@click.option("-l", "lower", default=-1.0, metavar="X", help="The lower limit. Default: -1.")
@click.option("-u", "upper", default=1.0, metavar="X", help="The upper limit. Default: 1.")
@click.option(
    "-y", "label_limits", type=(float, float), metavar="LOWER UPPER", help="Scale the labels too."
)
@click.option("-s", "save", metavar="FILE", help="Save the ranges and limits.")
@click.option("-r", "restore", metavar="FILE", help="Use saved ranges and limits.")
@click.option(
    "-o",
    "output",
    default=STANDARD_STREAM,
    metavar="FILE",
    help="Where to write. Default: standard output.",
)
@version_option
@click.argument("data_file")
def command(
    data_file: str,
    lower: float,
    upper: float,
    label_limits: tuple[float, float] | None,
    save: str | None,
    restore: str | None,
    output: str,
    jobs: int | None,
) -> None:
    """Scale each feature of a LIBSVM-format file to a common range, as svm-scale does.

    Scale training data with -s FILE, and test data with -r FILE. DATA_FILE may be - for
    standard input. Sparse data stays sparse only with -l 0.
    """
    for flags, limits in (("-l and -u", (lower, upper)), ("-y", label_limits)):
        if limits and not 0 < limits[1] - limits[0] < math.inf:
            raise CsvmError(f"inconsistent lower/upper specification: {flags} must ascend.")
    if save is not None and restore is not None:
        raise CsvmError("cannot use -r and -s simultaneously.")
    check_outputs([output, save], [data_file, restore], for_rows=output)
    check_inputs([data_file, restore])

    with (
        using_cores(jobs),
        progress_bars(output == STANDARD_STREAM),
        together(),
        closing(Spool(input_name(data_file), 0)) as spool,
    ):
        features, labels = (None, None) if restore is None else read_ranges(restore)
        extremes, label_extremes, tables = _survey(data_file, spool)
        if features:
            _warn_of_unseen(
                np.setdiff1d(extremes.indices, features.indices), data_file, str(restore)
            )
        features = features or extremes.ranges((lower, upper))
        if label_limits and not labels:
            labels = Ranges.of_labels(label_limits, *label_extremes)
        scaler = _Scaler(features, labels)
        if save is not None:
            write_ranges(features, labels, save)
        with writing(output, rows=True, sync=False) as stream:
            for table in tables:
                scaler.write(table, stream)
    if (before := extremes.counts.sum()) < (after := sum(scaler.entries)):
        warn(
            f"original #nonzeros {before} < new #nonzeros {after}. If feature values are "
            "non-negative and sparse, use -l 0 rather than the default -l -1."
        )


def _survey(path: str, spool: Spool) -> tuple[Extremes, tuple[float, float], Iterable[Table]]:
    """The extremes of the features and of the labels, and the rows once more."""
    extremes, least, most = Extremes(), math.inf, -math.inf
    kept, size, spilled, rereadable = [], 0, 0, can_reread(path)
    for table in read_blocks(path):
        extremes.add(table.rows)
        least, most = min(least, table.labels.min()), max(most, table.labels.max())
        kept.append(table)
        size += len(table.rows.values) + 3 * len(table)
        while size > KEPT_VALUES and kept:
            oldest = kept.pop(0)
            if not rereadable:
                spool.write(pickle.dumps(oldest))
                spilled += 1
    if spilled:
        copy = spool.rewound()
        return extremes, (least, most), (pickle.load(copy) for _ in range(spilled))
    return extremes, (least, most), kept or read_blocks(path, label="Scaling")


def _warn_of_unseen(indices: np.ndarray, data_file: str, range_file: str) -> None:
    if len(indices):
        more = f" (and {len(indices) - 1} more)" if len(indices) > 1 else ""
        warn(
            f"feature index {indices[0]}{more} appeared in file {input_name(data_file)} was not "
            f"seen in the scaling factor file {range_file}. The feature is scaled to 0."
        )


class _Scaler:
    def __init__(self, features: Ranges, labels: Ranges | None) -> None:
        self.features, self.labels, self.columns = features, labels, Columns(features.indices)
        count = len(features.indices)
        self.zeros = features.scale(np.zeros(count), np.arange(count))
        for index in features.indices[~np.isfinite(self.zeros)][:1]:
            raise CsvmError(f"scaling feature {index} overflows: its range is too extreme.")
        self.printer = RowPrinter(features.indices, DIGITS, self.zeros)
        self.entries: list[int] = []  # How many each piece printed.

    def write(self, table: Table, stream: BinaryIO) -> None:
        def text_of(span: slice) -> np.ndarray:
            with rows_numbered(range(span.start, span.stop)):
                rows = self.features.scale_rows(self.columns.apply(table.rows[span]).to_sparse())
                heads = self._heads(table.labels[span], table.qids[span])
            text = self.printer.text(heads, rows)
            self.entries.append(int(np.count_nonzero(text == ord(":"))) - heads.count(b":"))
            return text

        with table.naming_lines():
            write_pieces(stream, self.printer.sizes(table.rows) + ENTRY_BYTES, text_of)

    def _heads(self, labels: np.ndarray, qids: np.ndarray) -> bytes:
        heads = prediction_lines(self.labels.scale_labels(labels) if self.labels else labels)
        if qids.max() < 0:
            return heads
        pairs = zip(heads.splitlines(), qids.tolist(), strict=True)
        return b"".join(
            b"%s qid:%d\n" % pair if pair[1] >= 0 else pair[0] + b"\n" for pair in pairs
        )


def main() -> None:
    run(command)
