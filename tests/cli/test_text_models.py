"""Text models go both ways: each side's predict program reads the other's model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.originals import original
from tests.support import blobs, write_rows


def write_data(folder, classes, precomputed=False):
    """The training rows lack feature 2, and the test rows have two that training never saw."""
    matrix, labels = blobs(140, 6, classes)
    matrix[:80, [1, 5]] = 0
    if precomputed:
        kernel = np.c_[np.arange(1, 141), (matrix @ matrix[:80].T + 1) ** 2 / 50]
        lines = [
            f"{label} " + " ".join(f"{index}:{value:.9g}" for index, value in enumerate(row))
            for label, row in zip(labels, kernel, strict=True)
        ]
        (folder / "train").write_text("\n".join(lines[:80]) + "\n")
        (folder / "test").write_text("\n".join(lines[80:]) + "\n")
    else:
        write_rows(folder / "train", matrix[:80], labels[:80])
        write_rows(folder / "test", matrix[80:], labels[80:])


def assert_same_predictions(csvm, folder, predictor, probabilities):
    flags = ["-b", int(probabilities), folder / "test", folder / "model"]
    assert csvm("predict", *flags, "ours").stdout == original(predictor, *flags, folder / "theirs")
    ours, theirs = ((folder / name).read_text().splitlines() for name in ("ours", "theirs"))
    if theirs[0].startswith("labels"):
        assert ours.pop(0) == theirs.pop(0)
    assert_allclose(np.loadtxt(ours), np.loadtxt(theirs), rtol=2e-5 if probabilities else 1e-9)


LIBSVM_CASES = [
    ("-t 2 -b 1", 4),
    ("-s 1 -t 1 -d 2 -r 1 -n 0.2", 3),
    ("-s 2 -t 3", 2),
    ("-s 3 -t 0 -b 1", 3),
    ("-s 4 -t 2", 3),
    ("-t 4", 3),
    ("-t 2", 1),
]


@pytest.mark.parametrize(("flags", "classes"), LIBSVM_CASES)
def test_libsvms_models_are_read(csvm, tmp_path, flags, classes):
    write_data(tmp_path, classes, "-t 4" in flags)
    original("svm-train", *flags.split(), tmp_path / "train", tmp_path / "model")
    assert_same_predictions(csvm, tmp_path, "svm-predict", "-b 1" in flags)


@pytest.mark.parametrize(("flags", "classes"), LIBSVM_CASES)
def test_libsvm_reads_our_models(csvm, tmp_path, flags, classes):
    write_data(tmp_path, classes, "-t 4" in flags)
    csvm("train", "--text-model", *flags.split(), "train", "model")
    assert_same_predictions(csvm, tmp_path, "svm-predict", "-b 1" in flags)


@pytest.mark.parametrize(
    ("flags", "classes"),
    [("-s 6 -B 2", 3), ("-s 0", 2), ("-s 4", 2), ("-s 4 -B 1", 3), ("-s 5", 1), ("-s 13 -B 0", 3)],
)
def test_liblinears_models_are_read(csvm, tmp_path, flags, classes):
    write_data(tmp_path, classes)
    original("liblinear-train", *flags.split(), tmp_path / "train", tmp_path / "model")
    assert_same_predictions(csvm, tmp_path, "liblinear-predict", flags[3] in "06")


@pytest.mark.parametrize(
    ("flags", "classes"),
    [
        ("-s 0 -B 2", 3),
        ("-s 11", 3),
        ("-s 3 -B 1", 1),
        ("-s 4", 1),
        ("-s 4 -B 1", 2),
        ("-s 4", 4),
        ("-s 5 -B 1 -R", 3),
        ("-s 6", 2),
    ],
)
def test_liblinear_reads_our_models(csvm, tmp_path, flags, classes):
    write_data(tmp_path, classes)
    csvm("linear", "--text-model", *flags.split(), "train", "model")
    assert_same_predictions(csvm, tmp_path, "liblinear-predict", "-s 0" in flags)
    csvm("linear", *flags.split(), "train", "model")
    csvm("predict", "test", "model", "native")
    theirs = np.loadtxt(tmp_path / "theirs", skiprows=int("-s 0" in flags), usecols=0)
    assert_allclose(np.loadtxt(tmp_path / "native"), theirs, rtol=1e-9)


@pytest.mark.parametrize(
    ("flags", "program"),
    [("-t 2 -c 4", "svm"), ("-s 3 -t 1", "svm"), ("--liblinear -s 0 -e 1e-6", "liblinear")],
)
def test_scaling_gives_the_originals_range_file_and_model(csvm, tmp_path, flags, program):
    write_data(tmp_path, 3)
    csvm("train", "--text-model", "--scale", *flags.split(), "train")
    for name, how, ranges in (("train", "-s", "range"), ("test", "-r", "train.range")):
        rows = original("svm-scale", how, tmp_path / ranges, tmp_path / name)
        (tmp_path / f"{name}.scale").write_text(rows)
    assert (tmp_path / "train.range").read_text() == (tmp_path / "range").read_text()
    theirs = flags.removeprefix("--liblinear").split()
    original(f"{program}-train", *theirs, tmp_path / "train.scale", tmp_path / "theirs")
    for name in ("train.model", "theirs"):
        files = (tmp_path / one for one in ("test.scale", name, f"{name}.out"))
        original(f"{program}-predict", *files)
    ours, theirs = (np.loadtxt(tmp_path / f"{name}.out") for name in ("train.model", "theirs"))
    assert_allclose(ours, theirs, atol=0.01)


def deployed(folder, model="model"):
    rows = original("svm-scale", "-r", folder / f"{model}.range", folder / "test")
    (folder / "scaled").write_text(rows)
    original("svm-predict", folder / "scaled", folder / model, folder / "out")
    return np.loadtxt(folder / "out")


def test_a_tuned_model_deploys_with_the_originals_and_its_options_reproduce_it(csvm, tmp_path):
    matrix, labels = blobs(400)
    matrix = matrix * [1e4, 1e-3, 1, 1] + [0, 0, 1e5, 0]
    write_rows(tmp_path / "train", matrix[:250], labels[:250])
    write_rows(tmp_path / "test", matrix[250:], labels[250:])
    said = csvm("train", "--text-model", "--tune", "train", "model").stdout
    assert "svm-scale -r model.range" in said
    assert np.mean(deployed(tmp_path) == labels[250:]) > 0.9
    csvm("train", "--text-model", *said.split("Options:")[1].split(), "train", "again")
    assert (tmp_path / "again").read_text() == (tmp_path / "model").read_text()


def test_a_range_file_keeps_wide_rows_sparse(csvm, tmp_path):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200, 900)) * (rng.random((200, 900)) < 0.005)
    write_rows(tmp_path / "train", matrix, np.arange(200) % 2)
    csvm("linear", "--text-model", "--scale", "train", "model")
    rows = original("svm-scale", "-r", tmp_path / "model.range", tmp_path / "train")
    assert rows.count(":") == np.count_nonzero(matrix)


def test_a_one_class_range_file_keeps_a_constant_feature(csvm, tmp_path):
    matrix = np.c_[np.random.default_rng(0).normal(size=(100, 2)), np.full(100, 3)]
    write_rows(tmp_path / "train", matrix, np.ones(100))
    write_rows(tmp_path / "test", np.array([[0, 0, 3], [0, 0, 900]]), [1, -1])
    csvm("train", "--text-model", "--scale", "-s", 2, "-n", 0.1, "train", "model")
    assert deployed(tmp_path).tolist() == [1, -1]


def test_a_model_is_not_written_without_its_range_file(csvm, tmp_path):
    write_data(tmp_path, 2)
    (tmp_path / "model.range").mkdir()
    csvm("train", "--text-model", "--scale", "train", "model", status=1)
    assert not (tmp_path / "model").exists()
    assert "beside" in csvm("train", "--text-model", "--scale", "train", "-", status=1).stderr


def test_a_model_may_come_through_a_pipe_with_crlf(csvm, tmp_path):
    (tmp_path / "test").write_text("1 1:3\n-1 1:1 7:9\n")
    model = "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 4\nw\n2 \n"
    csvm("predict", "--decision-values", "test", "-", "out", input=model.replace("\n", "\r\n"))
    assert (tmp_path / "out").read_text() == "1 2\n-1 -2\n"


@pytest.mark.parametrize(
    ("flags", "row", "message"),
    [
        ("", "", "a Clustered SVM"),
        ("-t 2 -k 4", "", "clusters"),
        ("--map fourier", "", "a kernel map"),
        ("--kernel chi2 --map exact", "", "that kernel"),
        ("--tune --lambda 1", "", "a Clustered SVM"),
        ("--scale -k 4", "", "clusters"),
        ("-t 2 --distance full", "", "a learned metric"),
        ("--liblinear --hash-bits 8", "", "hashing"),
        ("--liblinear -b 1", "", "probabilities"),
        ("--liblinear", "1 0:1", "line 2: a LIBLINEAR model has no index 0"),
        ("--liblinear", "1 2000000000:1", "Renumber"),
    ],
)
def test_what_the_formats_cannot_hold_is_refused(csvm, tmp_path, flags, row, message):
    if row:  # The options alone are refused before the file is opened.
        (tmp_path / "train").write_text(f"2 1:1\n{row}\n")
    done = csvm("train", "--text-model", *flags.split(), "train", "model", status=1)
    assert message in done.stderr
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("flags", ["-w2 0", "-w1 0 -w3 0", "-s 2 -n 1"])
def test_an_infinite_rho_decides_as_it_does_in_libsvm(csvm, tmp_path, flags):
    write_data(tmp_path, 4)
    original("svm-train", *flags.split(), tmp_path / "train", tmp_path / "model")
    assert "inf" in (tmp_path / "model").read_text()
    assert_same_predictions(csvm, tmp_path, "svm-predict", False)
