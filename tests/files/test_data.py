import bz2
import gzip
import lzma
import math
import random
import struct
import tracemalloc
from decimal import Decimal, localcontext

import numpy as np
import pytest

from csvm.base.errors import CsvmError
from csvm.base.parallel import using_cores
from csvm.files import data, table
from csvm.files.data import WeightFile, read_blocks, read_table
from csvm.loops import scanner

PLAIN = b"1 1:0.5 3:-2\n-1 2:125\n3\n"
ROWS = [(1.0, {1: 0.5, 3: -2.0}), (-1.0, {2: 125.0}), (3.0, {})]
COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture(params=["installed", "interpreted"], autouse=True)
def both_scanners(request, monkeypatch):
    if request.param == "interpreted":
        monkeypatch.setattr(table, "_loops", scanner)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="rows.svm"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return save


def listed(read):
    """Each row as its label and {index: value}."""
    rows, result = read.rows, []
    rows.check()
    for label, start, stop in zip(read.labels, rows.starts, rows.starts[1:], strict=False):
        indices = rows.indices[start:stop].tolist()
        assert indices == sorted(set(indices))
        result.append((label, dict(zip(indices, rows.values[start:stop].tolist(), strict=True))))
    return result


def use_blocks(monkeypatch, block, piece):
    monkeypatch.setattr(data, "BLOCK_BYTES", block)
    monkeypatch.setattr(data, "PIECE_BYTES", piece)


SAME = {
    "plain": PLAIN,
    "CRLF": PLAIN.replace(b"\n", b"\r\n"),
    "CR": PLAIN.replace(b"\n", b"\r"),
    "mixed line ends": b"1 1:0.5 3:-2\r-1 2:125\r\n3\n",
    "no last line end": PLAIN.rstrip(),
    "BOM": b"\xef\xbb\xbf" + PLAIN,
    "tabs": PLAIN.replace(b" ", b"\t"),
    "blanks all round": b"  1   1:0.5 \t 3:-2 \n\t-1 2:125\t\n 3 \n",
    "blank after colon": b"1 1: .5 3:\t-2\n-1 2:  125\n3\n",
    "blank lines": b"\n \n" + PLAIN.replace(b"\n", b"\n\t\n") + b"\n\n",
    "comment lines": b"# made by: a tool\n#\n" + PLAIN + b"# 1 1:1",
    "trailing comments": b"1 1:0.5 3:-2# 4:1\n-1 2:125 # caf\xc3\xa9\n3#caf\xe9 \x85\x0c\n",
    "label spellings": b"+1 1:0.5 3:-2\n-1.0 2:125\n.3e1\n",
    "value spellings": b"1 1:+.5 3:-2.\n-1 2:1.25E+02\n3\n",
    "long digits": b"1 1:0.5%s1 3:-%s2\n-1 2:125%se-400\n3\n" % ((b"0" * 400,) * 3),
    "zeros": b"1 1:0.5 2:0 3:-2\n-1 1:-0 2:125 3:-0.0e5\n3 1:1e-999 2:0e999999999999999999999\n",
    "padded indices": b"1 01:0.5 %s3:-2\n-1 002:125\n3\n" % (b"0" * 30),
    "unsorted": b"1 3:-2 1:0.5\n-1 2:125\n3\n",
    "qid": b"1 qid:7 1:0.5 3:-2\n-1 qid:%s 2:125\n3 qid:0\n" % (b"9" * 40),
}


@pytest.mark.parametrize("name", SAME)
def test_accepted_spellings_give_the_same_rows(saved, name):
    assert listed(read_table(saved(SAME[name], "données été (copie).svm"))) == ROWS


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_parts_are_joined(saved, suffix):
    compress = COMPRESSORS[suffix]
    path = saved(compress(PLAIN[:7]) + compress(PLAIN[7:]), "rows" + suffix)
    assert listed(read_table(path)) == ROWS


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_damaged_compression_is_refused(saved, suffix):
    packed = COMPRESSORS[suffix](PLAIN * 50)
    with pytest.raises(CsvmError, match=f"rows{suffix}.*cut short"):
        read_table(saved(packed[:-9], "rows" + suffix))
    with pytest.raises(CsvmError, match=f"can't read .*rows{suffix}"):
        read_table(saved(PLAIN, "rows" + suffix))
    with pytest.raises(CsvmError, match="line 1: this is compressed data"):
        read_table(saved(packed))


def test_indices_are_taken_as_written_at_no_cost(saved):
    tracemalloc.start()
    read = read_table(saved(b"1 0:1 2147483647:2\n"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert listed(read) == [(1.0, {0: 1.0, 2**31 - 1: 2.0})]
    assert read.rows.width == 2**31 and peak < 4 * data.PIECE_BYTES


REFUSED = {
    b"1,0.5,2": "CSV",
    b"1;0.5;2": "CSV",
    b"1\t0.5\t2": "no colon",
    b"1,2 1:1": "several labels",
    b"1 2 1:1": "no colon",
    b"label width height": "no header",
    b"cat 1:1": "'cat' is not a number",
    b"nan 1:1": "not a finite number",
    b"1e999 1:1": "overflows",
    b"1:1 2:1": "--no-labels",
    b"svm_type c_svc": "model file",
    b"1 1:0,5": "decimal comma",
    b"1 1:1 2:1 1:3": "index 1 is repeated",
    b"1 1:0 1:0": "index 1 is repeated",
    b"1 1.5:1": "not a whole number",
    b"1 -1:1": "not a whole number",
    b"1 +1:1": "not a whole number",
    b"1 2147483648:1": "above the limit",
    b"1 18446744073709551617:1": "above the limit",
    b"1 :1": "no index",
    b"1 3": "no colon",
    b"1 3 :1": "no colon",
    b"1 3:": "no value",
    b"1 3: 4:1": "no value",
    b"1 1:2:3": "more than one colon",
    b"1 1:-inf": "not a finite number",
    b"1 1:NaN": "not a finite number",
    b"1 1:1.8e308": "overflows",
    b"1 1:.": "not a number",
    b"1 1:-": "not a number",
    b"1 1:--1": "not a number",
    b"1 1:1e": "not a number",
    b"1 1:1.2.3": "not a number",
    b"1 1:1_000": "not a number",
    b"1 1:0x10": "not a number",
    b"1 1:high": "'high' of index 1",
    b"1 1:\xd9\xa3": "not a number",
    b"1 1:1 qid:2": "directly after the label",
    b"1 qid:x 1:1": "whole number",
    b"\0\0\0\0": "binary",
}


@pytest.mark.parametrize("line", REFUSED)
def test_a_fault_is_named_with_its_file_line_and_cause(saved, line):
    for ending in (b"", b"\n" + PLAIN + b"1 a later fault\n"):
        path = saved(b"# comments and blank lines count\r\n\r" + PLAIN + line + ending)
        with pytest.raises(CsvmError) as refusal:
            read_table(path)
        assert str(refusal.value).startswith(f"{path}, line 6: ")
        assert REFUSED[line] in str(refusal.value) and str(refusal.value).isprintable()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_named(saved, encoding):
    with pytest.raises(CsvmError, match="UTF-16"):
        read_table(saved(PLAIN.decode().encode(encoding)))


@pytest.mark.parametrize("content", [b"", b"\n\r\n", b"# nothing: here\n", b"\xef\xbb\xbf"])
def test_a_file_with_no_rows_is_refused(saved, content):
    with pytest.raises(CsvmError, match="no rows"):
        read_table(saved(content))


def test_a_line_past_the_limit_is_refused(saved, monkeypatch):
    use_blocks(monkeypatch, 32, 16)
    monkeypatch.setattr(data, "LONGEST_LINE", 200)
    assert len(read_table(saved(PLAIN + b"1" + b" " * 190 + b"\n"))) == 4
    with pytest.raises(CsvmError, match="line 4: the line is longer"):
        read_table(saved(PLAIN + b"1" + b" " * 210 + b"\n"))


def test_rows_without_labels(saved):
    assert listed(read_table(saved(b"1:2\n# note\n4:1\n"), False)) == [(0, {1: 2}), (0, {4: 1})]
    with pytest.raises(CsvmError, match="line 2: the line is blank"):
        read_table(saved(b"1:2\n\n4:1\n"), False)
    with pytest.raises(CsvmError, match=r"line 1: .*Leave out --no-labels"):
        read_table(saved(PLAIN), False)


def read_weights(path, count):
    take = WeightFile(path)
    weights = np.concatenate([take(1), take(count - 1)])
    take(0)
    return weights


def test_weights(saved):
    assert read_weights(saved(b"1\r\n0\r\n2.5"), 3).tolist() == [1, 0, 2.5]
    for content, cause in [
        (b"1\n2\n", "2 weights, but there are 3 rows"),
        (b"1\n-2\n3\n", "line 2: the weight -2 is negative"),
        (b"1\n2\n3 1:1\n", "line 3: a weight file holds one number"),
        (b"1\n2\n3 4\n", "line 3: a weight file holds one number"),
        (b"weight\n1\n", "line 1: 'weight' is not a finite number, and a weight file"),
        (b"1\n2,5\n", "line 2: the weight '2,5' has a decimal comma"),
    ]:
        with pytest.raises(CsvmError, match=cause):
            read_weights(saved(content), 3)


def spell_number(rng, value):
    text = rng.choice([repr(value), f"{value:.17e}", f"{value:.25E}", f"{Decimal(value):f}"])
    sign, digits = ("-", text[1:]) if text[0] == "-" else (rng.choice(["", "+"]), text)
    if digits.startswith("0.") and rng.random() < 0.5:
        return sign + digits[1:]
    return sign + "0" * rng.choice([0, 0, 3]) + digits.replace(".0e", ".e")


def random_file(rng):
    """Random rows in random spellings: the lines, the rows, and the line that each is on."""

    def blanks(least):
        return "".join(rng.choices(" \t", k=least + rng.choice([0, 0, 0, 2])))

    def number():
        return rng.choice([0.0, 1.0, round(rng.gauss(0, 9), 3), rng.gauss(0, 1) ** 15])

    lines, rows, places = [], [], []
    for _ in range(rng.randint(1, 25)):
        lines += [blanks(0) + rng.choice([" ", "# 1 2:3 é"])] * rng.choice([0, 0, 0, 2])
        label = number()
        indices = rng.sample(range(rng.choice([9, 2**31])), rng.randint(0, 6))
        entries = {
            index: number() for index in (sorted(indices) if rng.random() < 0.7 else indices)
        }
        words = [spell_number(rng, label), *[f"qid:{rng.getrandbits(70)}"] * (rng.random() < 0.2)]
        for index, value in entries.items():
            words.append(f"{index:0{rng.choice([1, 12])}}:{blanks(0)}{spell_number(rng, value)}")
        lines.append(blanks(0) + blanks(1).join(words) + blanks(0) + rng.choice(["", "", "#:"]))
        rows.append((label, {index: value for index, value in entries.items() if value}))
        places.append(len(lines))
    return lines, rows, places


def joined(rng, lines):
    text = "".join(line + rng.choice(["\n", "\r\n", "\r"]) for line in lines)
    return (rng.choice(["", "\ufeff"]) + rng.choice([text, text.rstrip("\r\n")])).encode()


def test_random_spellings_round_trip_wherever_the_blocks_end(saved, monkeypatch):
    for seed in range(100):
        rng = random.Random(seed)
        lines, rows, places = random_file(rng)
        use_blocks(monkeypatch, rng.choice([1, 7, 64, 500, 10_000]), rng.randint(1, 300))
        path = saved(joined(rng, lines))
        with using_cores(1 + seed % 3):
            whole, blocks = read_table(path), list(read_blocks(path, most_rows=3))
        assert listed(whole) == rows and whole.lines.tolist() == places, seed
        assert [row for block in blocks for row in listed(block)] == rows, seed
        assert max(map(len, blocks)) <= 3

        first = rng.randrange(len(lines))
        for at in (rng.randint(first, len(lines)), first):
            lines.insert(at, rng.choice(["x", "1 2:1 2:1", "1 1:1e400"]))
        with using_cores(2), pytest.raises(CsvmError, match=f"line {first + 1}: "):
            read_table(saved(joined(rng, lines)))


def test_a_crlf_cut_by_a_block_is_one_line_end(saved, monkeypatch):
    path = saved(b"1 1:1\r\n\r\n2\r\r\n3 2:2\r\n")
    for size in range(1, 24):
        use_blocks(monkeypatch, size, size)
        assert read_table(path).lines.tolist() == [1, 3, 5]


def test_reading_in_blocks_takes_bounded_memory(saved, monkeypatch):
    use_blocks(monkeypatch, 1 << 10, 1 << 9)

    def peak(copies):
        path = saved(PLAIN * copies)
        tracemalloc.start()
        assert sum(map(len, read_blocks(path))) == 3 * copies
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2000) < 2 * peak(200)


def hard_numbers():
    rng = random.Random(0)
    yield from ("5e-324", "2.4703282292062327e-324", "2.4703282292062328e-324", "1e23", "8.5e22")
    yield from ("2.2250738585072011e-308", "1.7976931348623158e308", "9007199254740993")
    yield from ("9223372036854775807", "9223372036854775808.", "18446744073709551617")
    for _ in range(1500):
        digits = str(rng.getrandbits(80))[: rng.randint(1, 22)]
        point = rng.randint(0, len(digits))
        yield from (
            digits,
            f"-{digits[:point]}.{digits[point:]}",
            f"{digits}e{rng.randint(-80, 80)}",
        )
        anywhere = struct.unpack("d", rng.randbytes(8))[0]
        yield repr(anywhere if math.isfinite(anywhere) else 1.0)
    with localcontext(prec=400):
        for _ in range(1000):
            # From 2^50 to 2^60, a point midway between two doubles has under 20 digits.
            low = rng.uniform(1, 2) * 2.0 ** rng.choice(
                [rng.randint(-150, 150), rng.randint(50, 60)]
            )
            halfway = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
            for near in (halfway, halfway.next_plus(), halfway.next_minus()):
                yield f"{near:f}"
            yield f"{halfway:.{rng.randint(16, 19)}e}"


def test_numbers_are_rounded_as_python_rounds_them(saved):
    words = list(hard_numbers())
    read = read_table(saved("".join(f"{word} 1:{word}\n" for word in words).encode()))
    expected = np.array([float(word) for word in words])
    np.testing.assert_array_equal(read.labels, expected)
    np.testing.assert_array_equal(read.rows.values, expected[expected != 0])
