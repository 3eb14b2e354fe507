import re

import numpy as np
import pytest

from tests.support import blobs, write_rows


@pytest.fixture
def data(tmp_path):
    (tmp_path / "sets").mkdir()
    return write_rows(tmp_path / "sets" / "blobs.txt", *blobs(900, noise=0.9))


def printed_options(done):
    return done.stdout.splitlines()[-1].removeprefix("Options: ").split()


def test_names_and_result_lines_are_libsvms(csvm, tmp_path, data):
    assert csvm("train", "-q", data).stdout == ""
    done = csvm("predict", data, "blobs.txt.model", "out")
    said, truth = (tmp_path / "out").read_text().split(), [line[0] for line in open(data)]  # noqa: SIM115
    right = sum(one == other for one, other in zip(said, truth, strict=True))
    assert done.stdout == f"Accuracy = {right / 9:g}% ({right}/900) (classification)\n"
    assert right > 700


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-s 3",
        "-b 1 -w2 3 --seed 5",
        "--distance full -c 4",
        "--paper --loss hinge -c 0.1",
        "--hash-bits 3",
        "--effort 2 -c 3",
        "--liblinear --scale",
        "-t 2 --scale",
        "-t 2 --distance full",
        "--map fourier --components 50 -k auto",
        "--tune",
        "--tune -t 2 -s 3",
    ],
)
def test_printed_options_reproduce_the_model_at_any_jobs(csvm, tmp_path, data, options):
    first = csvm("train", *options.split(), "--jobs", 1, data, "first")
    csvm("train", *options.split(), data, "second", env={"CSVM_JOBS": "3"})
    csvm("train", *printed_options(first), data, "third")
    models = [(tmp_path / name).read_bytes() for name in ("first", "second", "third")]
    assert models[0] == models[1] == models[2]


def test_given_values_are_kept(csvm, data):
    given = ["-c", "2", "-e", "0.01", "-k", "9", "--lambda", "0.5", "--overlap", "3"]
    assert printed_options(csvm("train", *given, data))[: len(given)] == given


@pytest.mark.parametrize("options", [[], ["--distance", "full"], ["-t", 2, "--distance", "full"]])
def test_shuffled_labels_validate_at_chance(csvm, tmp_path, options):
    rng = np.random.default_rng(0)
    noise = write_rows(tmp_path / "noise", rng.normal(size=(1200, 30)), rng.integers(2, size=1200))
    done = csvm("train", "-q", "-v", 4, *options, noise)
    accuracy = float(re.fullmatch(r"Cross Validation Accuracy = (.*)%\n", done.stdout)[1])
    assert abs(accuracy - 50) < 4.5  # Three standard errors.
    assert not list(tmp_path.glob("*.model"))


def test_default_probabilities_are_calibrated(csvm, tmp_path):
    matrix, labels = blobs(22_500, 2, noise=1.0)
    write_rows(tmp_path / "train", matrix[:2500], labels[:2500])
    write_rows(tmp_path / "test", matrix[2500:], labels[2500:])
    csvm("train", "-b", 1, "train")
    csvm("predict", "-b", 1, "test", "train.model", "out")
    table = np.loadtxt(tmp_path / "out", skiprows=1)
    confidence, right = table[:, 1:].max(axis=1), table[:, 0] == labels[2500:]
    assert np.allclose(table[:, 1:].sum(axis=1), 1, atol=1e-5)
    for half in (confidence < np.median(confidence), confidence >= np.median(confidence)):
        assert abs(confidence[half].mean() - right[half].mean()) < 0.05


def test_a_class_of_one_row_counts_as_wrong(csvm, tmp_path):
    (tmp_path / "few").write_text("1 1:1\n1 1:1.1\n1 1:0.9\n2 1:-1\n2 1:-1.1\n2 1:-0.9\n3 2:9\n")
    done = csvm("train", "-v", 10, "few")
    assert "# folds" in done.stderr and "85.7143%" in done.stdout


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-c 0", "-c must be"),
        ("-c abc", "-c must be"),
        ("-c nan", "-c must be"),
        ("-k 0", "-k must be"),
        ("-k 2.5", "-k must be"),
        ("-v 1", "-v must be"),
        ("--loss squared", "--loss must be"),
        ("--components 5", "--components does not apply"),
        ("--paper --overlap 2", "--overlap does not apply"),
        ("-t 2 --lambda 1", "--lambda does not apply"),
        ("-w1 -2", "-w1 must be"),
        ("--effort 9", "--effort must be"),
        ("--effort 2 -k 5", "--effort does not apply"),
        ("--time 5", "needs --tune"),
        ("--nonsense", "--nonsense"),
    ],
)
def test_bad_options_get_one_line(csvm, tmp_path, data, options, named):
    done = csvm("train", *options.split(), data, status=1)
    assert named in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.glob("*.model"))


def test_an_absent_weighted_label_is_named_once(csvm, data):
    assert csvm("train", "-q", "-w-7", 2, "-v", 3, data).stderr.count("-7") == 1


@pytest.mark.parametrize("options", [[], ["-k", "auto"]])
def test_an_index_of_two_billion_changes_nothing(csvm, tmp_path, data, options):
    (tmp_path / "far").write_text(data.read_text().replace(" 4:", " 2147483647:"))
    sizes = []
    for name, output in ((data, "near.out"), ("far", "far.out")):
        csvm("train", *options, name, "model")
        csvm("predict", name, "model", output)
        sizes.append((tmp_path / "model").stat().st_size)
    assert abs(sizes[0] - sizes[1]) < 16
    assert (tmp_path / "near.out").read_text() == (tmp_path / "far.out").read_text()


def test_an_option_always_takes_the_next_word_as_its_value(csvm, tmp_path):
    (tmp_path / "two").write_text("1 1:1\n2 1:2\n")
    assert " -r -1 " in csvm("train", "-t", "3", "-r", "-1", "two").stdout
    csvm("linear", "-B", "-1", "two")
    assert "not -q" in csvm("train", "-v", "-q", "two", status=1).stderr
    assert "requires an argument" in csvm("train", "two", "-c", status=1).stderr


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ("--map fourier --lambda 3", "Add -k"),
        ("--kernel chi2 --overlap 3", "Add -k"),
        ("-b 1 --score auc", "needs -v or --tune"),
        ("-k auto --group-by-qid", "needs -v, --tune or -b 1"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(csvm, options, way_out):
    assert way_out in csvm("train", *options.split(), "rows", status=1).stderr


def test_one_class_rows_need_no_labels(csvm, tmp_path):
    labelled = write_rows(tmp_path / "labelled", blobs(60)[0], np.ones(60)).read_text()
    (tmp_path / "bare").write_text("".join(line[2:] for line in labelled.splitlines(True)))
    csvm("train", "-s", 2, "labelled")
    csvm("train", "-s", 2, "--no-labels", "bare")
    assert (tmp_path / "bare.model").read_bytes() == (tmp_path / "labelled.model").read_bytes()
    assert "one-class" in csvm("train", "--no-labels", "bare", status=1).stderr
