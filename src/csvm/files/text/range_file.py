"""svm-scale's range files.

y                 (this section only if labels are scaled)
lower upper
minimum maximum
x
lower upper
index minimum maximum   (for each feature that varies)
"""

import codecs
import io

import numpy as np

from csvm.base.errors import CsvmError
from csvm.features.scaling.ranges import Ranges
from csvm.files.printing import exact_lines
from csvm.files.streams import input_name, reading, writing
from csvm.files.text.numbers import NumberLines
from csvm.rows import RAW_WIDTH


def write_ranges(features: Ranges, labels: Ranges | None, path: str) -> None:
    with writing(path) as stream:
        if labels:
            extremes = labels.minima[0], labels.maxima[0]
            stream.write(b"y\n" + exact_lines(np.array([labels.limits, extremes])))
        stream.write(b"x\n" + exact_lines(np.array([features.limits])))
        columns = features.indices, features.minima, features.maxima
        stream.write(exact_lines(np.column_stack(columns)))


def read_ranges(path: str) -> tuple[Ranges, Ranges | None]:
    """The features' ranges, and the labels' if they are scaled."""
    name = input_name(path)
    with reading(path) as stream:
        content = stream.read(len(codecs.BOM_UTF8) + 1).removeprefix(codecs.BOM_UTF8)
        if content[:1] not in (b"x", b"y"):
            raise CsvmError(f"{name}, line 1: this is not a range file, such as -s writes.")
        text = NumberLines(io.BytesIO(content + stream.read()), name)
    labels, section = None, text.words()
    if section == ["y"]:
        labels = Ranges.of_labels(_pair(text, "limit"), *_pair(text, "label"))
        section = text.words()
    if section != ["x"]:
        raise text.fault("expected x, which opens the ranges of the features")
    limits, first_line = _pair(text, "limit"), text.line + 1
    indices, minima, maxima = text.rest(3)[0].T
    for wrong, cause in (
        (
            (indices != np.rint(indices)) | (indices < 0) | (indices >= RAW_WIDTH),
            f"the index is not a whole number from 0 to {RAW_WIDTH - 1}",
        ),
        (np.append(False, indices[1:] <= indices[:-1]), "the indices do not ascend"),
        (minima > maxima, "the minimum is above the maximum"),
    ):
        for row in np.flatnonzero(wrong)[:1]:
            raise text.fault(cause, first_line + row)
    return Ranges(limits, indices.astype(np.int32), minima, maxima).varying(), labels


def _pair(text: NumberLines, what: str) -> tuple[float, float]:
    low, high = text.numbers(text.words(), 2).tolist()
    if low > high or (low == high and what == "limit"):
        raise text.fault(f"the lower {what} is not below the upper one")
    return low, high
