"""Data frames. One from pandas needs no other library; others offer their columns to Arrow."""

from typing import Any

import numpy as np
lazy import pyarrow

from csvm.tables.cells import MICROSECONDS_A_DAY, Cells, Coded, Distinct, Typed, Unreadable
from csvm.tables.encoding import DATE, FLAG, NUMBER
from csvm.tables.sheet import Header, Sheet
from csvm.tables.spelling import folded, shown, text_of
lazy from csvm.base.extras import require_extra
lazy from csvm.tables.readers.arrow import cells_of


def is_pandas(frame: Any) -> bool:
    return hasattr(type(frame), "iloc") and hasattr(type(frame), "columns")


def sheet_of(frame: Any) -> Sheet:
    names = list(map(str, frame.columns))
    if is_pandas(frame):
        columns = [_cells_of(series) for _, series in frame.items()]
    else:
        require_extra("tables", "pyarrow", "a data frame that is not pandas'")
        columns = list(map(cells_of, pyarrow.table(frame).columns, names, strict=True))
    exact = len(set(map(folded, names)) - {""}) < len(names)
    return Sheet(Header("X", names, unit="row", exact=exact), columns, np.arange(len(frame)))


def _cells_of(series: Any) -> Cells:
    kind = series.dtype.kind
    if kind in "iu" and isinstance(series.dtype, np.dtype):
        return Typed(series.to_numpy(), NUMBER)
    if kind in "iufb":
        return Typed(series.to_numpy(np.float64, na_value=np.nan), FLAG if kind == "b" else NUMBER)
    if kind in "mM":
        moments = series.to_numpy(f"{kind}8[us]", na_value=np.array("NaT", f"{kind}8[us]")[()])
        days = np.where(np.isnat(moments), np.nan, moments.view(np.int64) / MICROSECONDS_A_DAY)
        return Typed(days, DATE if kind == "M" else NUMBER)
    try:
        codes, values = series.factorize()
    except TypeError, NotImplementedError:
        return Unreadable(
            f"column {shown(str(series.name))} does not hold one value a row. Drop it."
        )
    texts = [*map(text_of, values.tolist()), ""]
    return Coded(Distinct(texts, codes % len(texts)), series.dtype.name == "category")
