"""Print the peer RBF SVM's best C and gamma for each training file: `grid.py FILE...`.

The search is a 5 x 5 grid in three folds of up to 4,000 rows, on standardised columns.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale

from csvm.svm import SVC, SVR

ROWS = 4000

for path in map(Path, sys.argv[1:]):
    matrix, targets = load_svmlight_file(path)
    matrix, regression = scale(matrix.toarray()), path.stem.endswith("-r")
    gammas = [float(f"{4.0**power / matrix.shape[1]:.2g}") for power in range(-3, 2)]
    search = GridSearchCV(
        SVR() if regression else SVC(), {"C": [1, 4, 16, 64, 256], "gamma": gammas}, cv=3
    )
    search.fit(matrix[:ROWS], (scale(targets) if regression else targets)[:ROWS])
    print('"{}": ({C}, {gamma}),'.format(path.stem, **search.best_params_), flush=True)
