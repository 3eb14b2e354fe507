"""Kernels written from their definitions, to hold the maps against."""

import numpy as np


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def _entropy(x, y):
    return x / 2 * np.log2(np.maximum(_ratio(x + y, x), 1))


def kernel_matrix(kernel, first, second):
    x, y, gamma = first[:, None], second[None], kernel.gamma
    return {
        "linear": lambda: first @ second.T,
        "poly": lambda: (gamma * first @ second.T + kernel.coef0) ** kernel.degree,
        "rbf": lambda: np.exp(-gamma * ((x - y) ** 2).sum(axis=2)),
        "laplacian": lambda: np.exp(-gamma * abs(x - y).sum(axis=2)),
        "cauchy": lambda: (1 / (1 + gamma * (x - y) ** 2)).prod(axis=2),
        "chi2": lambda: _ratio(2 * x * y, x + y).sum(axis=2),
        "intersection": lambda: np.minimum(x, y).sum(axis=2),
        "js": lambda: (_entropy(x, y) + _entropy(y, x)).sum(axis=2),
        "hellinger": lambda: np.sqrt(x * y).sum(axis=2),
        "exp-chi2": lambda: np.exp(-gamma * _ratio((x - y) ** 2, x + y).sum(axis=2)),
    }[kernel.name]()


def gram(step, first, second=None):
    mapped = step.apply_all(first).to_array(float)
    return mapped @ (mapped if second is None else step.apply_all(second).to_array(float)).T


def histograms(rows=20, features=8, share=0.7, seed=0):
    rng = np.random.default_rng(seed)
    counts = rng.random((rows, features)) * (rng.random((rows, features)) < share)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)


def bits(rows=30, features=7, share=0.5, seed=0):
    return (np.random.default_rng(seed).random((rows, features)) < share).astype(float)


def without_last(matrix):
    """Training rows that never use the last feature."""
    return np.column_stack([matrix[:, :-1], np.zeros(len(matrix))])
