"""LIBSVM's five kinds of SVM as duals for the solver, and its solutions in LIBSVM's terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from csvm.learn.exact.settings import ExactSettings
from csvm.learn.options import C_SVC, EPSILON_SVR, NU_SVC, NU_SVR, ONE_CLASS_SVM
from csvm.solvers.smo.duals import Duals


@dataclass(eq=False)
class Figures:
    """What is known of each solved dual besides its coefficients. The arrays share one shape."""

    rho: np.ndarray
    objective: np.ndarray
    implied: np.ndarray  # nu; or the C that nu-SVC found, or nu-SVR's tube. NaN if there is none.
    vectors: np.ndarray
    bounded: np.ndarray
    steps: np.ndarray
    gaps: np.ndarray


def variables(settings: ExactSettings, rows: int) -> np.ndarray:
    """The row of each variable: nu-SVR has one for either side of the tube."""
    return np.tile(np.arange(rows), 1 + (settings.svm_type == NU_SVR))


def pose_duals(
    settings: ExactSettings,
    targets: np.ndarray,
    weights: np.ndarray,
    split: int,
    start: np.ndarray | None = None,
) -> Duals:
    """A dual for each line of `weights`, which is (duals, rows); a weight of 0 leaves a row out.

    Rows of the positive class come before `split`. `start` is the coefficients of a related
    problem, and need not be feasible.
    """
    kind, rows = settings.svm_type, weights.shape[1]
    bounds = weights if kind in (NU_SVC, ONE_CLASS_SVM) else settings.C * weights
    total = settings.nu * bounds.sum(axis=1, keepdims=True)
    if kind == NU_SVR:
        targets, bounds, split = np.tile(targets, 2), np.tile(bounds, 2), rows
        start = None if start is None else np.tile(start, 2)
    positive = np.arange(bounds.shape[1]) < split
    if kind == EPSILON_SVR:
        low, high = -bounds, bounds
    else:
        low, high = -bounds * ~positive, bounds * positive
    beta = np.zeros(bounds.shape) if start is None else start.clip(low, high)
    up, down = np.maximum(beta, 0), np.maximum(-beta, 0)
    if kind == ONE_CLASS_SVM:
        beta = _summing_to(total, up, high)
    elif kind in (NU_SVC, NU_SVR):
        total = np.minimum(total / 2, np.minimum(_sums(high), -_sums(low)))
        beta = _summing_to(total, up, high) - _summing_to(total, down, -low)
    elif start is not None:
        total = np.minimum(_sums(up), _sums(down))
        beta = _summing_to(total, up, high) - _summing_to(total, down, -low)
    neg_grad = np.zeros(bounds.shape)
    if kind not in (NU_SVC, ONE_CLASS_SVM):
        neg_grad += np.where(positive, 1, -1) if kind == C_SVC else targets
    tube = float(settings.epsilon) if kind == EPSILON_SVR else 0.0
    split = split if kind in (NU_SVC, NU_SVR) else bounds.shape[1]
    beta, low, high = map(np.ascontiguousarray, (beta, low, high))
    return Duals(beta, neg_grad, low, high, tube, split, np.zeros(len(beta), np.int64))


def _sums(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1, keepdims=True)


def _summing_to(total: np.ndarray, sizes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Fill or empty the sizes in order. Scaling them would move every one off its bound."""
    excess = _sums(sizes) - total
    room = np.where(excess > 0, sizes, bounds - sizes)
    moves = abs(excess) - (np.cumsum(room, axis=1) - room)
    partly = (sizes - np.sign(excess) * np.maximum(moves, 0)).clip(0, bounds)
    return np.where(moves >= room, np.where(excess > 0, 0, bounds), partly)


def read_duals(
    settings: ExactSettings, duals: Duals, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Figures]:
    """The rows' coefficients and decision values, and the figures, given the duals' targets."""
    kind, beta, kkt = settings.svm_type, duals.beta, duals.check_kkt()
    rho, fitted = -kkt.multipliers.mean(axis=0), targets - duals.neg_grad
    half_gap = (kkt.multipliers[-1] - kkt.multipliers[0]) / 2
    objective = (beta * (fitted / 2 - targets) + duals.tube * abs(beta)).sum(axis=1)
    bounds = np.maximum(duals.high, -duals.low)
    if kind == NU_SVR:
        rows = duals.size // 2
        beta, fitted, bounds = beta[:, :rows] + beta[:, rows:], fitted[:, :rows], bounds[:, :rows]
    vectors = np.count_nonzero(beta, axis=1)
    bounded = np.count_nonzero((abs(beta) >= bounds) & (bounds > 0), axis=1)
    implied = abs(beta).sum(axis=1) / bounds.sum(axis=1)
    if kind == NU_SVR:
        implied = -half_gap
    elif kind == NU_SVC:
        implied = np.where(half_gap > 0, 1 / half_gap, np.inf)
        factor = np.where(implied < 1e100, implied, 1.0)
        beta, fitted = beta * factor[:, None], fitted * factor[:, None]
        rho, objective = rho * factor, objective * factor**2
    elif kind == ONE_CLASS_SVM:
        implied[:] = np.nan
    if kind in (C_SVC, NU_SVC):  # With one class left out, the other always wins.
        leaning = duals.high.any(axis=1) - duals.low.any(axis=1).astype(float)
        rho, implied = np.where(leaning, -leaning, rho), np.where(vectors, implied, np.nan)
    figures = Figures(rho + 0.0, objective, implied, vectors, bounded, duals.steps, kkt.gaps)
    return beta, fitted - rho[:, None], figures


@dataclass(eq=False)
class Log:
    """svm-train's lines, made as they are read: there are four for each pair of classes."""

    svm_type: int
    figures: Figures
    class_weights: np.ndarray  # nu is given only for a pair whose weights are equal.
    ending: list[str]

    def __iter__(self) -> Iterator[str]:
        name = {NU_SVC: "C", NU_SVR: "epsilon"}.get(self.svm_type, "nu")
        weights, start = self.class_weights, 0
        for first in range(len(weights) - 1):
            even = (weights[first + 1 :] == weights[first]) | (self.svm_type != C_SVC)
            span = slice(start, start := start + len(even))
            columns = (column[span].tolist() for column in vars(self.figures).values())
            for show, rho, objective, implied, vectors, bounded, steps, _ in zip(
                even.tolist(), *columns, strict=True
            ):
                yield f"optimization finished, #iter = {steps:.0f}"
                if show and not math.isnan(implied):
                    yield f"{name} = {implied:f}"
                yield f"obj = {objective:f}, rho = {rho:f}"
                yield f"nSV = {vectors:.0f}, nBSV = {bounded:.0f}"
        yield from self.ending
