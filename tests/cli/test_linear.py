import re

import numpy as np
import pytest

from csvm.cli.compat.dialects import with_threads
from csvm.learn.options import Options
from tests.originals import original
from tests.support import blobs, write_rows


@pytest.fixture
def rows(tmp_path):
    return write_rows(tmp_path / "rows", *blobs(150, classes=2))


def figures(text):
    return [float(number) for number in re.findall(r"= (-?[\d.e+-]+)", text)]


def wording(text):
    return re.sub(r" *-?\d[\d.e+-]*", " N", text).splitlines()


@pytest.mark.parametrize(
    "flags",
    ["-s 0 -v 5", "-s 2 -B 1 -w1 3 -v 3", "-s 11 -v 4", "-s 4 -v 3", "-s 5 -v 3", "-s 6 -B 1 -v 3"],
)
def test_cross_validation_uses_liblinears_folds(csvm, rows, flags):
    arguments = "-q", "-e", "1e-7", *flags.split(), rows
    ours, theirs = csvm("linear", *arguments).stdout, original("liblinear-train", *arguments)
    assert wording(ours) == wording(theirs)
    assert figures(ours) == pytest.approx(figures(theirs), rel=1e-4)


def test_the_log_gives_liblinears_objective_and_support(csvm, rows, tmp_path):
    ours = csvm("linear", "-e", "1e-4", "-c", "0.1", rows).stdout
    theirs = original("liblinear-train", "-e", "1e-4", "-c", "0.1", rows, tmp_path / "theirs")
    assert wording(ours)[:3] == wording(theirs)[-3:]
    assert figures(ours)[1:] == pytest.approx(figures(theirs)[1:], rel=1e-5)
    csvm("train", "--liblinear", "-e", "1e-4", "-c", "0.1", rows, "same")
    assert (tmp_path / "same").read_bytes() == (tmp_path / "rows.model").read_bytes()
    assert re.fullmatch(r"Accuracy = \S+% \(\d+/150\)\n", csvm("predict", rows, "same", "o").stdout)


@pytest.mark.parametrize("flags", ["-s 4 -w1 2", "-s 5 -B 1", "-s 6"])
def test_the_other_solvers_log_as_liblinear_does(csvm, rows, tmp_path, flags):
    arguments = "-e", "1e-6", "-c", "0.05", *flags.split(), rows
    ours = csvm("linear", *arguments).stdout.splitlines()[1:3]
    theirs = original("liblinear-train", *arguments, tmp_path / "theirs").splitlines()[-2:]
    assert wording("\n".join(ours)) == wording("\n".join(theirs))
    assert figures(ours[0]) == pytest.approx(figures(theirs[0]), rel=1e-5)
    assert "-s 4" in flags or ours[1] == theirs[1]


def test_m_is_the_number_of_threads(csvm, rows, tmp_path):
    for threads in (1, 3):
        csvm("linear", "-m", threads, rows, threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
    assert with_threads(Options(liblinear=True, cache_size=3.0, jobs=8)).jobs == 3
    assert with_threads(Options(kernel="rbf", cache_size=3.0)).jobs is None


def test_a_one_class_model_is_the_same_as_text(csvm, tmp_path):
    matrix = blobs(200)[0] + 5
    rows = write_rows(tmp_path / "rows", matrix, np.ones(200))
    for model, flags in (("native", []), ("text", ["--text-model"])):
        csvm("linear", "-s", 21, "-n", 0.2, *flags, rows, model)
        csvm("predict", rows, model, f"{model}.out")
    header, weights = (tmp_path / "text").read_text().split("w\n")
    start, rho = header.split("rho")
    assert start == "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 4\nbias -1\n"
    scores = matrix @ np.array(weights.split(), float) - float(rho)
    clear = abs(scores) > 1e-6
    for name in ("native.out", "text.out"):
        assert (np.loadtxt(tmp_path / name) == np.sign(scores))[clear].all()
    assert (scores < 0).mean() == pytest.approx(0.2, abs=0.02)
    held_out = csvm("linear", "-s", 21, "-n", 0.2, "-v", 5, rows).stdout
    assert figures(held_out)[0] == pytest.approx(80, abs=3)


@pytest.mark.parametrize("flags", ["", "-s 0 -v 3 -c 0.01", "-s 11 -p 0.25 -B 1"])
def test_the_search_finds_liblinears_best(csvm, rows, tmp_path, flags):
    arguments = "-C", "-e", "1e-7", *flags.split(), rows
    ours = csvm("linear", *arguments).stdout.splitlines()
    theirs = original("liblinear-train", *arguments).splitlines()
    assert ours[0] == theirs[0]
    assert wording(ours[1]) == wording(theirs[1])
    assert wording(ours[-1]) == wording(theirs[-1])
    assert figures(ours[-1])[-1] == pytest.approx(figures(theirs[-1])[-1], rel=1e-4)
    assert not (tmp_path / "rows.model").exists()


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ("train", "-B 1 -c 4", "Run: csvm-linear -B 1 -c 4 rows"),
        ("train", "-s 11", "Run: csvm-linear -s 11 rows"),
        ("train", "-C -w-1 2", "Run: csvm-linear -C -w-1 2 rows"),
        ("train", "-C -t 2", "-C is LIBLINEAR's, which has no --kernel. Leave one out."),
        ("linear", "-C --tune", "both searches"),
        ("linear", "-C -s 5", "only with -s 0, 2 or 11"),
        ("linear", "-m 1.5", "-m counts threads"),
        ("train", "-s 5 -m 2", "Run: csvm-linear -s 5 -m 2 rows"),
        ("linear", "-C -s 1", "only with -s 0, 2 or 11"),
        ("linear", "-C -s 2 --scale", "Use --tune"),
        ("linear", "-g 1", "-g does not apply"),
        ("linear", "-v 3 --score log-loss", "needs probabilities"),
    ],
)
def test_wrong_flags_are_refused_before_any_data_is_read(csvm, command, flags, message):
    assert message in csvm(command, *flags.split(), "rows", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "warned"),
    [("-s 2 -c 4", True), ("-s 3", True), ("-s 2 -c 4 -t 2", False), ("-s 0 -c 4", False)],
)
def test_a_line_that_looks_meant_for_liblinear_is_warned_of(csvm, rows, flags, warned):
    errors = csvm("train", "-q", *flags.split(), "rows").stderr
    assert (f"run: csvm-linear -q {flags} rows" in errors) if warned else not errors


def test_logistic_regression_is_scored_by_log_loss_without_a_flag(csvm, rows, tmp_path):
    flags = ["-s", "0", "-v", "3", "--score", "log-loss", "--predictions", "held"]
    loss = figures(csvm("linear", *flags, rows).stdout)[0]
    header, *lines = (tmp_path / "held").read_text().splitlines()
    own = blobs(150, classes=2)[1][:, None] == np.array(header.split()[1:], float)
    assert loss == pytest.approx(-np.log(np.loadtxt(lines)[:, 1:][own]).mean(), rel=1e-4)
