"""Objectives, decision values, probabilities and folds against LIBSVM's own programs."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from csvm.files.model_file import read_model
from csvm.learn.options import LIBSVM_KERNELS, Options
from csvm.learn.pose import pose
from csvm.learn.train import cross_validate, train
from csvm.model.predictions import predict
from tests.support import blobs, raw, write_rows

pytestmark = pytest.mark.skipif(not shutil.which("svm-train"), reason="svm-train is not installed")

NAMES = {"-s": "svm_type", "-c": "C", "-g": "gamma", "-d": "degree", "-r": "coef0", "-n": "nu"}
NAMES |= {"-p": "epsilon", "-b": "probability", "-e": "tol"}


def options_of(flags):
    words, options = flags.split(), Options(kernel="rbf", class_weight={})
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag == "-t":
            options.kernel = LIBSVM_KERNELS[int(value)]
        elif flag.startswith("-w"):
            options.class_weight[float(flag[2:])] = float(value)
        else:
            setattr(options, NAMES[flag], (int if flag in "-s-d-b" else float)(value))
    return options


def run(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True).stdout


def figures(name, log):
    return np.array(re.findall(rf"{name} = ([-\d.]+)", log), float)


@pytest.fixture
def both(tmp_path):
    """Our log and model, and LIBSVM's, of the same file."""

    def fit(flags, matrix, labels):
        data, model = write_rows(tmp_path / "data", matrix, labels), tmp_path / "model"
        log = run("svm-train", *flags.split(), data, model)
        options = options_of(flags)
        ours = train(pose(raw(matrix), labels, options), options)
        return "\n".join(ours.log), ours.model, log, read_model(str(model))

    return fit


@pytest.mark.parametrize(
    "flags, rows, classes, scale",
    [
        *((f"-s {s} -t {t} -g 0.1", 150, 3, 1) for s in range(5) for t in (1, 2)),
        *((f"-s {s} -t 0 -n 0.8", 150, 2, 1) for s in (0, 3, 4)),
        ("-t 3 -g 0.01 -r -0.5", 150, 3, 1),
        ("-t 1 -d 2 -r 1 -w1 5 -w3 0.2", 150, 3, 1),
        ("-c 10000 -g 0.5", 200, 2, 1),
        ("-c 0.0001 -w1 3", 200, 2, 1),
        ("-c 1000 -g 1e-5", 200, 2, 1),
        ("-g 1000", 200, 3, 1),
        ("-g 1e20", 200, 3, 1),
        ("-c 10 -g 1e-6", 200, 3, 1000),
        ("-c 10", 400, 30, 1),
        ("-c 10 -g 0.5", 3000, 2, 1),
        ("-s 3 -c 2 -p 0.3", 3000, 2, 1),
    ],
)
def test_objectives_and_decision_values(both, flags, rows, classes, scale):
    matrix, labels = blobs(rows + 100, classes=classes, noise=1.0)
    matrix, tolerance = matrix * scale, 1e-3 if rows > 1000 else 1e-6
    log, model, their_log, theirs = both(f"{flags} -e {tolerance}", matrix[100:], labels[100:])
    assert_allclose(figures("obj", log), figures("obj", their_log), rtol=2e-4, atol=1e-5)
    assert_array_equal(model.labels, theirs.labels)
    scores, expected = model.scores(raw(matrix[:100])), theirs.scores(raw(matrix[:100]))
    assert_allclose(scores, expected, atol=3e-3 * max(abs(expected).max(), 1))


@pytest.mark.parametrize("flags, classes", [("-s 0", 2), ("-s 0 -w2 3", 4), ("-s 1 -n 0.6", 3)])
def test_probabilities(both, tmp_path, flags, classes):
    matrix, labels = blobs(200, classes=classes, noise=1.0)
    model = both(f"{flags} -b 1 -e 1e-6", matrix, labels)[1]
    run("svm-predict", "-b", 1, tmp_path / "data", tmp_path / "model", tmp_path / "out")
    expected = np.loadtxt(tmp_path / "out", skiprows=1)
    assert_allclose(
        predict(model, raw(matrix), False, True).probabilities, expected[:, 1:], atol=1e-4
    )


@pytest.mark.parametrize(
    "flags", ["-s 0", "-s 1", "-s 2", "-s 3", "-s 4", "-b 1", "-t 0 -w1 2", "-t 3"]
)
def test_cross_validation(tmp_path, flags):
    matrix, labels = blobs(200, noise=1.3)
    data, options = write_rows(tmp_path / "data", matrix, labels), options_of(f"{flags} -e 1e-6")
    said = run("svm-train", "-q", *flags.split(), "-e", 1e-6, "-v", 5, data)
    values = cross_validate(pose(raw(matrix), labels, options), options, 5).values
    if options.svm_type in (3, 4):
        assert np.square(values - labels).mean() == pytest.approx(figures("error", said)[0], 1e-4)
    else:
        assert 100 * (values == labels).mean() == pytest.approx(figures("Accuracy", said)[0])
