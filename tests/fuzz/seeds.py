"""Write the well-formed files that the fuzzer starts from: `python -m tests.fuzz.seeds FOLDER`."""

import contextlib
import gzip
import io
import lzma
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.support import blobs, write_rows
from tests.tables.support import as_text, churn

MODELS = {  # name: the data, and the options
    "blend": "classes -b 1",
    "blend-few": "few",
    "blend-regression": "marked -s 3 -b 1",
    "blend-mixed": "mixed",
    "blend-sparse": "wide",
    "blend-hashed": "wide --hash-bits 6",
    "clustered": "classes -k 4 -b 1 --distance full",
    "clustered-diagonal": "two -k 3 --distance diagonal",
    "clustered-regression": "targets -s 3 -k 3 -b 1",
    "clustered-sparse": "wide -k 3",
    "clustered-hashed": "wide -k auto --hash-bits 6",
    "threshold": "two --threshold f1",
    "one-label": "single",
    "paper": "classes --paper -k 3",
    "exact": "classes -t 2 -b 1 --scale",
    "exact-sparse": "wide -t 1",
    "exact-chi2": "two --kernel chi2 --map exact",
    "exact-local": "classes -t 2 -k 2",
    "exact-stretched": "classes -t 2 --distance full",
    "one-class": "two -s 2 -b 1",
    "one-class-scaled": "two -s 2 --scale",
    "nu-regression": "targets -s 4",
    "precomputed": "gram -t 4",
    "fourier": "classes --map fourier --components 9 -k 2",
    "fourier-sparse": "wide --map fourier --components 4000",
    "fourier-chi2": "two --kernel exp-chi2 --map fourier --components 8",
    "additive": "two --kernel js --map additive",
    "nystroem": "two --map nystroem --components 6",
    "powerset": "binary -t 1 -d 3 --map powerset --min-support 2",
    "powerset-hashed": "binary -t 2 -g 0.05 -d 3 --map powerset --hash-bits 5",
    "quadratic": "two -t 1 -d 2 --map powerset",
    "linear": "classes --liblinear -s 0 -B 1",
    "text-linear": "classes --liblinear -s 0 -B 1 --text-model",
    "text-linear-regression": "targets --liblinear -s 11 --text-model",
    "text-exact": "classes -t 2 -b 1 --text-model",
    "text-regression": "targets -s 3 -t 1 -b 1 --text-model",
    "text-one-class": "two -s 2 --text-model",
    "text-precomputed": "gram -t 4 --text-model",
}
SPELLINGS = (
    b"\xef\xbb\xbf# a comment\r\n+1 qid:3 1:0.5 3: -2e-3\t2147483647:1. # more\r\n\n"
    b"-1.0 4:.12345678901234567890123 0:0 2:9007199254740993\r2\n"
)


def run_command(name: str, arguments: list[str]) -> None:
    """As the command runs, but in this process, and with its errors left to the caller."""
    command = import_module(f"csvm.cli.{name}").command
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        command.main(arguments, standalone_mode=False)


def write_data() -> None:
    rng = np.random.default_rng(0)
    matrix, labels = blobs(rows=30, features=3)
    matrix, two = abs(matrix).round(2), labels % 2
    wide = rng.random((30, 6000)) < 0.03
    marked = np.column_stack([matrix, np.where(np.arange(30) % 7, matrix[::-1, 0], -999)])
    again = np.r_[:30, :8]
    for name, rows, targets in [
        ("few", matrix[:7], labels[:7]),  # Too few to drop a member.
        ("marked", marked[again], (matrix[:, 0] + rng.normal(0, 0.2, 30))[again]),
        ("mixed", np.hstack([matrix - 1, wide[:, :600]]), labels),
        ("classes", matrix, labels),
        ("two", matrix, two),
        ("single", matrix, labels * 0),
        ("targets", matrix, matrix[:, 0] * matrix[:, 1]),
        ("binary", 1.0 * (rng.random((30, 6)) < 0.4), two),
        ("wide", 1.0 * wide, two),
    ]:
        write_rows(name, rows, targets)
    with open("gram", "w") as file:
        for number, row in enumerate(matrix @ matrix.T, 1):
            entries = (f"{index}:{value:g}" for index, value in enumerate([number, *row]))
            print(labels[number - 1], *entries, file=file)


def main(folder: str) -> None:
    os.chdir(folder)
    write_data()
    for name, recipe in MODELS.items():
        data, *options = recipe.split()
        run_command("train", [*options, data, f"{name}.model"])
        rows = Path(data).read_text().splitlines(keepends=True)[: 1 if data == "wide" else 3]
        unseen = "" if data == "gram" else "1\n1 1:1 2147483647:1\n"
        Path(f"{name}.test").write_text("".join(rows) + unseen)
    Path("table.test").write_text(as_text(churn(12)), "utf-8")
    run_command("train", ["-b", "1", "-k", "1", "--label", "churn", "table.test", "table.model"])
    run_command("scale", ["-y", "0", "1", "-s", "seed.range", "-o", os.devnull, "targets"])
    Path("seed.weights").write_text("1\n0.5\n2e1\n0\n1\n")
    Path("seed.svm").write_bytes(SPELLINGS)
    Path("seed.svm.gz").write_bytes(gzip.compress(SPELLINGS, mtime=0))
    Path("seed.svm.xz").write_bytes(lzma.compress(SPELLINGS))


if __name__ == "__main__":
    main(sys.argv[1])
