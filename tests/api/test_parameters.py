import pytest

from csvm.api.parameters import naming_parameters, parameters_from
from csvm.base.errors import CsvmError
from csvm.learn.options import Options, command_line


def test_typed_options_read_back_as_the_parameters_that_made_them():
    parameters = {"kernel": "exp-chi2", "coef0": -1e-7, "clusters": "auto", "seed": 2**63 - 1}
    parameters |= {"scale": True, "class_weight": {-1: 0.5, 3: 2}}
    assert parameters_from(command_line(Options(**parameters))) == parameters


def test_words_that_are_no_options_are_skipped():
    assert parameters_from("-z 3 -c many -w -k 4 -g") == {"clusters": 4}


def test_flags_in_a_refusal_become_parameters():
    with pytest.raises(CsvmError) as refusal, naming_parameters():
        raise CsvmError("-1 is bad in nu-SVC. Lower -c or -k. Try --map exact -t 2 --scale now.")
    assert str(refusal.value) == (
        "-1 is bad in nu-SVC. Lower C or clusters. Try map='exact' kernel='rbf' scale=True now."
    )
