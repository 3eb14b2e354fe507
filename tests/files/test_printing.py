import io

import numpy as np
import pytest

from csvm.files import printing
from csvm.files.printing import RowPrinter, write_pieces
from csvm.loops import printer
from csvm.rows import DenseRows, SparseRows


def awkward_values(digits, count):
    rng = np.random.default_rng(digits)
    halves = rng.integers(10 ** (digits - 1), 10**digits, count) + 0.5
    middles = halves * 10.0 ** rng.integers(-30, 25, count)
    powers = 10.0 ** np.arange(-30, 35)
    edges = np.concatenate([middles, halves, powers, powers * (1 - 0.5 * 10.0**-digits)])
    bits = rng.integers(1, 0x7FF << 52, count).view(float)
    values = np.concatenate([
        edges, np.nextafter(edges, 0), np.nextafter(edges, np.inf), bits, rng.random(count),
        np.arange(1, count) / 1024, [5e-324, 1.7976931348623157e308],
    ])  # fmt: skip
    return values * rng.choice([-1, 1], len(values))


@pytest.mark.parametrize(("digits", "interpreted"), [(6, False), (8, False), (6, True)])
def test_values_are_rounded_as_printf_rounds_them(digits, interpreted, monkeypatch):
    if interpreted:
        monkeypatch.setattr(printing, "_loops", printer)
    values = awkward_values(digits, 100 if interpreted else 10_000)
    rows = DenseRows(values[:, None]).to_sparse()
    text = RowPrinter(np.array([2**31 - 1], np.int32), digits).text(b"7\n" * len(rows), rows)
    expected = [f"7 2147483647:{value:.{digits}g} " for value in values.tolist()]
    assert text.tobytes().decode().splitlines() == expected


def test_absent_columns_get_their_value_and_zeros_are_left_out():
    names, absent = np.array([0, 9, 10, 500], np.int32), np.array([-1, 0, 0.25, -1e-5])
    rows = SparseRows(
        np.array([0, 0, 2, 3]), np.array([0, 1, 3], np.int32), np.array([0.0, 2, 3]), 4
    )
    text = RowPrinter(names, 6, absent).text(b"1\n2 qid:4\n3\n", rows).tobytes()
    assert text == (
        b"1 0:-1 10:0.25 500:-1e-05 \n2 qid:4 9:2 10:0.25 500:-1e-05 \n3 0:-1 10:0.25 500:3 \n"
    )


def test_pieces_are_bounded_and_written_in_order():
    sizes, stream, made = np.full(200, 1 << 18), io.BytesIO(), []

    def text_of(span):
        made.append(sizes[span].sum())
        return np.arange(200, dtype=np.uint8)[span]

    write_pieces(stream, sizes, text_of)
    assert stream.getvalue() == bytes(range(200))
    assert max(made) <= 2 << 20
