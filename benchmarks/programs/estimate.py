"""Fit and predict with a Python estimator: `estimate.py TOOL EXPRESSION`, in a job's folder."""

import json
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_files

HOMES = {
    "AdditiveChi2Sampler": "sklearn.kernel_approximation",
    "CatBoostClassifier": "catboost",
    "CatBoostRegressor": "catboost",
    "ClusteredSVC": "csvm",
    "ClusteredSVR": "csvm",
    "LGBMClassifier": "lightgbm",
    "LGBMRegressor": "lightgbm",
    "LinearSVC": "sklearn.svm",
    "Nystroem": "sklearn.kernel_approximation",
    "RBFSampler": "sklearn.kernel_approximation",
    "StandardScaler": "sklearn.preprocessing",
    "TransformedTargetRegressor": "sklearn.compose",
    "chi2_kernel": "sklearn.metrics.pairwise",
    "make_pipeline": "sklearn.pipeline",
}
KERNEL_MACHINES = ("SVC", "SVR", "NuSVC", "NuSVR")
MOST_DENSE_FEATURES = 2000


class Multicore:
    """liblinear-multicore ships no commands on PyPI, and its binding predicts row by row."""

    def __init__(self, options):
        self.options, self.train = options, import_module("liblinear.liblinearutil").train

    def fit(self, matrix, targets):
        model = self.train(targets, matrix, f"-q {self.options}")
        self.labels = np.array(model.get_labels())
        outputs = len(self.labels) if len(self.labels) > 2 else 1
        self.weights = np.ctypeslib.as_array(model.w, (matrix.shape[1], outputs)).copy()

    def predict(self, matrix):
        scores = matrix @ self.weights
        return self.labels[scores.argmax(1) if scores.shape[1] > 1 else 1 * (scores[:, 0] <= 0)]


class Names(dict):
    """Imports only what the expression names, so that no tool pays for another's start-up."""

    def __missing__(self, name):
        if self["tool"] == "csvm.svm" and name in (*KERNEL_MACHINES, "LinearSVC"):
            home = "csvm.svm"
        elif name in KERNEL_MACHINES:
            home = "sklearnex.svm" if self["tool"].endswith("intelex") else "sklearn.svm"
        else:
            home = HOMES[name]
        return getattr(import_module(home), name)


def read_pair(dense):
    """Each tool gets the layout that suits it: single-precision arrays, or 32-bit indices."""
    train, targets, test, _ = load_svmlight_files(["train", "test"])
    if dense and train.shape[1] <= MOST_DENSE_FEATURES:
        return train.astype(np.float32).toarray(), targets, test.astype(np.float32).toarray()
    for matrix in (train, test):
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return train, targets, test


def warm_up(model, like):
    """On a few made-up rows, so that no tool's imports and thread pools count as fitting."""
    rows = np.random.default_rng(0).random((40, 2), np.float32)
    rows = rows if isinstance(like, np.ndarray) else type(like)(rows, dtype=like.dtype)
    model.fit(rows, np.arange(40.0) % 2 * 10)  # Beyond any tube, so there are support vectors.
    model.predict(rows)


def main(tool, expression):
    make = partial(eval, expression, {}, Names(tool=tool, Multicore=Multicore))
    train, targets, test = read_pair(dense=not expression.startswith("Multicore"))
    warm_up(make(), train)
    model = make()
    Path("fitting").touch()
    started = time.perf_counter()
    model.fit(train, targets)
    fitted = time.perf_counter()
    predictions = model.predict(test)
    print(json.dumps({"fit": fitted - started, "predict": time.perf_counter() - fitted}))
    with open("out", "w") as file:
        print(*predictions.ravel().tolist(), sep="\n", file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
