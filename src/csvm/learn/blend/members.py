"""Which members a task gets."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from csvm.base.parallel import thread_map
from csvm.features.clustering.space import Space
from csvm.features.columns import Columns
from csvm.features.scaling.mixed import USUAL_WIDTH
from csvm.learn.blend.clusters import clusters_space, fit_clusters, fit_linear
from csvm.learn.blend.stacking import stack
from csvm.learn.blend.task import FIRST_ROWS, LEADING, MORE_ROWS, Candidate, Finished, Task
lazy from csvm.learn.blend.kernel import bandwidths, cluster_rows, fit_kernel, fit_whitened
lazy from csvm.learn.blend.leaves import fit_leaves, styles
lazy from csvm.learn.blend.metric import learn_metrics

MOST_LEAF_OUTPUTS = 128  # Beyond, trees that all classes share are too coarse to help.
MANY_VALUES = 1 << 24

Fitter = Callable[[], Sequence[Candidate | None]]


def candidates(task: Task) -> list[Candidate]:
    """Every member that suits the task, with its held-out scores."""
    return _on_whole(task) if task.whole else _in_memory(task)


def _in_memory(task: Task) -> list[Candidate]:
    if not task.dense.width:
        return _run([partial(_alone, fit_linear, task)])

    @cache
    def space() -> Space:
        return clusters_space(task)

    size = FIRST_ROWS * task.effort
    sample = task.sample(size) if task.whole or len(task) > MORE_ROWS * size else task
    fitters: list[Fitter] = [partial(_smooth_members, task, sample, space)]
    for number, rivals in enumerate(styles(task) if task.outputs <= MOST_LEAF_OUTPUTS else ()):
        fitters.append(partial(_alone, fit_leaves, task, rivals, 10 + number))
    found = _run(fitters, "Training")
    if sample is not task and not task.whole:
        weights = stack(task, [one.scores for one in found])
        for at, one in enumerate(found):
            if one.name == "clusters" and weights[at] > LEADING:
                found[at : at + 1] = _run([partial(_alone, fit_clusters, task, space())])
    return found


def _on_whole(task: Task) -> list[Candidate]:
    """The linear or the clustered member, whichever is better, goes on to any blocks.

    A sample cannot show what rare columns are worth, so with those the linear one goes first.
    """
    seen = Columns.fit(task.rare)  # Weights for the others would fill the memory, fit after fit.

    def widened(one: Candidate, weight: float) -> Finished:
        machines, rare = one.finish(weight)
        weights = np.zeros((task.rare.width, task.outputs), np.float32)
        weights[seen.used] = rare
        return Finished(machines, weights)

    found = _in_memory(replace(task, rare=seen.apply(task.rare).to_sparse()))
    members = {one.name: one._replace(finish=partial(widened, one)) for one in found}

    def extend(name: str) -> None:
        if fit := members[name].on_whole:
            members[name] = fit(task)

    if task.rare.width and "linear" in members:
        extend("linear")
    rivals = [name for name in ("linear", "clusters") if name in members]
    if rivals:
        extend(min(rivals, key=lambda name: task.loss(members[name].scores)))
    return list(members.values())


def _smooth_members(task: Task, sample: Task, space: Callable[[], Space]) -> Sequence[Candidate]:
    size = cluster_rows(task)
    large = not size or _is_large(task)
    # Lines cannot part each of many classes from the rest, and no held-out row would show that.
    masked = not len(task.held_out) and task.outputs > task.dense.width + task.rare.width + 1
    fitters = [] if masked and size else [partial(_alone, fit_linear, task)]
    if large:
        fitters.insert(0, partial(_alone, fit_clusters, sample, space()))
    if size:
        metrics = learn_metrics(task, [space()] if large else [])
        fitters[:0] = [
            partial(_alone, fit_kernel, task, metrics, *one) for one in bandwidths(task).items()
        ]
        if task.effort > 1 and task.dense.width <= USUAL_WIDTH and len(task) > 1:
            fitters.insert(0, partial(_alone, fit_whitened, task))
    return _run(fitters)


def _is_large(task: Task) -> bool:
    """The Clustered SVM costs more than it adds until the kernel's clusters shrink, or are wide."""
    wide = task.dense.values.size * task.effort > MANY_VALUES
    return bool(task.whole) or len(task) > 2 * FIRST_ROWS or wide


def _alone(
    fit: Callable[..., Candidate | None], task: Task, *arguments: object
) -> list[Candidate | None]:
    started = time.monotonic()
    found = fit(task, *arguments)
    if found and task.on_candidate:
        task.on_candidate(found)
    return [found and found._replace(seconds=time.monotonic() - started)]


def _run(fitters: Sequence[Fitter], label: str | None = None) -> list[Candidate]:
    return [one for some in thread_map(lambda fit: fit(), fitters, label) for one in some if one]
