"""Time one step inside a process: `probes.py NAME`, in a job's folder."""

import json
import subprocess
import sys
import timeit
from importlib import import_module
from itertools import islice
from statistics import median

import csvm


def seconds(step, repeat=3, number=1):
    return median(timeit.repeat(step, repeat=repeat, number=number)) / number


def read():
    return seconds(lambda: csvm.read_libsvm("train"))


def peer_read():
    from sklearn.datasets import load_svmlight_file

    return seconds(lambda: load_svmlight_file("train"), repeat=1)


def _arrays(part="train"):
    matrix, labels, test_matrix, test_labels = csvm.read_libsvm("train", "test")
    return (matrix.toarray(), labels) if part == "train" else (test_matrix.toarray(), test_labels)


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


def _small_fit(home):
    matrix, labels = (array[:200] for array in _arrays())
    return seconds(lambda: home.SVC().fit(matrix, labels).predict(matrix), repeat=9, number=20)


def small_fit():
    return _small_fit(import_module("csvm.svm"))


def peer_small_fit():
    return _small_fit(import_module("sklearn.svm"))


def importances():
    model, (matrix, labels) = csvm.ClusteredSVC().fit(*_arrays()), _arrays("test")
    return seconds(lambda: model.importances(matrix, labels), repeat=1)


def peer_importances():
    """On as many rows as csvm takes at most, with the one shuffle that it takes at least."""
    from lightgbm import LGBMClassifier
    from sklearn.inspection import permutation_importance

    model = LGBMClassifier(verbose=-1).fit(*_arrays())
    rows = [array[:5000] for array in _arrays("test")]
    return seconds(lambda: permutation_importance(model, *rows, scoring="roc_auc", n_repeats=1), 1)


def intervals():
    model, (matrix, _) = csvm.ClusteredSVR(probability=True).fit(*_arrays()), _arrays("test")
    return seconds(lambda: model.predict_interval(matrix, 0.9))


def serve():
    """The round trip of one row through `csvm-predict - model -`."""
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
    print(json.dumps({"step": globals()[sys.argv[1]]()}))
