"""Fit the members, weigh them, and finish those that earn a weight."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from csvm.base.parallel import thread_map
from csvm.learn.blend.members import candidates
from csvm.learn.blend.prepare import prepare
from csvm.learn.blend.recurrence import fit_recurring
from csvm.learn.blend.stacking import linear_will_do, stack
from csvm.learn.blend.task import BlendSettings, Task
from csvm.learn.learner import Fit
from csvm.learn.problem import HeldOutScores, Problem
from csvm.model.blend import Blend, Member


class Tested(NamedTuple):
    name: str
    held_out: HeldOutScores
    seconds: float


@dataclass(eq=False)
class BlendFit(Fit):
    tested: list[Tested] = field(default_factory=list)  # Each member, and last the blend.


def fit_blend(
    problem: Problem, settings: BlendSettings, mean: float = 0.0, unit: float = 1.0
) -> BlendFit:
    """A regression is fitted to (targets - mean) / unit."""
    options, cost = settings.options, settings.asked.C
    asked = replace(settings.asked, C=cost and min(max(cost, 1e-30), 1e30))  # Within float32.
    settings = replace(settings, asked=asked, tube=(asked.epsilon or 0) / unit)
    task, scaling, chosen, counts = prepare(
        problem.retargeted(partial(_standardised, mean, unit)), settings
    )
    order = problem.labels.argsort().argsort() if task.outputs > 1 else np.zeros(1, np.int64)
    if len(problem.labels) == 2 and problem.labels[0] > problem.labels[1]:
        unit = -1.0
    rare_weights = np.zeros((task.rare.width, task.outputs), np.float32)
    blend = Blend(scaling, (), rare_weights, order, mean, unit)
    rows = replace(problem.part(chosen[task.held_out]), row_weights=counts[task.held_out])
    if (tell := settings.on_tested) and len(rows):
        task.on_candidate = lambda one: tell(
            blend, HeldOutScores(rows, blend.in_model_terms(one.scores))
        )
    found = candidates(task)
    weights = stack(task, [one.scores for one in found]).tolist()
    kept = [(one, weight) for one, weight in zip(found, weights, strict=True) if weight]
    scores = np.sum([weight * one.scores for one, weight in kept], axis=0)
    for one in found:
        if one.name == "linear" and linear_will_do(task, one.scores, scores):
            kept, scores = [(one, 1.0)], one.scores
    finished = thread_map(lambda pair: pair[0].finish(pair[1]), kept, "Finishing")
    for (one, weight), (machines, rare) in zip(kept, finished, strict=True):
        blend.members += (Member(one.name, weight, machines),)
        blend.rare_weights += weight * rare

    blend.recurring = fit_recurring(task, problem.rows, chosen, counts, scores)
    results = [(one.name, one.scores, one.seconds) for one in found] + [("blend", scores, 0.0)]
    tested = [
        Tested(name, HeldOutScores(rows, blend.in_model_terms(its)), seconds)
        for name, its, seconds in results
        if len(rows)
    ]
    held_out = tested[-1].held_out if tested and _scores_every_class(task) else None
    return BlendFit((), blend, options, held_out=held_out, tested=tested)


def _standardised(mean: float, unit: float, targets: np.ndarray) -> np.ndarray:
    return targets / unit - mean / unit


def _scores_every_class(task: Task) -> bool:
    """Whether each class has held-out rows, scored by a fit that had others of that class."""
    if task.classes is None:
        return True
    homes = np.zeros((max(task.outputs, 2), len(task.folds) + 1), bool)
    homes[task.classes, task.fold_of] = True
    return bool((homes.sum(axis=1) > 1).all())
