import numpy as np
import pytest

from csvm.base.errors import CsvmError
from csvm.learn.options import Options
from csvm.learn.problem import pose
from csvm.learn.train import train
from csvm.learn.tune import tune
from csvm.learn.validation import cross_validate
from tests.support import blobs, fitted, raw


@pytest.mark.parametrize("mode", [{}, {"svm_type": 3, "paper": True}, {"kernel": "rbf"}])
@pytest.mark.parametrize("job", [tune, lambda *both: cross_validate(*both, 3)])
def test_a_fold_with_nothing_to_learn_from_is_refused(mode, job):
    matrix, labels = blobs(60)
    groups, options = np.arange(60) // 10, Options(**mode)
    with pytest.raises(CsvmError, match="in one fold"):
        job(pose(raw(matrix), labels, options, 1.0 * (groups == 2), groups), options)


@pytest.mark.parametrize(("weight", "class_weight"), [(1e308, {}), (1e200, {1.0: 1e200})])
def test_weights_that_overflow_are_refused(weight, class_weight):
    with pytest.raises(CsvmError, match="-W or -w"):
        fitted(*blobs(60), weights=np.full(60, weight), class_weight=class_weight)
