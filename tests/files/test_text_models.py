import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

from csvm.base.errors import CsvmError
from csvm.files.model_file import read_model, write_model
from csvm.files.text import libsvm_model, numbers
from csvm.model.kernel import FEW_VECTORS
from tests.originals import original
from tests.support import blobs, raw, write_rows

LIBSVM = """\
svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 3
total_sv 3
rho 0.25 -0.5 1
label 4 -2 7
nr_sv 1 1 1
SV
1 0.5 1:1 2147483647:-2 
-1 0.25 
-0.5 -0.25 0:3 2:1e-05 
"""  # noqa: W291
LIBLINEAR = "solver_type L2R_LR\nnr_class 2\nlabel 1 -1\nnr_feature 2\nbias 3\nw\n1 \n-2 \n0.5 \n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "model").write_bytes(text.encode("latin-1"))
        return read_model(str(tmp_path / "model"))

    return load


@pytest.mark.parametrize(
    "text",
    [
        LIBSVM,
        LIBSVM[:-1],
        LIBSVM.replace(" \n", "\n")[:-1],
        LIBSVM.replace("\n", "\r"),
        LIBSVM.replace("SV\n", "coef \n0.5 -2 \nSV \n"),
        LIBSVM.replace("SV\n", "coef \n\nSV \n"),
        LIBSVM.replace(" \n", "\n").replace("\n", "\r\n"),
        LIBSVM.replace(" ", "  ") + "\n",
    ],
)
def test_a_libsvm_model_is_written_as_it_was_read(load, tmp_path, text, monkeypatch):
    monkeypatch.setattr(numbers, "PIECE_BYTES", 5)
    libsvm_model.write(load(text), str(tmp_path / "again"))
    assert (tmp_path / "again").read_text() == LIBSVM


@pytest.mark.parametrize("flags", ["-b 1", "-s 3 -t 1 -r 0.1 -b 1", "-s 2 -t 3", "-s 1 -t 0"])
def test_libsvms_own_files_are_rewritten_byte_for_byte(tmp_path, flags):
    rows, theirs = write_rows(tmp_path / "rows", *blobs(90)), tmp_path / "theirs"
    original("svm-train", *flags.split(), rows, theirs)
    libsvm_model.write(read_model(str(theirs)), str(tmp_path / "ours"))
    assert (tmp_path / "ours").read_text() == theirs.read_text().replace("-0 ", "0 ")


def test_neither_the_text_nor_the_coefficients_are_held_twice(load, tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "PIECE_BYTES", 4096)
    load(LIBSVM)  # Imports are not to count.
    classes, each = 100, 30
    (tmp_path / "many").write_text(
        f"svm_type c_svc\nkernel_type linear\nnr_class {classes}\ntotal_sv {classes * each}\n"
        f"rho{' 0' * (classes * (classes - 1) // 2)}\nlabel {' '.join(map(str, range(classes)))}\n"
        f"nr_sv{f' {each}' * classes}\nSV\n"
        + f"{'0.123456789 ' * (classes - 1)}1:1 \n"
        * (classes * each)
    )
    tracemalloc.start()
    try:
        model = read_model(str(tmp_path / "many"))
        model.machine.winners(raw(np.ones((1, 1))))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.8 * model.machine.coefficients.nbytes


@pytest.mark.parametrize("word", ["-inf", "-Infinity"])
def test_an_infinite_rho_decides_alone(load, word):
    model = load(LIBSVM.replace("rho 0.25", f"rho {word}"))
    assert model.scores(raw(np.ones((1, 1))))[0, 0] > 1e299


def test_a_text_model_gives_svm_predicts_digits_and_keeps_them_when_saved(csvm, tmp_path):
    rng = np.random.default_rng(0)
    rows = write_rows(tmp_path / "rows", rng.normal(size=(700, 3)), rng.integers(2, size=700))
    original("svm-train", "-b", "1", rows, tmp_path / "text")
    original("svm-predict", "-b", "1", rows, tmp_path / "text", tmp_path / "theirs")
    model = read_model(str(tmp_path / "text"))
    assert len(model.machine.vectors) > FEW_VECTORS
    write_model(model, str(tmp_path / "saved"))
    for name in ("text", "saved"):
        csvm("predict", "-b", "1", rows, name, "ours")
        assert (tmp_path / "ours").read_text() == (tmp_path / "theirs").read_text()


@pytest.mark.parametrize(
    "text",
    [LIBLINEAR, LIBLINEAR[:-1], LIBLINEAR.replace(" \n", " "), LIBLINEAR.replace("w\n", "w ")],
)
def test_liblinears_bias_multiplies_its_last_weight_on_whatever_line(load, text):
    assert load(text).scores(raw(np.array([[5.0, 1, 9]]))) == 5 - 2 + 3 * 0.5


def test_one_class_density_marks_are_read(load):
    marks = " ".join(map(str, range(10)))
    header = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 1\n"
    model = load(f"{header}prob_density_marks {marks}\nSV\n1 1:1\n")
    assert model.probabilities(model.scores(raw(np.array([[3.5]])))).tolist() == [[0.3, 0.7]]


@pytest.mark.parametrize(
    ("model", "old", "new", "message"),
    [
        (LIBSVM, "rbf", "rbg", "line 2: kernel_type 'rbg' is unknown"),
        (LIBSVM, "gamma 0.5\n", "", "without a gamma line"),
        (LIBSVM, "gamma 0.5", "gamma nan", "line 3: 'nan' is not a finite number"),
        (LIBSVM, "gamma 0.5", "gamma -1", "damaged"),
        (LIBSVM, "gamma 0.5", "# note", "line 3: unknown text"),
        (LIBSVM, "nr_class 3", "nr_class 2000000000", "line 7: label should have 2000000000"),
        (LIBSVM, "nr_class 3", "nr_class 0", "line 4: nr_class takes whole numbers"),
        (LIBSVM, "total_sv 3", "total_sv 2000000000", "line 8: nr_sv adds up to 3"),
        (LIBSVM, "-0.5 1\n", "-0.5\n", "line 6: rho should have 3 values"),
        (LIBSVM, "-2 7", "-2 4", "a class is repeated"),
        (LIBSVM, "SV\n", "probA 1 2 3\nSV\n", "without a probB line"),
        (LIBSVM, "-1 0.25 \n", "", "line 5: total_sv calls for 3 rows, and the model has 2"),
        (LIBSVM, "-1 0.25 \n", "-1 \n", "line 11: expected 2 numbers, found 1"),
        (LIBSVM, "-1 0.25 \n", "-1 1:1 0.25\n", "line 11: an index:value pair is out of place"),
        (LIBSVM, "0:3", "0:x", "line 12: the value 'x' of index 0"),
        (LIBLINEAR, "nr_feature 2", "nr_feature 2000000000", "calls for 2000000001 weights"),
        (LIBLINEAR, "bias 3", "bias -1", "calls for 2 weights, and the model has 3"),
        (LIBLINEAR, "bias 3", "bias 3\nbias 3", "line 6: bias is repeated"),
        (LIBLINEAR, "-2 \n", "-inf \n", "line 8: '-inf' is not a finite number"),
    ],
    ids=lambda value: value[:20],
)
def test_damage_is_refused_with_its_place(load, model, old, new, message):
    with pytest.raises(CsvmError, match=message):
        load(model.replace(old, new))


@pytest.mark.parametrize("model", [LIBSVM, LIBLINEAR], ids=["libsvm", "liblinear"])
def test_a_model_cut_anywhere_is_refused(load, model):
    """Except between the last vector's entries, where the file is another whole model."""
    last_line = model.rindex("\n", 0, -1) + 1
    for length in range(len(model)):
        whole = model[last_line:length] in ("-0.5 -0.25 ", "-0.5 -0.25 0:3 ", model[last_line:-1])
        if whole:
            continue
        with pytest.raises(CsvmError):
            load(model[:length])


@pytest.mark.parametrize("model", [LIBSVM, LIBLINEAR], ids=["libsvm", "liblinear"])
def test_a_changed_byte_gives_finite_scores_or_a_refusal(load, model):
    rows = raw(np.ones((2, 3)))
    for at in range(len(model)):
        for byte in "\0\n\r :#9-\xff":
            with suppress(CsvmError):
                assert np.isfinite(load(model[:at] + byte + model[at + 1 :]).scores(rows)).all()
