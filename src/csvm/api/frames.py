"""Data frames, which go through the code that reads table files."""

from contextlib import suppress
from typing import Any

import numpy as np

from csvm.api import inputs
from csvm.base.errors import CsvmError
from csvm.rows import Rows
from csvm.tables.encoding import FLAG, NUMBER, Encoding, Field
lazy from csvm.tables.encoder import Encoder
lazy from csvm.tables.fitting import Fitting, Roles
lazy from csvm.tables.readers.frames import sheet_of
lazy from csvm.tables.survey import Source

_ROWS_FOR_MEDIANS = 4096


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns") and hasattr(type(X), "dtypes")


def _as_numbers(X: Any) -> Rows | None:
    """The rows of a frame that holds only finite numbers, and so needs no encoding."""
    kinds = [getattr(dtype, "kind", "f") for dtype in X.dtypes]
    if "c" in kinds or 0 in X.shape:
        return inputs.as_rows(X, 1)
    if not {"category", "str", "string"} & set(map(str, X.dtypes)):
        with suppress(CsvmError, TypeError):
            return inputs.as_rows(X, 1)
    return None


def training_rows(X: Any) -> tuple[Rows, Encoding | None]:
    """Numbers alone stay in their columns, so the model also takes arrays and LIBSVM files."""
    if (rows := _as_numbers(X)) is None:
        sheet = sheet_of(X)
        fitting = Fitting(Source.of(sheet), Roles(), from_file=False)
        return fitting.encode(sheet)[0], fitting.fitted.encoding
    names = inputs.column_names(X)
    if not names or len(set(names)) < len(names) or not len(rows):
        return rows, None
    sample = rows.values[:: len(rows) // _ROWS_FOR_MEDIANS + 1]
    medians = np.sort(sample, axis=0)[(len(sample) - 1) // 2].tolist()
    kinds = [FLAG if str(dtype).lower().startswith("bool") else NUMBER for dtype in X.dtypes]
    return rows, Encoding(tuple(map(Field, names, kinds, medians, strict=False)), positional=True)


def new_rows(X: Any, encoding: Encoding) -> Rows | None:
    """By the columns' names. None if `X` has none, and the model takes its columns in order."""
    if encoding.positional:
        if not is_frame(X) or not (names := inputs.column_names(X)):
            return None
        if names == [field.name for field in encoding.fields] and (rows := _as_numbers(X)):
            return rows
    if not is_frame(X):
        raise CsvmError("the model was trained on a table, so X must be a data frame.")
    sheet = sheet_of(X)
    rows = (encoder := Encoder(encoding, sheet.header)).encode(sheet)[0]
    encoder.warn_of_strangers()
    return rows
