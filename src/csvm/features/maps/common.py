"""What the explicit kernel maps share."""

import numpy as np

from csvm.base.memory import require_memory
from csvm.features.columns import Columns
from csvm.features.kernels.forms import Kernel
from csvm.rows import Rows, SparseRows


def seen_part(kernel: Kernel, columns: Columns, rows: Rows) -> tuple[Rows, np.ndarray]:
    """Raw rows renumbered, and the factor by which each row's other features scale its map."""
    kernel.check_rows(rows)
    seen = columns.apply(rows)
    if seen.values.size == rows.values.size and isinstance(rows, SparseRows):
        return seen, np.ones(len(rows))
    return seen, kernel.unseen_factors(columns.unseen(rows))


def share_filled(rows: Rows, width: int) -> float:
    """The share of values that are not zero, if the rows use `width` columns."""
    return rows.count_nonzero() / max(len(rows) * width, 1)


def require_room(rows: int, size: float, way_out: str) -> None:
    """Refuse mapped training rows that take more bytes than there are."""
    require_memory(size, f"the map of {rows:,} rows", way_out)
