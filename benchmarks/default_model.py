"""The default model on folders of data sets: beside gradient boosting, or without each rule.

A set is NAME.train and NAME.test, plain or .xz. A name that ends in -r is a regression, scored by
100 R^2, and one that ends in -auc is scored by 100 AUC. A set's error is 100.5 minus its score,
and two models are compared by the geometric mean of the ratios of their errors.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from benchmarks.datasets import Dataset, find_pairs
from csvm import ClusteredSVC, ClusteredSVR, read_libsvm

BLEND, SCALING = "csvm.learn.blend.", "csvm.features.scaling."
WIDEST_DENSE = 2000


def alone(rows, *_):
    return np.arange(len(rows))


def never_natural(rows, chosen, *_):
    return np.zeros(len(chosen), bool)


# Each rule, and what to replace so as to turn it off.
RULES = {
    "missing-value marks": {SCALING + "marks._MOST_CODES": 0},
    "warping heavy tails": {SCALING + "dense._HEAVY": np.inf, SCALING + "dense._SKEWED": np.inf},
    "trends": {SCALING + "trend._LEAST_SHARE": np.inf},
    "numbers beside words": {SCALING + "mixed._are_numbers": lambda *_: False},
    "rarest columns stay sparse": {SCALING + "mixed._RAREST": 0},
    "more dense columns for long rows": {SCALING + "mixed._FILL": 0},
    "near copies share a fold": {BLEND + "prepare.near_copies": alone},
    "chance repeats may part": {BLEND + "prepare.repeated_by_chance": never_natural},
    "recurring rows": {BLEND + "recurrence.LEAST_SHARE": 1},
    "predictable outliers stay": {BLEND + "learner.PREDICTABLE": np.inf},
    "the leaves member": {BLEND + "members.MOST_LEAF_OUTPUTS": 0},
    "the clusters member": {BLEND + "members.fit_clusters": lambda *_: None},
    "the kernel member": {BLEND + "kernel.MOST_VALUES": 0},
    "clusters beside the kernel": {BLEND + "members._is_large": lambda _: False},
    "the learned metric": {BLEND + "distance.ROUNDS": 0},
    "differences of related columns": {BLEND + "leaves.with_differences": lambda _: None},
    "a damped last pass": {BLEND + "leaves.DAMPING": 0},
    "a lower lambda on noisy data": {BLEND + "clusters.CLEAN": np.inf},
    "no lower lambda on clean data": {BLEND + "clusters.CLEAN": 0},
    "more trees for few rows": {BLEND + "leaves._trees_per_round": lambda _: 8},
    "fewer rows for wide forests": {BLEND + "leaves.MOST_PRODUCTS": 1 << 62},
    "more rows only for leading members": {
        BLEND + "leaves.LEADING": 0,
        BLEND + "members.LEADING": 0,
    },
    "few positives need evidence": {BLEND + "stacking.FEW_POSITIVES": 0},
    "small weights are dropped": {BLEND + "stacking.LEAST_WEIGHT": 1e-3},
}


def ours(regression: bool, **options):
    return (ClusteredSVR if regression else ClusteredSVC)(**options)


def lightgbm(regression: bool):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if regression else LGBMClassifier)(verbose=-1)


def catboost(regression: bool):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if regression else CatBoostClassifier
    return kind(verbose=False, allow_writing_files=False)


MODELS = {"tuned": partial(ours, tune=True), "lightgbm": lightgbm, "catboost": catboost}


def measure(make: Callable, data: Dataset, rule: str | None = None) -> tuple[float, float]:
    """The score, and the seconds to fit and predict."""
    X, y, X_test, y_test = read_libsvm(data.train, data.test)
    if X.shape[1] <= WIDEST_DENSE:
        X, X_test = X.toarray(), X_test.toarray()
    regression = data.name.endswith("-r") or data.regression
    model = make(regression)
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for target, value in RULES.get(rule, {}).items():
            stack.enter_context(patch(target, value))
        started = time.perf_counter()
        predicted = model.fit(X, y).predict(X_test).ravel()
        seconds = time.perf_counter() - started
    if data.name.endswith("-auc"):
        rank = getattr(model, "decision_function", lambda X: model.predict_proba(X)[:, 1])
        return 100 * roc_auc_score(y_test, rank(X_test)), seconds
    score = r2_score(y_test, predicted) if regression else np.mean(predicted == y_test)
    return 100 * score, seconds


def ratios(results: list, others: list) -> tuple[float, float]:
    """Of errors, and of times."""
    (scores, times), (other_scores, other_times) = np.transpose(results), np.transpose(others)
    errors = (100.5 - scores) / (100.5 - other_scores)
    return geometric_mean(errors), geometric_mean(times / other_times)


def compare(datasets: list[Dataset], names: list[str]) -> None:
    models = {"csvm": ours} | {name: MODELS[name] for name in names}
    results = {name: [] for name in models}
    print("set", *(f"{name},seconds" for name in models), sep=",")
    for make in models.values():
        measure(make, min(datasets, key=lambda data: data.size))  # Imports are not timed.
    for data in datasets:
        for name, make in models.items():
            results[name].append(measure(make, data))
        cells = ("{:.2f},{:.3f}".format(*found[-1]) for found in results.values())
        print(data.name, *cells, sep=",", flush=True)
    for name in names:
        error, seconds = ratios(results["csvm"], results[name])
        print(f"# csvm over {name}: error {error:.3f}, time {seconds:.3f}")


def ablate(datasets: list[Dataset]) -> None:
    """Other seeds come first, to show the noise. Sets run side by side, each on one core."""
    runs = [(f"(seed {seed})", seed, None) for seed in range(3)]
    print("without,error,time,most harmed,points lost")
    with ProcessPoolExecutor() as pool:
        usual = None
        for name, seed, rule in runs + [(rule, 0, rule) for rule in RULES]:
            make = partial(ours, seed=seed, jobs=1)
            results = list(pool.map(partial(measure, make, rule=rule), datasets))
            usual = usual or results
            losses = np.subtract(usual, results)[:, 0]
            error, seconds = ratios(results, usual)
            worst = datasets[losses.argmax()].name
            print(f"{name},{error:.3f},{seconds:.2f},{worst},{losses.max():.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.default_model", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--beside", nargs="+", choices=MODELS, default=[], help="other models")
    parser.add_argument("--ablate", action="store_true", help="turn off each rule in turn")
    arguments = parser.parse_args()
    unpacked = Path("build/bench/unpacked")
    datasets = [one for path in arguments.folders for one in find_pairs(path, unpacked).values()]
    if arguments.ablate:
        ablate(datasets)
    else:
        compare(datasets, arguments.beside)


if __name__ == "__main__":
    main()
