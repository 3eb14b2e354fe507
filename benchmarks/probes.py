"""Time one step inside a process, on one core: `probes.py NAME`, in a job's folder."""

import json
import pickle
import subprocess
import sys
import timeit
from importlib import import_module
from itertools import islice
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

import csvm
from csvm.features.kernels.blocks import Panel
from csvm.features.kernels.forms import Kernel
from csvm.files.data import read_table
from csvm.rows import DenseRows

BLOCK_ROWS, FREQUENCIES = 4096, 1000


def seconds(step, repeat=3, number=1):
    return median(timeit.repeat(step, repeat=repeat, number=number)) / number


def read():
    return seconds(lambda: read_table("train"))


def peer_read():
    from sklearn.datasets import load_svmlight_file

    return seconds(lambda: load_svmlight_file("train"), repeat=1)


def _arrays():
    table = read_table("train")
    return table.rows.to_array(np.float64)[:, 1:].copy(), table.labels


def _peer_model(matrix, labels):
    from sklearn.svm import SVC

    return SVC(C=16, gamma=4, cache_size=2000).fit(matrix, labels)


def _one_row(fit):
    matrix, labels = _arrays()
    model, row = fit(matrix, labels), matrix[:1]
    return seconds(lambda: model.predict(row), repeat=9, number=50)


def one_row():
    return _one_row(csvm.ClusteredSVC().fit)


def peer_one_row():
    return _one_row(_peer_model)


def load():
    csvm.ClusteredSVC().fit(*_arrays()).save("model")
    return seconds(lambda: csvm.load_model("model"), repeat=9)


def peer_load():
    with open("model", "wb") as file:
        pickle.dump(_peer_model(*_arrays()), file)

    def unpickle():
        with open("model", "rb") as file:
            return pickle.load(file)

    return seconds(unpickle, repeat=9)


def _small_fit(home):
    from sklearn.datasets import load_digits

    matrix, labels = (array[:200] for array in load_digits(return_X_y=True))
    return seconds(lambda: home.SVC().fit(matrix, labels).predict(matrix), repeat=9, number=20)


def small_fit():
    return _small_fit(import_module("csvm.svm"))


def peer_small_fit():
    return _small_fit(import_module("sklearn.svm"))


def _block():
    """The three rates below share one shape: these rows against FREQUENCIES columns."""
    matrix = _arrays()[0][:BLOCK_ROWS].astype(np.float32)
    return DenseRows(matrix), Kernel("rbf", 1 / matrix.shape[1])


def matrix_product():
    matrix = _block()[0].values
    columns = matrix[:FREQUENCIES].T.copy()
    return seconds(lambda: matrix @ columns, repeat=15)


def kernel_block():
    rows, kernel = _block()
    panel = Panel.of(kernel, rows[:FREQUENCIES])
    return seconds(lambda: panel.block(rows), repeat=15)


def fourier():
    from csvm.features.maps.fourier import fit_fourier

    rows, kernel = _block()
    step = fit_fourier(kernel, rows, 2 * FREQUENCIES, np.random.default_rng(0))
    blocks = [rows[at : at + step.block_rows] for at in range(0, len(rows), step.block_rows)]
    return seconds(lambda: [step.apply(block).width for block in blocks], repeat=15)


def serve():
    """The round trip of one row through `csvm-predict - model -`, which may use every core."""
    with open("test", "rb") as file:
        rows = list(islice(file, 2000))
    table = b"," in rows[0]
    roles = ["--label", "churn", "--id", "account"] * table
    subprocess.run(["csvm-train", "-q", *roles, "train", "model"], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["csvm-predict", "-q", "-", "model", "-"], **pipes) as server:
        server.stdin.write(rows.pop(0) if table else b"")

        def ask():
            server.stdin.write(rows.pop())
            assert server.stdout.read(4096)

        return seconds(ask, repeat=len(rows))


if __name__ == "__main__":
    with threadpool_limits(1):
        print(json.dumps({"step": globals()[sys.argv[1]]()}))
